import pytest
from observed_files import finished

import mesa_tima as mt


@pytest.fixture(scope="session")
def model(example):
    return finished(mt.TIMA(example, residents_per_zone=4, rng=1))


@pytest.fixture(scope="session")
def other(example):
    """Stands for the real world: other rules, and another sample size."""
    return finished(mt.DensityEPR(example, residents_per_zone=3, rng=2))
