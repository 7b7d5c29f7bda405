"""The first release's SB3 zips name their optimiser by this path."""

from ..networks.soap import Soap

__all__ = ["Soap"]
