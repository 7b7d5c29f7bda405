"""The first release's SB3 zips name their networks by this path."""

from ..networks.chains import ChainNetwork, OneChainNetwork
from ..networks.mlp import MlpNetwork

__all__ = ["ChainNetwork", "MlpNetwork", "OneChainNetwork"]
