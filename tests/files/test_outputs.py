import errno
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest

from mesa_tima.errors import TimaError
from mesa_tima.files.loaded import load_once
from mesa_tima.files.outputs import (
    atomic_output,
    check_output,
    claim_output,
    csv_text,
    has_text,
    read_manifest,
    write_manifest,
)

MARKER = "thing.json"


def write_folder(out, overwrite=False, **files):
    with atomic_output(out, overwrite, MARKER) as draft:
        write_manifest(draft / MARKER, "thing", 1, {})
        put(draft, files)


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != MARKER)
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


@pytest.mark.parametrize("marker", [None, MARKER])
def test_a_failure_leaves_the_old_output_and_nothing_else(tmp_path, marker):
    write_folder(tmp_path / "out", a="old")
    path = tmp_path / "out" / ("" if marker else "a")
    with pytest.raises(KeyboardInterrupt), atomic_output(path, True, marker) as draft:
        (draft / "a" if marker else draft).write_text("new")
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt), atomic_output(tmp_path / "new" / "folders" / "out", True, marker):
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"out/a": "old"} and list(tmp_path.iterdir()) == [tmp_path / "out"]


def test_overwriting_replaces_our_files_and_keeps_the_users(tmp_path):
    out, users = tmp_path / "out", {"notes.txt": "mine", "raw/x.csv": "mine", "inner/y.csv": "mine"}
    write_folder(out, **{"a": "1", "stale": "1", "inner/b": "1", "parts/0": "1"})
    put(out, users)
    write_folder(out, True, **{"a": "2", "inner/b": "2", "parts": "2"})
    assert contents(out) == users | {"a": "2", "inner/b": "2", "parts": "2"}
    with pytest.raises(TimaError, match=r"notes\.txt was not written by mesa-tima"):
        write_folder(out, True, **{"a": "3", "notes.txt": "3"})
    assert contents(out) == users | {"a": "2", "inner/b": "2", "parts": "2"}


def test_nothing_is_replaced_through_a_link(tmp_path):
    write_folder(tmp_path / "out", **{"inner/b": "1"})
    (tmp_path / "out/inner").rename(tmp_path / "shared")
    (tmp_path / "out/inner").symlink_to(tmp_path / "shared")
    with pytest.raises(TimaError, match="not written by mesa-tima"):
        write_folder(tmp_path / "out", True, **{"inner/b": "2"})
    write_folder(tmp_path / "out", True)
    assert contents(tmp_path / "shared") == {"b": "1"}


def test_what_is_not_ours_is_refused_even_with_overwrite(tmp_path):
    put(tmp_path, {f"theirs/{MARKER}": '{"name": "mesa-tima"}', "flows.csv": "origin,destination"})
    write_folder(tmp_path / "ours", **{"inner/b": "1"})
    for path, marker, checks, reason in [
        ("theirs", MARKER, {}, "holds something else"),
        ("theirs", None, {}, "holds something else"),
        ("flows.csv", MARKER, {}, "is a file"),
        ("flows.csv/below", MARKER, {}, "cannot be written"),
        ("flows.csv", None, {"is_ours": has_text("seed")}, "not an earlier result"),
        ("flows.csv", None, {"inputs": [None, [tmp_path / "ours/../flows.csv"]]}, "is an input"),
        ("ours", MARKER, {"inputs": [tmp_path / "ours/inner"]}, "is an input"),
    ]:
        with pytest.raises(TimaError, match=reason):
            check_output(tmp_path / path, True, marker, **checks)
    check_output(tmp_path / "ours", True, MARKER, inputs=[tmp_path, "A sentence. " * 50])


def test_a_replacement_that_is_cut_short_does_not_load_and_can_be_redone(tmp_path, monkeypatch):
    write_folder(tmp_path / "out", a="1", old="1")
    replace = Path.replace
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "replace", lambda self, to: 1 / 0 if to.name == "b" else replace(self, to))
        write_folder(tmp_path / "out", True, a="2", b="2")
    with pytest.raises(TimaError, match="cut short"):
        read_manifest(tmp_path / "out" / MARKER, "thing", 1)
    write_folder(tmp_path / "out", True, c="3")
    assert contents(tmp_path) == {"out/c": "3"}
    with pytest.raises(TimaError, match="damaged: it has no 'size'"):
        read_manifest(tmp_path / "out" / MARKER, "thing", 1)["size"]


def test_a_second_writer_is_refused_until_the_first_is_killed(tmp_path):
    script = (
        "import sys; from mesa_tima.files.outputs import atomic_output\n"
        f"with atomic_output(sys.argv[1], marker={MARKER!r}): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "out"], **pipes) as first:
        first.stdout.readline()
        with pytest.raises(TimaError, match="Another command is writing"):
            write_folder(tmp_path / "out", True)
        first.kill()
    with claim_output(tmp_path / "out", marker=MARKER):
        write_folder(tmp_path / "out", a="1")
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]


def test_a_folder_that_cannot_be_written_is_refused_before_the_work(tmp_path, monkeypatch):
    def read_only(**_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", read_only)  # permissions do not bind root
    with pytest.raises(TimaError, match="cannot be written: Read-only"):
        check_output(tmp_path, marker=MARKER)


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_folder("~/runs/a", a="1")
    assert contents(tmp_path) == {"runs/a/a": "1"}


def test_a_file_is_loaded_once_until_it_changes(tmp_path):
    def load(key):
        return load_once(key, [tmp_path], lambda: [(tmp_path / "a").read_text()])

    put(tmp_path, {"a": "1"})
    assert load("x") is load("x") is not load("y")
    put(tmp_path, {"a": "22"})
    assert load("x") == ["22"]


def test_text_cannot_run_in_a_spreadsheet_and_numbers_stay_numbers():
    table = pd.DataFrame({"=name": pd.Categorical(["=1+1", "@x", "café"]), "value": [-1.5, 2, None]})
    assert csv_text(table) == "'=name,value\n'=1+1,-1.5\n'@x,2.0\ncafé,\n"
