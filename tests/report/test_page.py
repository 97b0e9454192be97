import base64
import shutil
import subprocess
from html.parser import HTMLParser

import pandas as pd
import pytest

from facepgm.report import Report
from facepgm.report.figures import new_figure
from facepgm.report.style import styled
from tests.report.test_drawing import texts

ODD = '<script>alert(1)</script> "&amp; \\input{x} $a_1$ 5% #~^ {{ 7 }}'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.words, self.addresses = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.words.append(data)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    report = Report(ODD, ODD, ODD, [ODD])
    section = report.section(ODD, ODD)
    section.terms({ODD: ODD})
    table = pd.DataFrame({ODD: ["=1+1", "[x]", ODD], "score": [1 / 3, None, -2.0]})
    section.table("../scores", table, ODD, bold={(0, 1)}, footer=1)
    section.table("Scores", table.set_index(ODD), folded=True)
    with styled():
        figure, axes = new_figure()
        axes.set_title(ODD)
    section.figure("../../plot", figure, ODD)
    return report.write(tmp_path_factory.mktemp("report")).parent


def test_every_file_lies_in_the_folder_under_its_own_name(folder):
    assert {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")} == {
        "report.html", "figures/plot.svg", "figures/plot.pdf", "tables/scores.csv",
        "tables/scores.tex", "tables/scores-2.csv", "tables/scores-2.tex", ".report-files",
    }  # fmt: skip


def test_the_page_is_self_contained_and_its_text_stays_text(folder):
    page = Page((folder / "report.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags
    assert page.words.count(ODD) == 16
    link, picture = page.addresses
    assert link.startswith("#")
    assert ODD in texts(base64.b64decode(picture.removeprefix("data:image/svg+xml;base64,")))


def test_csv_is_exact_and_holds_no_formula(folder):
    for name in ("scores", "scores-2"):
        table = pd.read_csv(folder / "tables" / f"{name}.csv")
        assert table.iloc[0].tolist() == ["'=1+1", 1 / 3]


def test_latex_is_escaped(folder):
    latex = (folder / "tables" / "scores.tex").read_text(encoding="utf-8")
    assert r"\textbackslash{}input\{x\} \$a\_1\$ 5\% \#" in latex
    assert "=1+1 & \\textbf{0.3333} \\\\\n{[}x{]} & -- \\\\\n\\midrule" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_compiles(folder, tmp_path):
    table = (folder / "tables" / "scores.tex").read_text(encoding="utf-8")
    source = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}" + table
    (tmp_path / "paper.tex").write_text(source + r"\end{document}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


def test_a_new_report_removes_the_last_one_s_tables_but_not_the_user_s(tmp_path):
    def write(*names):
        report = Report("Title")
        for name in names:
            report.section(name).table(name, pd.DataFrame({"a": [1]}))
        report.write(tmp_path)

    write("scores", "failures", "edited")
    (tmp_path / "tables/edited.tex").write_text("my own caption")
    shutil.copy(tmp_path / "tables/failures.csv", tmp_path / "tables/copy.csv")
    write("scores")
    left = {path.name for path in (tmp_path / "tables").iterdir()}
    assert left == {"scores.csv", "scores.tex", "edited.tex", "copy.csv"}
