"""The API reference, and the check of its docstrings, which this file runs as a script.

A public name must have a docstring, which describes each argument and what is returned. It must
give the dtype and shape of each array.
"""

import re
from collections.abc import Iterator
from typing import Any

import griffe

import gaps_agents
import gaps_env


def _exported_by(module: Any) -> list[str]:
    return [f"{module.__name__}.{name}" for name in module.__all__ if name != "text"]


SECTIONS = {
    "The environment": [*_exported_by(gaps_env), "gaps_env.puzzles.puzzle_deals"],
    "Agents": _exported_by(gaps_agents),
    "Text": _exported_by(gaps_env.text),
    "JAX": ["gaps_env.jax.Gaps", "gaps_env.jax.State"],
    "What calls return or are given": [
        "gaps_env.cards.Move",
        "gaps_env.cards.Scene",
        "gaps_env.options.EnvOptions",
        "gaps_env.simulator.Steps",
        "gaps_env.simulator.Children",
        "gaps_agents.analysis.fatal_moves.RoundAnalysis",
        "gaps_agents.analysis.fatal_moves.Stop",
        "gaps_agents.core.setup.Setup",
        "gaps_agents.networks.agent.NetworkAgent",
        "gaps_agents.loading.policies.PolicyAgent",
        "gaps_agents.language.agent.TextAgent",
        "gaps_agents.settings.Settings",
        "gaps_agents.training.trainer.Run",
        "gaps_agents.core.run_folder.Measurement",
        "gaps_agents.learners.base.Context",
        "gaps_agents.learners.ppo.Batch",
    ],
}
# Their members are those of the library's class that they extend.
FOR_TORCH_AND_SB3 = [
    "gaps_agents.networks.attention.AttentionNetwork",
    "gaps_agents.networks.chains.ChainNetwork",
    "gaps_agents.networks.chains.OneChainNetwork",
    "gaps_agents.networks.graph.GraphNetwork",
    "gaps_agents.networks.grid.GridNetwork",
    "gaps_agents.networks.mlp.MlpNetwork",
    "gaps_agents.ppo.policy.GapsPolicy",
    "gaps_agents.ppo.vec_env.GapsVecEnv",
]
# Users are handed these, and never call their constructors. The first need no list of members.
_OPAQUE = {"Context", "PolicyAgent", "Settings", "TextAgent"}
_NOT_CONSTRUCTED = {*_OPAQUE, "Game", "NetworkAgent", "Run"}
_OF_GYMNASIUM = {"metadata", "render", "close", "close_extras"}
_DTYPE_AND_SHAPE = re.compile(r"(u?int\d+|float\d+|bool|BOARD|Records) `?\(")


def read_modules() -> Any:
    """Both packages, as Griffe sees them."""
    loader = griffe.GriffeLoader(search_paths=[".", "build/typed"])
    loader.load("gaps_env")
    loader.load("gaps_agents")
    return loader.modules_collection


def reference_page(modules: Any) -> str:
    lines, faults = ["# API reference"], list[str]()
    for title, names in (SECTIONS | {"For torch and SB3": FOR_TORCH_AND_SB3}).items():
        lines.append(f"## {title}")
        for name in names:
            found = modules[name]
            found = found.final_target if found.is_alias else found
            is_opaque = name in FOR_TORCH_AND_SB3 or found.name in _OPAQUE
            members = [] if is_opaque else list(_public_members(found))
            for documented in (found, *members):
                faults += (f"{documented.path} {fault}" for fault in _faults_of(documented))
            options = {"heading": name, "toc_label": found.name}
            options["members"] = [member.name for member in members]
            options["merge_init_into_class"] = found.name not in _NOT_CONSTRUCTED
            lines.append(f"::: {found.path}\n    options: {options}")
    if faults:
        raise SystemExit("\n".join(faults))
    return "\n\n".join(lines)


def _public_members(found: Any) -> Iterator[Any]:
    """Methods, properties and declared fields. What `__init__` sets needs a docstring to count."""
    start = found.members.get("__init__")
    for name, member in found.members.items():
        is_set_there = start and start.lineno <= member.lineno <= start.endlineno
        if not name.startswith("_") and (
            member.docstring or not (is_set_there or name in _OF_GYMNASIUM)
        ):
            yield member


def _faults_of(documented: Any) -> Iterator[str]:
    if not documented.docstring:
        yield "has no docstring"
        return
    kind = str(getattr(documented, "annotation", ""))
    text = documented.docstring.value
    if re.search(r"ndarray|\bArray", kind) and not _DTYPE_AND_SHAPE.search(text):
        yield "does not give the dtype and shape of its array"

    sections = documented.docstring.parse("google", warnings=False)
    by_kind = {section.kind.value: section.value for section in sections}
    described = {row.name.lstrip("*"): row.description for row in by_kind.get("parameters", ())}
    arguments = _arguments_of(documented)
    for name, annotation in arguments.items():
        if not described.get(name):
            yield f"does not describe its argument {name}"
        elif "ndarray" in annotation and not _DTYPE_AND_SHAPE.search(described[name]):
            yield f"does not give the dtype and shape of its argument {name}"
    for name in sorted(described.keys() - arguments.keys()):
        yield f"describes an argument {name} that it does not have"
    # With no arguments, the first line can say it.
    if arguments and documented.is_function and kind != "None" and "returns" not in by_kind:
        yield "does not say what it returns"


def _arguments_of(documented: Any) -> dict[str, str]:
    """Each one's annotation. A class describes its constructor's, unless they are its fields."""
    function = documented
    if documented.is_class:
        is_exempt = "dataclass" in documented.labels or documented.name in _NOT_CONSTRUCTED
        function = None if is_exempt else documented.members.get("__init__")
    if function is None or not function.is_function:
        return {}
    return {
        parameter.name: str(parameter.annotation)
        for parameter in function.parameters
        if parameter.name not in ("self", "cls")
    }


if __name__ == "__main__":
    reference_page(read_modules())
