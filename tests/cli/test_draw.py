import pytest

from facepgm.cli import main
from facepgm.data import simulate
from facepgm.recognition.training import train_recogniser
from tests.report.test_drawing import texts, two_chains

SCRIPT = """
import facepgm as fp

def network(classes, dimension, states=3):
    net = fp.Network()
    net.gaussian("V", dimension, given=net.discrete("S", states, net.discrete("AU", classes)))
    return net

def small(size=2):
    net = fp.Network()
    net.discrete("coin", size)
    return net

def slip():
    return {}["states"]

if __name__ == "__main__":
    raise RuntimeError("this part is not run")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(SCRIPT)
    (tmp_path / "two.py").write_text(SCRIPT + "first, second = small(4), small(5)")
    (tmp_path / "broken.py").write_text("1 / 0")
    (tmp_path / "quits.py").write_text("raise SystemExit('usage')")
    (tmp_path / "notes.txt").write_text("holds a recogniser")
    two_chains().save(tmp_path / "saved.fpm")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "file", "wanted"),
    [
        ("mine.py --states 7", "mine.svg", {"7 states", "dim 26"}),
        ("mine.py:small --size 6 --unroll 3", "mine-small.svg", {"coin", "6 states", "t = 3"}),
        ("two.py:second -o out/a.svg", "out/a.svg", {"5 states"}),
        ("state-dbn --states 5 --target emotion", "state-dbn.svg", {"5 states", "7 states", "M"}),
        ("phase-hmm", "phase-hmm.svg", {"4 states"}),
        ("saved.fpm", "saved.svg", {"AU", "S"}),
        ("saved.fpm --chain S --given AU=present", "saved-states.svg", {"apex", "0.75"}),
    ],
)
def test_each_kind_of_source(folder, arguments, file, wanted):
    assert main(["draw", *arguments.split()]) == 0
    assert wanted <= set(texts((folder / file).read_bytes()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("state-dnb", "did you mean 'state-dbn'"),
        ("static", "no graphical model"),
        ("two.py", "choose, as two.py:first"),
        ("mine.py:smal", "did you mean 'small'"),
        ("mine.py --stats 3", "did you mean 'states'"),
        ("absent.py", "absent.py"),
        ("broken.py", "broken.py failed to load at line 1: ZeroDivisionError"),
        ("mine.py:slip", "mine.py:slip failed at line 15: KeyError"),
        ("quits.py", "quits.py failed to load at line 1: SystemExit: usage"),
        ("notes.txt", "is not a saved facepgm file"),
        ("mine.py --chain S", "is not trained"),
        ("saved.fpm --states 3", "no option 'states'"),
    ],
)
def test_errors_name_the_cause(capsys, arguments, message):
    assert main(["draw", *arguments.split()]) == 1
    assert message in capsys.readouterr().err


def test_a_saved_recogniser_has_a_network_for_each_target(folder, capsys):
    options = {"iterations": 1, "states": 4}
    train_recogniser(simulate(subjects=4), "state-dbn", ["AU1", "AU12"], options).save("aus.fpm")
    assert main(["draw", "aus.fpm"]) == 1
    assert "AU1, AU12: give --target" in capsys.readouterr().err
    assert main(["draw", "aus.fpm", "--target", "AU12"]) == 0
    assert "4 states" in texts((folder / "aus.svg").read_bytes())
