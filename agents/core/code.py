"""A run's reward, network or learner, with the name under which its settings record it."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from gaps_env import InputError
from gaps_env.rewards import REWARD_NAMES

from .naming import Spec, spell
from .plugins import import_plugin, is_plugin_name, is_users_module, module_name, sources_of

REWARDS = {name: name for name in REWARD_NAMES}


class Code(NamedTuple):
    name: str
    function: Any  # or a class, or a reward's name
    keywords: dict[str, Any]
    is_named: bool = True  # It is ours, or was given as `file.py:Name`.

    @property
    def is_object(self) -> bool:
        """Whether it is, or holds, a live object, of which no file tells whether it has changed."""
        return not self.is_named or any(map(_is_placeholder, map(spell, self.keywords.values())))

    def files(self) -> dict[str, bytes]:
        """The file that it comes from, and what that imports from its folder, by their names."""
        module = module_name(self.name)
        if not self.is_named and not is_users_module(module):
            return {}
        sources = sources_of(module)
        sources.pop("__main__", None)  # A run keeps the script apart, and never compares it.
        return dict(sources.values())

    @property
    def text(self) -> str:
        """As a command names it, such as `mine.py:dead_gaps,cost=0.02`."""
        return str(
            Spec(self.name, {key: spell(self.keywords[key]) for key in sorted(self.keywords)})
        )

    @property
    def bound(self) -> Any:
        return partial(self.function, **self.keywords) if self.keywords else self.function

    def is_called(self, text: str) -> bool:
        """Whether a stored name may be this one. Its file may have moved, or be a notebook now."""
        return _last_word(self.name) == _last_word(Spec.parse(text).name)

    def equals(self, text: str) -> bool:
        """Whether its keywords are the same too, as far as the stored name holds them."""
        stored = Spec.parse(text)
        unknown = {key: value for key, value in stored.options.items() if _is_placeholder(value)}
        own = Code(stored.name, self.function, self.keywords | unknown)
        return self.is_called(text) and own.text == text


def find_code(role: str, given: Any, built_in: Mapping[str, Any], earlier: str = "") -> Code:
    """What the user gave, as text or as itself. The same code keeps its `earlier` keywords."""
    code = (
        _imported(role, given, built_in)
        if isinstance(given, str)
        else named_code(role, given, built_in)
    )
    if code.is_called(earlier):
        code = code._replace(keywords=Spec.parse(earlier).options | code.keywords)
    for key, value in code.keywords.items():
        if _is_placeholder(value):
            raise InputError(
                f"the {role} {code.name} was given a {value[1:-1]} as {key}, which no file holds; "
                "pass it again in Python, with functools.partial"
            )
    return code


def stored_code(role: str, stored: str, given: Any, built_in: Mapping[str, Any]) -> Code:
    """That of a stored run. A file's word is never enough to import code."""
    name = Spec.parse(stored).name
    if given is None and name not in built_in:
        raise InputError(
            f"this run has the {role} {stored}. Loading never imports code, so name it yourself: "
            f"{role}={name} (or --{role} with --resume)"
        )
    return find_code(role, stored if given is None else given, built_in, stored)


def _imported(role: str, text: str, built_in: Mapping[str, Any]) -> Code:
    spec = Spec.parse(text)
    name, keywords = spec.name, spec.options
    if name in built_in:
        return Code(name, built_in[name], keywords)
    if not is_plugin_name(name):
        raise InputError(f"{role} must be {', '.join(built_in)} or file.py:Name, not {text!r}")
    code = named_code(role, import_plugin(name), {})
    return Code(name, code.function, code.keywords | keywords)


def named_code(role: str, given: Any, built_in: Mapping[str, Any]) -> Code:
    keywords: dict[str, Any] = {}
    if isinstance(given, partial) and not given.args:
        given, keywords = given.func, dict(given.keywords)
    if not callable(given):
        raise InputError(f"{role} must be a name, a class or a function, not {given!r}")
    # An object's name imports nothing, since its class alone would not bring it back.
    word = getattr(given, "__name__", f"<{type(given).__name__}>")
    for name, ours in built_in.items():
        if ours is given:
            return Code(name, given, keywords)
    return Code(f"{getattr(given, '__module__', None)}:{word}", given, keywords, is_named=False)


def _is_placeholder(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("<") and value.endswith(">")


def _last_word(name: str) -> str:
    return name.rpartition(":")[2]
