"""The first release's SB3 zips name their settings by this path."""

from ..settings import Settings

__all__ = ["Settings"]
