from ...experiments.robustness import robustness as robustness
