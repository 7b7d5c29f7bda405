"""The move rule as the networks on the planes see it: in torch, which exports, and compiled."""
