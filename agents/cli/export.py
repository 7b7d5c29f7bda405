"""`gaps export`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import tyro

from gaps_env import InputError
from gaps_env.extras import require_extra

from .arguments import check_output_file, parse


@dataclass
class Export:
    """Write a network that reads the grid as an ONNX file."""

    agent: tyro.conf.Positional[str]
    """A network that reads the planes, such as ppo-attention, named as in gaps evaluate."""
    onnx: Path
    """The file to write."""
    ranks: int | None = None
    """The size of board that it takes. By default that of the training."""


def run(args: Sequence[str]) -> None:
    command = parse(Export, "export", args)
    check_output_file(command.onnx)
    require_extra("train")
    require_extra("onnx")
    from ..loading.names import load_spec, parse_agent
    from ..networks.agent import NetworkAgent
    from ..networks.export import export_onnx

    agent = load_spec(parse_agent(command.agent))
    agent = getattr(agent, "network", agent)  # a run may come with its beam
    if not isinstance(agent, NetworkAgent):
        raise InputError(f"{command.agent} is not a network")
    rules = agent.settings.rules
    export_onnx(
        agent, command.onnx, rules if command.ranks is None else replace(rules, ranks=command.ranks)
    )
    print(command.onnx)
