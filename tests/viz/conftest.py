import pytest
from toy_city import finished

import mesa_tima as mt


@pytest.fixture(scope="session")
def town(example):
    """Half of the synthetic city, which draws faster."""
    return example.within("99001")


@pytest.fixture(scope="session")
def runs(town):
    return [finished(mt.TIMA(town, priors, rng=1)) for priors in ("routine", "pandemic")]


@pytest.fixture(scope="session")
def gravity_flows(town):
    """Flows that Gravity made, so that it should fit them best."""
    visits = finished(mt.Gravity(town, residents_per_zone=40, rng=99)).visits.dropna()
    flows = visits.groupby(["home_zone", "zone"], observed=True)["weight"].sum().round()
    return flows.rename_axis(["origin", "destination"]).reset_index(name="flow")
