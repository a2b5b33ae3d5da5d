"""Kernels of the day models: the log of stays, and the day loop of TIMA with a clock."""
