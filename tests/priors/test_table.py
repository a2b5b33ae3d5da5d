import csv
import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from mesa_tima import Priors, TimaError
from mesa_tima.cli import main
from mesa_tima.priors import PARAMETERS, SHIPPED, as_priors
from mesa_tima.vocabulary import PERSONA

WORKER = dict(zip(PERSONA, ("female", "over 60", "black", "information", "low", "high"), strict=True))
METADATA = {
    "name": "storm",
    "scenario": 'Rain, "wind";=1+1,@x\n100%2C é',
    "temperature": 0.5,
    "within": "036",
}


@pytest.fixture
def table():
    return Priors.load("routine").table


@pytest.fixture
def saved(table, tmp_path):
    priors = Priors(table.assign(reason="=SUM(A1), # really"), METADATA | {"closed": ["food", "education"]})
    priors.save(tmp_path / "storm.csv")
    return priors, tmp_path / "storm.csv"


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_tables_give_each_persona_its_source_row(name, data):
    source = pd.read_csv(data / "priors" / f"{name}.csv").sample(frac=1, random_state=0)
    priors = as_priors(name)
    pd.testing.assert_frame_equal(priors.for_personas(source), source[list(PARAMETERS)])
    assert "Model-labelled" in priors.metadata["provenance"]


def test_an_unknown_attribute_is_averaged_with_employment_by_age(table):
    def value(**changes):
        return as_priors(table).for_personas(pd.DataFrame([WORKER | changes])).iloc[0]

    assert np.allclose(value(sex=None), (value(sex="male") + value(sex="female")) / 2)
    table["interest_retail"] = (table["age"] == "under 18") * 1.0
    table["interest_other"] = (table["industry"] != "not employed") * 1.0
    assert value(industry=None)["interest_other"] == pytest.approx(0.3)
    assert value(industry=None, age="under 18")["interest_other"] == 0
    assert value(age=None)["interest_retail"] == 0
    assert value(age=None, industry=None).iloc[:2].tolist() == pytest.approx([1 / 3, (0.75 + 0.3) / 3])
    with pytest.raises(TimaError, match="child with a job"):
        value(age="under 18")
    with pytest.raises(TimaError, match="'woman' is no sex"):
        value(sex="woman")


def test_edits_in_place_count_are_checked_and_stay_private():
    priors, worker = Priors.load("routine"), pd.DataFrame([WORKER])
    priors.table.loc[priors.table["age"] == "over 60", "interest_arts"] = 0.01
    assert priors.for_personas(worker)["interest_arts"].item() == 0.01
    assert Priors.load("routine").for_personas(worker)["interest_arts"].item() > 0.1
    priors.table["closed"] = "arts"
    assert priors.closed == ("arts",)
    priors.table.loc[3, "explore_5"] = 2
    with pytest.raises(TimaError, match="explore_5, row 4"):
        priors.for_personas(worker)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("interest_food", 1.2, "column interest_food, row 4: '1.2' is out of range"),
        ("race_black", 0.4, "from 0.5 to 1.5"),
        ("explore_0", None, "an empty cell"),
        ("alpha_multiplier", 0, "a positive number"),
        ("alpha_multiplier", "far", "not a number"),
        ("race", "green", "column race, row 4: 'green' is not one of"),
        ("industry", "construction", "under 18"),
        ("education", "low", "row 4: the persona .* is repeated"),
        ("closed", "arts", "column closed, row 4"),
        ("closed", "schools", "closes 'schools'"),
    ],
)
def test_a_bad_cell_is_named(table, tmp_path, column, cell, message):
    table = table.assign(closed="").astype(object)
    table.loc[2, column] = cell
    table.to_csv(tmp_path / "p.csv", index=False)
    with pytest.raises(TimaError, match=message):
        as_priors(tmp_path / "p.csv")


def test_missing_things_are_errors(table):
    with pytest.raises(TimaError, match=r"missing 1 of the 1,566 personas.*'male', 'under 18', 'white'"):
        as_priors(table[1:])
    with pytest.raises(TimaError, match="no column explore_25"):
        as_priors(table.drop(columns="explore_25"))
    with pytest.raises(TimaError, match="routine, pandemic"):
        as_priors("rutine")


