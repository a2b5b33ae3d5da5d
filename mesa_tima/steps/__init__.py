"""The step models of the TIMA paper: TIMA and its four baselines."""
