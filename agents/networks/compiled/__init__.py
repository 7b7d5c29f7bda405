"""Passes of the networks as kernels."""
