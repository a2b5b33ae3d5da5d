import pytest
from grid_town import grid_streets, named_town
from timed_files import toy_checkins


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MESA_TIMA_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """A saved town, its streets, and the check-ins of 24 people who share one profile."""
    folder, town = tmp_path_factory.mktemp("town"), named_town()
    town.save(folder / "town")
    grid_streets().to_parquet(folder / "streets.parquet")
    checkins = toy_checkins(town, n_people=24)
    checkins.to_csv(folder / "checkins.csv", index=False)
    profile = {"sex": "f", "age": 30, "industry": "finance", "income": "high", "education": "high"}
    checkins[["user"]].drop_duplicates().assign(**profile).to_csv(folder / "profiles.csv", index=False)
    return folder
