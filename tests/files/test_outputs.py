import pandas as pd
import pytest

from mesa_tima.files.outputs import atomic_output, csv_text


@pytest.mark.parametrize("marker", [None, "mark"])
def test_a_failure_leaves_the_old_output_and_nothing_else(tmp_path, marker):
    out = tmp_path / "out"
    with atomic_output(out, marker=marker) as draft:
        (draft / (marker or "")).write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_output(out, True, marker) as draft:
        (draft / (marker or "")).write_text("new")
        raise KeyboardInterrupt
    assert (out / (marker or "")).read_text() == "old" and list(tmp_path.iterdir()) == [out]


def test_text_cannot_run_in_a_spreadsheet_and_numbers_stay_numbers():
    table = pd.DataFrame({"=name": pd.Categorical(["=1+1", "@x", "café"]), "value": [-1.5, 2, None]})
    assert csv_text(table) == "'=name,value\n'=1+1,-1.5\n'@x,2.0\ncafé,\n"
