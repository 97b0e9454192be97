"""A command replaces its own earlier output, and loses nothing else."""

import os
import runpy
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import pandas as pd
import pytest
import typer

from facepgm.cli import main
from facepgm.cli.application import execute, guarded, new_application
from facepgm.cli.scripts import Run, script
from facepgm.files import replacing, write_csv
from facepgm.ownership import LISTING, is_result
from facepgm.report import Report

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def later(source: Annotated[Path, typer.Argument()], out: Annotated[Path, typer.Option()]):
    """A command that knows nothing of the rule."""
    with replacing(out) as draft:
        draft.write_bytes(source.read_bytes().upper())


def run(*arguments, writer="later"):
    application = new_application()
    application.command()(guarded(later, writer))
    return execute(application, arguments, "later")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a").write_text("a")
    Path("b").write_text("b")


def test_a_new_command_replaces_its_own_output_until_someone_edits_it(capsys):
    out = Path("d/x")
    assert run("a", "--out", out) == run("b", "--out", out) == 0
    assert out.read_text() == "B"
    assert run("a", "--out", out, writer="another") == 1
    out.write_text("C")
    assert run("a", "--out", out) == 1
    assert "was changed after facepgm wrote it" in capsys.readouterr().err
    assert out.read_text() == "C"
    assert run("a", "--out", out, "--overwrite") == run("b", "--out", out) == 0
    assert sorted(path.name for path in Path("d").iterdir()) == [LISTING, "x"]


def test_a_copied_folder_is_still_ours_even_if_its_list_was_cut_off():
    assert run("a", "--out", "d/x") == 0
    with Path("d", LISTING).open("a") as listing:
        listing.write('\n["y", "lat')
    shutil.copytree("d", "e", copy_function=shutil.copyfile)
    assert run("b", "--out", "e/x") == run("a", "--out", "e/x") == 0


@posix
def test_an_input_or_a_device_is_not_replaced_even_when_asked(capsys):
    Path("link").symlink_to("a")
    os.link("a", "twin")
    for name in ("a", "link", "twin", "d/../a"):
        assert run("a", "--out", name, "--overwrite") == 1
        assert "is an input" in capsys.readouterr().err
    os.mkfifo("pipe")
    assert run("a", "--out", "pipe", "--overwrite") == 1
    assert Path("a").read_text() == "a" and Path("pipe").is_fifo()


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_library_calls_replace_any_file_and_keep_its_mode(mode):
    Path("a").chmod(mode)
    with replacing("a") as draft:
        draft.write_text("new")
        assert draft.stat().st_mode & 0o077 <= mode & 0o077
    assert (Path("a").read_text(), Path("a").stat().st_mode & 0o777) == ("new", mode)
    assert not Path(LISTING).exists()


@posix
def test_a_write_that_fails_names_the_file_and_leaves_the_old_one(capsys):
    import resource

    assert run("a", "--out", "d/x") == 0
    Path("b").write_text("b" * 2**21)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        code = run("b", "--out", "d/x")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert code == 1 and "d/x: File too large" in capsys.readouterr().err
    assert Path("d/x").read_text() == "A" and len(list(Path("d").iterdir())) == 2
    assert run("a", "--out", "d/x") == 0


def study(*arguments):
    started = []

    def work(run: Run):
        run.will_write("more.csv", "part")
        started.append(True)
        for name in ("results.csv", "more.csv", "tables/scores.csv"):
            write_csv(pd.DataFrame({"x": [1]}), run.out / name)

    with pytest.raises(SystemExit) as stop:
        script(work, ["--out", "d", *arguments])
    return stop.value.code, bool(started)


@pytest.mark.parametrize("name", ["results.csv", "report.html", "more.csv", "part/run.json"])
def test_a_study_refuses_a_file_in_its_way_before_it_starts(name):
    Path("d/part").mkdir(parents=True)
    Path("d", name).write_text("mine")
    assert study() == (1, False)
    assert Path("d", name).read_text() == "mine"
    assert study("--overwrite") == (0, True)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("extensions", "damage/results.csv"),
        ("hankel_emotion", "table1.csv"),
        ("hankel_pain", "table2.csv"),
        ("topology_search", "table3.csv"),
        ("switching_lti", "accuracy.csv"),
    ],
)
def test_each_script_looks_at_its_own_tables_before_its_data(name, file, capsys):
    Path("d/damage").mkdir(parents=True)
    Path("d", file).write_text("mine")
    main = runpy.run_path(str(Path(__file__).parents[2] / "studies" / f"{name}.py"))["main"]
    with pytest.raises(SystemExit):
        script(main, ["absent", "--out", "d"])
    assert "is there already" in capsys.readouterr().err


def test_a_study_runs_again_beside_other_files_but_not_over_an_edited_table():
    assert study() == (0, True)
    assert is_result(Path("d"))
    Path("d/tables/mine.csv").write_text("mine")
    assert study() == (0, True)
    assert is_result(Path("d/results.csv")) and not is_result(Path("d"))
    Path("d/tables/scores.csv").write_text("edited")
    assert study() == (1, False)
    assert study("--out", "a/below") == (1, False)


def test_a_report_goes_round_a_file_of_the_users_among_its_tables():
    def work(run: Run):
        report = Report("Mine")
        report.section("Scores").table("scores", pd.DataFrame({"x": [1]}))
        report.write(run.out)

    Path("d/tables").mkdir(parents=True)
    Path("d/tables/scores.tex").write_text("mine")
    for _ in range(2):
        with pytest.raises(SystemExit, match="0"):
            script(work, ["--out", "d"])
    names = {path.name for path in Path("d/tables").glob("[!.]*")}
    assert names == {"scores.tex", "scores.new.tex", "scores.new.csv"}
    assert Path("d/tables/scores.tex").read_text() == "mine"


def test_an_older_report_is_passed_over_but_not_a_recording_beside_it():
    Path("d/tables").mkdir(parents=True)
    for name in (".report-files", "results.csv", "tables/scores.csv"):
        Path("d", name).write_text("x")
    assert is_result(Path("d"))
    Path("d/p1.csv").write_text("x")
    assert [path.name for path in Path("d").glob("[!.]*") if not is_result(path)] == ["p1.csv"]
    assert not is_result(Path("d"))


def test_the_version_is_the_installed_one(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"facepgm {version('facepgm')}\n"


def test_help_and_slips_import_no_heavy_library():
    slips = [
        "compare absent", "evaluate . --model hmmm", "train absent --model hmm --out x",
        "predict absent .", "predict builtin absent", "states absent", "agree . absent", "draw hm",
        "info absent", "models hm",
    ]  # fmt: skip
    code = "import sys, facepgm.cli as c; c.main(['--help']); c.main(['simulate', '--help'])\n"
    code += f"assert all(c.main(slip.split()) == 1 for slip in {slips})\n"
    code += "print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "predict" in done.stdout and "--overwrite" not in done.stdout
    assert done.stderr.count("absent: there is no such file") == 7
    heavy = {"numpy", "pandas", "numba", "scipy", "sklearn", "matplotlib", "cv2", "pympi"}
    assert heavy & set(done.stderr.split()) == set()
