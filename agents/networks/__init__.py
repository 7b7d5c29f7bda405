"""The networks, their weights files, and a network as an agent. It needs torch, but no SB3."""

from pathlib import Path

SHIPPED = Path(__file__).parent / "pretrained"
SHIPPED_NETWORKS = ("ppo", "ppo-grid", "expert", "puzzle-guide")
