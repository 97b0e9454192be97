"""The ```python blocks of each page run in order, in an empty folder."""

import re
from importlib import import_module
from pathlib import Path

import pytest

import facepgm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines in front make a traceback's line numbers those of the page.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, page, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [each for each in targets if not (page.parent / each).exists()] == []


def test_the_reference_names_what_exists():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    rows = re.findall(r"^\| `(facepgm\.[\w.]+)` \| (.*) \|$", text, re.MULTILINE)
    listed = [(module, name) for module, names in rows for name in re.findall(r"`(\w+)`", names)]
    assert len(listed) > 50
    assert [pair for pair in listed if not hasattr(import_module(pair[0]), pair[1])] == []
    assert [name for name in facepgm.__all__ if f"`{name}`" not in text] == []
