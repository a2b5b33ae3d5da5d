"""TIMA with a clock."""
