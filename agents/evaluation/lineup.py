"""The agents of a comparison, from their names."""

import hashlib
import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gaps_env.checks import InputError, check_int

from ..core.interface import Agent, offers_of, require_agent
from ..core.methods import pool_seeds
from ..core.naming import split_options, takes_option
from ..core.plugins import is_plugin_name, module_name, sources_of
from ..core.run_folder import is_finished, runs_in, settings_of
from ..loading.names import BUILT_IN, as_shown, factory_of, load_baseline, load_from_text

MAX_POINTS = 1000

Name = str | os.PathLike[str]
Agents = Sequence[Name] | Mapping[str, Agent | Name | Sequence[Agent | Name]]
Varied = Mapping[str, Sequence[Any]]


class Entrant(NamedTuple):
    name: str
    agent: Agent
    method: str  # what it shares with the agents of its other training seeds
    fingerprint: str | None = None  # nothing tells whether an object is still the same
    has_own_code: bool = False


def line_up(agents: Agents, vary: Varied | None = None) -> list[Entrant]:
    vary = _checked(vary or {})
    entrants: list[Entrant] = []
    if isinstance(agents, Mapping):
        for method, given in agents.items():
            entrants += _entrants_of(str(method), given, vary)
    else:
        by_name = {one.name: one for one in _entrants_of("agent", agents, vary)}
        methods = _methods_of(by_name.values())
        entrants = [one._replace(method=methods.get(name, name)) for name, one in by_name.items()]
    if not entrants:
        raise InputError("name at least one agent")
    for option in vary:
        if not any(f",{option}=" in one.name for one in entrants):
            raise InputError(f"none of the named agents takes the option {option!r}")
    return list(map(marked, entrants))


def control_of(width: int) -> Entrant:
    name = f"unguided,beam={width}"
    return Entrant(name, load_baseline(name), name, _fingerprint(name))


def marked(entrant: Entrant) -> Entrant:
    """With any caveat in its names, so that no table, file or plot can drop it."""
    training = offers_of(entrant.agent).training
    if not training or not training.caveats:
        return entrant
    mark = f"({'; '.join(training.caveats)}) "
    return entrant._replace(name=mark + entrant.name, method=mark + entrant.method)


def _checked(vary: Varied) -> Varied:
    if not isinstance(vary, Mapping):
        raise InputError('vary maps options to their values, as in {"beam": [1, 4, 16]}')
    count = prod(map(np.size, vary.values()))
    check_int("the number of combinations to vary", count, 0, MAX_POINTS)
    for option, values in vary.items():
        if not str(option).isidentifier() or np.ndim(values) != 1 or not len(values):
            raise InputError(f"cannot vary {option!r}: give an option's name and a list of values")
    return {option: list(dict.fromkeys(map(str, values))) for option, values in vary.items()}


def _entrants_of(method: str, given: Any, vary: Varied) -> list[Entrant]:
    seeds = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    if not seeds:
        raise InputError(f"name at least one agent for the method {method!r}")
    entrants = []
    for number, one in enumerate(seeds, 1):
        if not isinstance(one, str | os.PathLike):
            entrants.append(Entrant(f"{method} {number}", require_agent(one), method))
            continue
        for text in _with_sweep_opened(os.fspath(one)):
            for options in _variations(text, vary):
                name = as_shown(text + options)
                agent = load_from_text(name)
                training = offers_of(agent).training
                is_said = split_options(name)[1].keys() & {"beam", "sample"}
                if training and training.beam and _is_path(name) and not is_said:
                    name += f",beam={training.beam}"
                label = method + re.sub(",seed=[^,]*", "", options)
                has_own_code = any(map(is_plugin_name, _parts_of(name)))
                entrants.append(Entrant(name, agent, label, _fingerprint(name), has_own_code))
    return entrants


def _with_sweep_opened(text: str) -> list[str]:
    name = split_options(text)[0]
    runs = runs_in(Path(name))
    unfinished = [str(run) for run in runs if not is_finished(run)]
    if runs and len(unfinished) == len(runs):
        raise InputError(f"no run in {name} is finished; name one, to play it as it stands")
    if unfinished:
        warnings.warn(f"unfinished runs are left out: {', '.join(unfinished)}", stacklevel=1)
    options = text.removeprefix(name)
    return [f"{run}{_fitted(options, run)}" for run in runs if str(run) not in unfinished] or [text]


def _fitted(options: str, run: Path) -> str:
    """In a sweep, `network=` is for the runs that need it, and stands for its whole file."""
    stored = split_options(settings_of(run).network)[0]

    def network(given: re.Match[str]) -> str:
        if not is_plugin_name(stored):
            return ""
        is_same_file = stored.rpartition(":")[0] == given[1].rpartition(":")[0]
        return f",network={stored}" if is_same_file else given[0]

    return re.sub(",network=([^,]*)", network, options)


def _variations(text: str, vary: Varied) -> list[str]:
    """Each combination of those options that the agent takes and was not given."""
    name, given = split_options(text)
    axes = [
        [f",{option}={value}" for value in values]
        for option, values in vary.items()
        if option not in given and takes_option(factory_of(name), option)
    ]
    return list(map("".join, product(*axes)))


def _methods_of(entrants: Iterable[Entrant]) -> dict[str, str]:
    """For agents that differ in a training seed alone, a name for what they share.

    These are runs with the same settings and options, and agents with an option called `seed`.
    What a user's code returns says nothing of the method, even if it holds a run's network.
    """
    settings = {one.name: offers_of(one.agent).settings for one in entrants}
    runs = {text: own for text, own in settings.items() if own and _is_path(text)}
    paths = {text: Path(split_options(text)[0]) for text in runs}
    methods = pool_seeds([(paths[text], runs[text]) for text in runs])
    names = {path: method.name for method in methods for path in method.paths}
    labels = {text: names[paths[text]] for text in runs}
    groups: dict[str, dict[Any, str]] = {}
    for text in settings:
        name, options = split_options(text)
        seed = runs[text].seed if text in runs else options.pop("seed", None)
        if text in runs:
            options.pop("network", None)  # its label has that
        if seed is not None:
            shared = [labels.get(text, name), *(f"{key}={options[key]}" for key in sorted(options))]
            groups.setdefault(",".join(shared), {}).setdefault(seed, text)
    return {
        text: f"{label} (seeds)" if label in settings else label
        for label, group in groups.items()
        for text in group.values()
        if len(group) > 1
    }


def _is_path(text: str) -> bool:
    name = split_options(text)[0]
    return name not in BUILT_IN and os.path.exists(name)


def _parts_of(text: str) -> list[str]:
    name, options = split_options(text)
    return [name, *map(str, options.values())]


def _fingerprint(text: str) -> str:
    """It changes with a loaded agent's name, its options, its source and the files they name."""
    digest = hashlib.sha256(os.fsencode(text))
    for part in _parts_of(text):
        if _is_path(part):
            inside = sorted(Path(part).iterdir()) if os.path.isdir(part) else [Path(part)]
            for status in map(Path.stat, filter(Path.is_file, inside)):
                digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
        elif is_plugin_name(part):
            digest.update(b"".join(source for _, source in sources_of(module_name(part)).values()))
    return digest.hexdigest()
