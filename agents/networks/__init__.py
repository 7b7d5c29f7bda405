"""The networks, their weights files, and a network as an agent. It needs torch, but no SB3."""