def test_saving_loses_nothing_and_runs_nothing(saved):
    priors, path = saved
    for copy in (Priors.load(path), pickle.loads(pickle.dumps(priors))):
        pd.testing.assert_frame_equal(copy.table, priors.table)
        assert (copy.metadata, copy.closed) == (METADATA, ("education", "food"))
    with path.open(encoding="utf-8") as lines:
        assert not any(cell.startswith(("=", "@")) for row in csv.reader(lines) for cell in row)
    with pytest.raises(TimaError, match="already exists"):
        priors.save(path)
    with pytest.raises(TimaError, match="saved as CSV"):
        priors.save(path.with_suffix(".xlsx"))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_spreadsheet_keeps_metadata_and_closures(saved, separator, quoting):
    priors, path = saved
    rows = list(csv.reader(io.StringIO(path.read_text("utf-8"))))
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        padded = (row + [""] * (len(rows[-1]) - len(row)) for row in rows)
        csv.writer(file, delimiter=separator, quoting=quoting).writerows(padded)
    copy = Priors.load(path)
    pd.testing.assert_frame_equal(copy.table, priors.table)
    assert copy.metadata == METADATA


def test_closures_survive_the_loss_of_the_header_or_of_the_column(saved, tmp_path):
    priors, path = saved
    priors.table.to_excel(tmp_path / "p.xlsx", index=False)
    text = path.read_text("utf-8")
    path.write_text(text.replace(",closed,", ",note,"), "utf-8")
    for source in (priors.table, tmp_path / "p.xlsx", path):
        assert as_priors(source).closed == ("education", "food")
    path.write_text(text.replace('closed: "education food"', "closed: arts"), "utf-8")
    with pytest.raises(TimaError, match="differs from 'arts'"):
        Priors.load(path)


def test_a_later_format_is_refused(saved):
    _, path = saved
    path.write_text(path.read_text("utf-8").replace("priors: 1", "priors: 2"), "utf-8")
    with pytest.raises(TimaError, match="Upgrade"):
        Priors.load(path)


def test_constant():
    priors = Priors.constant({"food": 0.8}, [1, 0.9, 0.8, 0.7, 0.6, 0.5], {"low": 1.2}, {"other": 0.7}, 2)
    expected = [0, 0, 0, 0, 0, 0.8, 1, 1, 1.2, 1, 1, 0.7, 1, 0.9, 0.8, 0.7, 0.6, 0.5, 2]
    assert priors.table[list(PARAMETERS)].drop_duplicates().to_numpy().tolist() == [expected]
    for bad in ({"interest": {"shops": 1}}, {"exploration": [0.5]}, {"race_affinity": {"white": 3}}):
        with pytest.raises(TimaError):
            Priors.constant(**bad)


def test_copy_and_show(tmp_path, capsys):
    assert main(["priors", "copy", "pandemic", "--out", str(tmp_path / "mine.csv")]) == 0
    assert Priors.load(tmp_path / "mine.csv").table.equals(Priors.load("pandemic").table)
    capsys.readouterr()
    assert main(["priors", "show", str(tmp_path / "mine.csv")]) == 0
    assert "Model-labelled" in capsys.readouterr().out


def test_using_priors_does_not_import_the_client():
    script = "import sys, mesa_tima as mt; mt.Priors.load('routine'); sys.exit('ollama' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_an_edited_copy_of_a_shipped_table_takes_its_files_name(tmp_path):
    priors = Priors.load("routine")
    priors.save(tmp_path / "same.csv")
    priors.table["interest_food"] = 0.5
    priors.save(tmp_path / "mine.csv")
    assert [Priors.load(tmp_path / name).name for name in ("same.csv", "mine.csv")] == ["routine", "mine"]


def test_overwriting_replaces_only_priors(tmp_path):
    (tmp_path / "census.csv").write_text("zone,population")
    with pytest.raises(TimaError, match="not an earlier result"):
        Priors.load("routine").save(tmp_path / "census.csv", overwrite=True)
