from facepgm.cli import main
from tests.data.samples import write


def said(capsys):
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_info_says_what_was_read_and_what_was_not(tmp_path, capsys):
    write(tmp_path, "a.csv", "frame,u,who,label\n1,1,Ann,0\n2,1,Ann,1\n5,2,Ann,1\n")
    write(tmp_path, "b.csv", "u\n1\n2\n")
    write(tmp_path, "manifest.csv", "path,smile,mood\na.csv,1,\x1b[2Jcalm\nb.csv,0,\n")
    assert main(["info", tmp_path]) == 0
    assert set(said(capsys)) >= {
        "clips 2",
        "subjects not known, so no result on these clips is subject-independent",
        "frames 7 (2 to 5 a clip)",
        "lost frames 2",
        "smile present in 1 of 2 clips",
        "mood ?[2Jcalm: 1; 1 unlabelled",
        "label present in 2 of 3 frames; 4 unlabelled",
        "column 'who' of a.csv it holds text",
    }


def test_simulated_corpora_are_called_simulated(tmp_path, capsys):
    size = ["--subjects", 2, "--clips-per-subject", 1]
    assert main(["simulate", "--out", tmp_path / "posed", *size]) == 0
    assert main(["simulate", "--out", tmp_path / "pain", "--pain", "--frames", 50, *size]) == 0
    assert main(["info", tmp_path / "posed"]) == main(["info", tmp_path / "pain"]) == 0
    expected = {"posed (simulated)", "pain (simulated)", "measured 66 landmarks in 2 clips"}
    assert set(said(capsys)) >= expected


def test_a_fault_is_one_line(tmp_path, capsys):
    assert main(["info", write(tmp_path, "m.csv", "path\nabsent.mp4\n")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "m.csv, row 2: there is no file 'absent.mp4'" in line
