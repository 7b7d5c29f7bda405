"""The API reference. A public name must have a docstring, and an array its dtype and shape."""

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
    "What calls return": [
        "gaps_env.cards.Move",
        "gaps_env.simulator.Steps",
        "gaps_env.simulator.Children",
        "gaps_agents.analysis.fatal_moves.RoundAnalysis",
        "gaps_agents.analysis.fatal_moves.Stop",
        "gaps_agents.networks.agent.NetworkAgent",
        "gaps_agents.training.trainer.Run",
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
_OF_GYMNASIUM = {"metadata", "render", "close", "close_extras"}
_DTYPE_AND_SHAPE = re.compile(r"(u?int\d+|float\d+|bool|BOARD|Records) `?\(")


def reference_page() -> str:
    loader = griffe.GriffeLoader(search_paths=[".", "build/typed"])
    loader.load("gaps_env")
    loader.load("gaps_agents")
    lines, faults = ["# API reference"], list[str]()
    for title, names in (SECTIONS | {"For torch and SB3": FOR_TORCH_AND_SB3}).items():
        lines.append(f"## {title}")
        for name in names:
            found = loader.modules_collection[name]
            found = found.final_target if found.is_alias else found
            members = [] if name in FOR_TORCH_AND_SB3 else list(_public_members(found))
            faults += filter(None, map(_fault_of, (found, *members)))
            options = {"heading": name, "toc_label": found.name}
            options["members"] = [member.name for member in members]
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


def _fault_of(one: Any) -> str | None:
    kind = str(getattr(one, "annotation", ""))
    if not one.docstring:
        return f"{one.path} has no docstring"
    if re.search(r"ndarray|\bArray", kind) and not _DTYPE_AND_SHAPE.search(one.docstring.value):
        return f"{one.path} does not give the dtype and shape of its array"
    return None
