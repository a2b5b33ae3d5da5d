from importlib.util import find_spec

import pytest


@pytest.fixture(scope="module")
def train_extra(unavailable):
    if not all(map(find_spec, ("torch", "torchdiffeq", "safetensors"))):
        unavailable("the train extra is not installed")
    import torch

    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(n_threads)
