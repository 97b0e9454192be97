"""The ```python blocks of each page run in order, in an empty folder."""

import ast
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import facepgm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
SCRIPTS = [*sorted(ROOT.glob("models/*.py")), ROOT / "studies/own_study.py"]
REFERENCE = (ROOT / "docs/reference.md").read_text("utf-8")
LISTED = [
    (module, name)
    for module, names in re.findall(r"^\| `(facepgm\.[\w.]+)` \| (.*) \|$", REFERENCE, re.MULTILINE)
    for name in re.findall(r"`(\w+)`", names)
]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        if "interop.pomegranate" in block[1] and not find_spec("pomegranate"):  # an extra
            continue
        # Blank lines in front make a traceback's line numbers those of the page.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, page, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_no_python_block_escapes_running(page):
    assert not re.findall(r"^```py(?!thon$).*", page.read_text("utf-8"), re.MULTILINE)


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text("utf-8").partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table] == []


def test_the_reference_names_what_exists():
    assert len(LISTED) > 50
    assert [pair for pair in LISTED if not hasattr(import_module(pair[0]), pair[1])] == []
    assert [name for name in facepgm.__all__ if f"`{name}`" not in REFERENCE] == []


def taught(path):
    """The dotted paths of facepgm that a page or script imports or names."""
    text = path.read_text("utf-8")
    code = text if path.suffix == ".py" else "".join(BLOCK.findall(text))
    imported = {
        f"{node.module}.{each.name}"
        for node in ast.walk(ast.parse(code))
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "facepgm"
        for each in node.names
    }
    short = {f"facepgm.{name}" for name in re.findall(r"\bfp\.(\w+)", text)}
    return imported | short | set(re.findall(r"\bfacepgm(?:\.\w+)+", text))


# The architecture page is for maintainers, and names what is private.
@pytest.mark.parametrize(
    "path", [p for p in PAGES + SCRIPTS if p.name != "architecture.md"], ids=lambda p: p.name
)
def test_the_reference_has_every_name_that_is_taught(path):
    names = LISTED + [("facepgm", name) for name in facepgm.__all__]
    paths = [f"{module}.{name}".split(".") for module, name in names]
    known = {".".join(parts[:end]) for parts in paths for end in range(1, len(parts) + 1)}
    assert sorted(taught(path) - known) == []
