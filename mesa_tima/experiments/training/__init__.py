"""Training GAMS's city model. Only `base` and `lora` use torch, which the `train` extra brings."""
