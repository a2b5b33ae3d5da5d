"""The manual's examples run as written, its links lead somewhere, and its reference is up to date."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from manual_files import write_manual_files

from mesa_tima.cli import load_commands, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# An example that needs a server says so on the line before it.
BLOCK = re.compile(r"(?<!<!-- needs a server -->\n)```(python|sh|toml)\n(.*?)```", re.DOTALL)
COMMAND = re.compile(r"^ *mesa-tima ((?:.*\\\n)*.*)", re.MULTILINE)


def commands_in(text):
    return [shlex.split(line.replace("\\\n", ""), comments=True) for line in COMMAND.findall(text)]


@pytest.fixture(scope="module")
def own_files(tmp_path_factory):
    write_manual_files(folder := tmp_path_factory.mktemp("manual"))
    return folder


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, own_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(own_files, tmp_path / "work"))
    monkeypatch.setenv("MESA_TIMA_CACHE", str(tmp_path / "cache"))
    names = {"__name__": __name__}
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(block, names)
        elif language == "toml":  # its first line is a comment with its name
            Path(block.split()[1]).write_text(block, "utf-8")
        for command in commands_in(block):
            if "movesim" in command:
                pytest.importorskip("torch")
            if command[:2] == ["city", "build"]:
                shutil.rmtree("nyc")
            if command[0] != "app":  # it never returns, and the browser tests start it
                assert main(command) == 0, command


def test_no_command_is_shown_outside_an_example():
    assert [p.name for p in PAGES if commands_in(re.sub(r"(?s)```.*?```", "", p.read_text("utf-8")))] == []


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("models/*/README.md")], ids=lambda p: p.name)
def test_every_command_that_is_shown_can_be_parsed(page):
    for command in commands_in(page.read_text("utf-8")):
        function, *_ = load_commands().parse_args(command)
        assert function.__module__.startswith("mesa_tima.cli")


def test_the_generated_reference_is_up_to_date():
    for file, text in runpy.run_path(str(ROOT / ".ci" / "reference.py"))["pages"]().items():
        written = (ROOT / "docs" / "reference" / file).read_text("utf-8")
        assert written.strip() == text.strip(), "Run python .ci/reference.py"


def test_the_manual_is_short():
    assert sum(len(page.read_text("utf-8").split()) for page in ROOT.glob("docs/*.md")) < 20_000


def test_links_and_pictures_exist():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("models/*/*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert len(links) > 20
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_map_of_the_papers_names_code_and_tests_that_exist():
    references = re.findall(r"`([\w/]+\.py)(?:::(\w+))?`", (ROOT / "docs/papers.md").read_text("utf-8"))
    assert len(references) > 80
    for file, name in references:
        source = (ROOT / ("tests" if "test_" in file else "mesa_tima") / file).read_text("utf-8")
        assert not name or re.search(rf"(def|class) {name}\b|^{name}\b", source, re.MULTILINE), (file, name)
