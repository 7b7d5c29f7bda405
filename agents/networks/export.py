"""Networks as ONNX files."""

import logging
import warnings
from pathlib import Path

import torch

from gaps_env import InputError, Rules, Simulator
from gaps_env.formats.files import write_atomically

from .agent import NetworkAgent
from .chains import ChainNetwork
from .mlp import MlpNetwork


def export_onnx(agent: NetworkAgent, path: Path, rules: Rules) -> None:
    """The input is "observation": `uint8` planes, any batch. The outputs: "logits" and "value"."""
    network = agent.prepare(rules)
    if isinstance(network, ChainNetwork):
        raise InputError(
            f"the {agent.settings.network} network cannot be exported: its features come from the "
            "compiled engine, which ONNX cannot hold. The other networks can"
        )
    if not (isinstance(network, MlpNetwork) or getattr(network, "observation", None) == "planes"):
        raise InputError('only a network with observation = "planes" can be exported')
    simulator = Simulator(rules)
    planes = torch.from_numpy(simulator.observe(simulator.deal(range(3))))
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # it lists the packages that it does not need
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                network.cpu(),
                (planes,),
                input_names=["observation"],
                output_names=["logits", "value"],
                dynamic_shapes=({0: "batch"},),
                dynamo=True,
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, which name this machine's files
    write_atomically(path, program.model_proto.SerializeToString())
