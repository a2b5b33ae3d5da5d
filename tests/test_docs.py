"""The manual's self-contained examples run as written, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("page", "last_name", "n_steps"),
    [
        ("README.md", "model", 50),
        ("docs/models.md", "model", 50),
        ("docs/runs.md", "again", 50),
        ("docs/embedding.md", "lockdown", 50),
        ("docs/days.md", "lunch", 144),
    ],
)
def test_examples_run(page, last_name, n_steps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(block, names)
    assert names[last_name].steps == n_steps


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
