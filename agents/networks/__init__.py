"""The networks, their weights files, and a network as an agent. It needs torch, but no SB3."""

import os
from pathlib import Path

# On Linux, torch's threads spin for milliseconds while they wait for each other. Two runs that
# share their cores then make a tenth of their speed. Torch reads this when it is first imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

SHIPPED = Path(__file__).parent / "pretrained"
SHIPPED_NETWORKS = ("ppo", "ppo-attention", "ppo-grid", "expert", "puzzle-guide")
