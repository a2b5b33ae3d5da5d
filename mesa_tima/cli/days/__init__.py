"""The commands under `mesa-tima days` that have no counterpart for step models."""
