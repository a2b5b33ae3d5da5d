"""Kernels that find who is with whom."""
