"""Labels as annotation tools and published corpora write them."""

import numpy as np
import pympi
import pytest
from numpy.testing import assert_array_equal

from facepgm import DataError
from facepgm.data import read_corpus, read_labels
from facepgm.files import write_csv
from facepgm.recognition.timelines import Timeline, event_table, frame_table
from facepgm.report.elan import write_elan
from tests.data.samples import write

SMILE, RAISE, BORIS = "0110000100", "0011100000", "Observation id,Subject,Behavior"
EVENTS = [("mouth", 100, 300, "smile"), ("mouth", 700, 800, "smile"), ("brows", 200, 500, "raise")]


def shown(labels):
    """A character a frame, with a dot for unlabelled."""
    return {k: "".join("." if v != v else f"{v:g}" for v in marks) for k, marks in labels.items()}


@pytest.fixture
def read(tmp_path):
    def read(name, content=None, tiers="", first=1):
        frames = "".join(f"{first + i},{i / 10},{i % 3}\n" for i in range(10))
        write(tmp_path, "a.csv", "frame,time,u\n" + frames)
        if content is not None:
            write(tmp_path, name, content)
        manifest = write(tmp_path, "m.csv", f"path,frame_labels,tiers\na.csv,{name},{tiers}\n")
        return shown(read_corpus(manifest)[0].frame_labels)

    return read


def eaf(events):
    document = pympi.Eaf()
    for tier, *annotation in events:
        if tier not in document.tiers:
            document.add_tier(tier)
        document.add_annotation(tier, *annotation)
    return document


def lines(form):
    return "".join(
        form.format(tier=tier, text=text, ms=(a, b, b - a), s=(a / 1e3, b / 1e3, (b - a) / 1e3))
        + "\n"
        for tier, a, b, text in EVENTS
    )


@pytest.mark.parametrize(
    "content",
    [
        lines("{tier}\t\t{ms[0]}\t{ms[1]}\t{ms[2]}\t{text}"),
        "#file:///p.mp4\n\n" + lines("{tier}\t\t{ms[0]}.0\t{ms[1]}.0\t{ms[2]}.0\t{text}"),
        lines('"{tier}","Ann",{s[0]},{s[1]},{s[2]},"{text}"'),
        lines(
            "{tier}\t\t00:00:0{s[0]}\t{s[0]}\t00:00:0{s[1]}\t{s[1]}\t00:00:0{s[2]}\t{s[2]}\t{text}"
        ),
        "tier,start,end,annotation\n" + lines("{tier},{s[0]},{s[1]},{text}"),
        "Begin Time - ss.msec\tEnd Time - ss.msec\tDuration - ss.msec\tmouth\tbrows\n"
        "0.1\t0.3\t0.2\tsmile\t\n0.7\t0.8\t0.1\tsmile\t\n0.2\t0.5\t0.3\t\traise\n",
        "Anfangszeit - ms\tEndzeit - ms\tmouth\tbrows\tDatei\n"
        "100\t300\tsmile\t\ta.eaf\n700\t800\tsmile\t\ta.eaf\n200\t500\t\traise\ta.eaf\n",
        lines("{s[0]:.6f}\t{s[1]:.6f}\t{text}"),
        f"{BORIS},Start (s),Stop (s)\n" + lines("o,child,{text},{s[0]},{s[1]}"),
        f"{BORIS},Behavior type,Time\n" + lines("o,,{text},START,{s[0]}\no,,{text},STOP,{s[1]}"),
        "Observation id\to\n\nTime offset (s)\t10.0\n\nTime\tFPS\tSubject\tBehavior\tStatus\n"
        + lines("1{s[0]}\t10\t\t{text}\tSTART\n1{s[1]}\t10\t\t{text}\tSTOP"),
    ],
    ids=range(11),
)
def test_exports_of_elan_audacity_and_boris(read, content):
    assert read("p.txt", content) == {"smile": SMILE, "raise": RAISE}


def test_elan_textgrid_and_htk(read, tmp_path):
    eaf(EVENTS).to_file(tmp_path / "p.eaf")
    eaf(EVENTS).to_textgrid().to_file(tmp_path / "p.TextGrid", codec="utf-8")
    wide = (tmp_path / "p.TextGrid").read_text().encode("utf-16")
    htk = lines("{ms[0]}0000 {ms[1]}0000 {text}")
    for labels in (read("p.eaf"), read("p.TextGrid"), read("w.TextGrid", wide), read("p.lab", htk)):
        assert labels == {"smile": SMILE, "raise": RAISE}
    assert read("p.eaf", tiers="brow*") == {"raise": RAISE}
    assert set(read("s.lab", "0.1 0.2 big smile\n0.2 0.3 big eyes\n")) == {"big smile", "big eyes"}
    with pytest.raises(DataError, match=r"s\.lab: whole numbers count 100 ns"):
        read("s.lab", "0 1 rest\n1 2 smile\n")
    with pytest.raises(DataError, match="no tier or coder 'brown'; did you mean 'brows'"):
        read("p.eaf", tiers="brown")
    with pytest.raises(DataError, match=r"m\.csv.* no tier or coder 'muoth'; did you mean 'mouth'"):
        read("p.eaf", tiers="brows;muoth")
    with pytest.raises(DataError, match=r"x\.eaf is damaged"):
        read("x.eaf", "<ANNOTATION_DOCUMENT")


def test_a_chosen_tier_need_be_in_only_one_recording(read, tmp_path):
    read("a.tsv", "tier\tstart\tend\tlabel\nbrows\t0.1\t0.3\traise\n")
    write(tmp_path, "b.tsv", "tier\tstart\tend\tlabel\nmouth\t0.1\t0.3\tsmile\n")
    write(tmp_path, "b.csv", (tmp_path / "a.csv").read_text())
    rows = "path,frame_labels,tiers\na.csv,a.tsv,brows;mouth\nb.csv,b.tsv,brows;mouth\n"
    assert set(read_corpus(write(tmp_path, "m.csv", rows)).frame_label_names) == {"raise", "smile"}
    with pytest.raises(DataError, match="no tier or coder 'mouth'"):
        read_labels(tmp_path / "a.tsv", tiers="brows,mouth")


def test_tiers_are_kept_apart(read, tmp_path):
    events = [("AU12", 100, 300, "B"), ("AU12", 700, 800, "C"), ("AU4", 200, 500, "B")]
    events += [("Ann", 0, 100, "nod"), ("Bo", 100, 200, "nod"), ("pain", 0, 200, "3")]
    document = eaf([*events, ("blink", 900, 950, "")])
    document.add_linguistic_type("note", "Symbolic_Association", False)
    document.add_tier("size", "note", "Bo")
    document.add_ref_annotation("size", "Bo", 150, "small")
    document.to_file(tmp_path / "p.eaf")
    assert read("p.eaf") == {
        "AU12": "0220000300",
        "AU4": "0022200000",
        "ann: nod": "1000000000",
        "bo: nod": "0100000000",
        "small": "0100000000",
        "pain": "3300000000",
        "blink": "0000000001",
    }
    assert read("p.eaf", tiers="Bo") == {"nod": "0100000000"}


@pytest.mark.parametrize(
    ("tier", "texts", "labels"),
    [
        ("AU12", ["R12b", "3"], {"AU12": "23"}),
        ("AU4", ["4", "AU4 E"], {"AU4": "45"}),
        ("AU12", ["C", "AU12"], {"AU12": "11"}),
        ("AU12", ["onset", "apex"], {"AU12": "11", "onset": "10", "apex": "01"}),
        ("AU4 brow", ["A", "D"], {"au4 brow": "14"}),
        ("FACS", ["6+12b", "12"], {"AU6": "10", "AU12": "11"}),
        ("face", ["AU1+AU2", "audible"], {"AU1": "10", "AU2": "10", "audible": "01"}),
        ("smile", ["x", "no"], {"smile": "10"}),
    ],
)
def test_what_coders_write_on_a_tier(read, tier, texts, labels):
    rows = f"tier,start,end,label\n{tier},0,0.1,{texts[0]}\n{tier},0.1,0.2,{texts[1]}\n"
    assert read("p.csv", rows) == {name: marks + "0" * 8 for name, marks in labels.items()}


def test_a_coders_tier_beside_a_corrected_one_of_ours(read, tmp_path):
    document = eaf([("smile", 0, 100, "smile"), ("smile (facepgm)", 100, 200, "smile")])
    document.to_file(tmp_path / "p.eaf")
    own, ours = "1000000000", "0100000000"
    assert read("p.eaf") == {"smile": own, "smile (facepgm)": ours}
    assert read("p.eaf", tiers="smile") == {"smile": own}
    assert read("p.eaf", tiers="smile (facepgm)") == {"smile": ours}
    document.remove_all_annotations_from_tier("smile")
    document.to_file(tmp_path / "none.eaf")
    with pytest.raises(DataError, match=r"'smile' is empty and .* either could be the label"):
        read("none.eaf")
    manifest = "path,frame_labels,tiers\na.csv,p.eaf,smile\nb.csv,none.eaf,smile\n"
    write(tmp_path, "b.csv", (tmp_path / "a.csv").read_text())
    clips = read_corpus(write(tmp_path, "m.csv", manifest))
    assert shown(clips[1].frame_labels) == {"smile": "0" * 10}


@pytest.mark.parametrize(("rating", "first"), [(1, "."), (3, "-5")])
def test_affwild2s_mark_is_known_by_the_scale(read, rating, first):
    rows = "arousal,valence,notes\n-5,-5,\n" + f"0,{rating},\n" * 9
    assert read("p.csv", rows)["valence"] == first + str(rating) * 9


def test_an_index_is_no_label_and_a_sentinel_is_no_value(read):
    rows = "".join(f"{i},{mark}\n" for i, mark in enumerate([-9999, *SMILE[1:]]))
    assert read("p.csv", "index,smile\n" + rows) == {"smile": "." + SMILE[1:]}


@pytest.mark.parametrize(
    ("content", "second"),
    [
        (f"{BORIS},Start (s),Stop (s)\none,,smile,0,0.1\ntwo,,smile,0.1,0.2\n", "two"),
        ("coder,start,end,label\nAnn,0,0.1,smile\nBo,0.1,0.2,smile\n", "Bo"),
        ("t\t\t0\t100\t100\tsmile\ta.eaf\nt\t\t100\t200\t100\tsmile\tb.eaf\n", "b.eaf"),
    ],
    ids=["observations", "coders", "files"],
)
def test_several_codings_are_never_merged(read, content, second):
    with pytest.raises(DataError, match=r"has both .* choose one in a manifest's column tiers"):
        read("p.txt", content)
    assert read("p.txt", tiers=second) == {"smile": "0100000000"}


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("time,label\n0.1,blink\n0.5,blink\n0.9,blink\n", {"blink": "0100010001"}),
        (
            "time,label\n0,rest\n0.2,smile\n0.8,rest\n",
            {"rest": "1100000011", "smile": "0011111100"},
        ),
        (
            "Start time\t1/2/2020 10:00:00.000\n\nVideo Time\tDominant Expression\n"
            "00:00:00.000\tUnknown\n00:00:00.200\tHappy\n00:00:00.900\tEND\n",
            {"happy": "..11111111"},
        ),
        ("AU6,AU12\n-1,-1\n" + "0,1\n" * 9, {"AU6": ".000000000", "AU12": ".111111111"}),
        (
            "valence,arousal\n-5,-5\n" + "0,1\n" * 9,
            {"valence": ".000000000", "arousal": ".111111111"},
        ),
        ("0,1,2,3\n3,0,9,1\n4,1,9,9\n5,1,9,0\n", {"AU1": "..011.....", "AU3": "..1.0....."}),
    ],
    ids=["points", "changes", "FaceReader", "Aff-Wild2 AUs", "Aff-Wild2 valence", "BP4D"],
)
@pytest.mark.parametrize("first", [0, 1])
def test_rows_of_other_kinds(read, content, labels, first):
    assert read("p.txt", content, first=first) == labels


def test_affwild2_expressions_and_disfa(read, tmp_path):
    header = "Neutral,Anger,Disgust,Fear,Happiness,Sadness,Surprise,Other\n"
    labels = read("p.txt", header + "\n".join(["0", "0", "-1", "-1", "4", "4", "4", "6", "0", "0"]))
    assert [labels[name] for name in ("neutral", "happiness", "fear")] == [
        "11..000011", "00..111000", "00..000000",
    ]  # fmt: skip
    levels = {"AU1": "0012320000", "AU12": "5000000001"}
    for unit, own in levels.items():
        rows = "".join(f"{frame},{level}\n" for frame, level in enumerate(own, 1))
        write(tmp_path, f"S01_{unit.lower()}.txt", rows)
    assert read("S01_au*.txt", first=0) == read("S01_au1.txt; S01_au12.txt") == levels


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,label\n0.3,nod\n0.5,blink\n0.9,nod\n", "could be moments, or changes"),
        ("a,b\n" + "1\n" * 10, "row 2: 1 cells, but the header in row 1 has 2"),
        ("1,0\n2,1\n3,1\n", "its columns have no names"),
        (f"{BORIS},Status,Time\no,,nod,START,0.1\n", "row 2: 'nod' starts and never stops"),
        (f"{BORIS},Status,Time\no,,nod,STOP,0.1\n", "row 2: 'nod' stops without a start"),
    ],
)
def test_doubtful_labels_are_refused(read, content, message):
    with pytest.raises(DataError, match=message):
        read("p.txt", content)


def test_our_own_answers_are_read_back_frame_for_frame(tmp_path):
    times, found = np.arange(200) / 30, np.random.default_rng(0).integers(0, 2, 200)
    timelines = [
        Timeline("a", name, ("0", "1"), times, np.eye(2)[marks], np.zeros(200, bool))
        for name, marks in (("smile", found), ("nod", 0 * found))
    ]
    write_csv(frame_table(timelines), tmp_path / "frames.csv")
    write_csv(event_table(timelines), tmp_path / "events.csv")
    write_elan(timelines, tmp_path / "a.eaf")
    for name in ("frames.csv", "events.csv", "a.eaf"):
        (coding,) = read_labels(tmp_path / name).values()
        labels = coding.at(times)
        assert_array_equal(labels["smile"], found)
        assert name == "events.csv" or not labels["nod"].any()


def test_labels_by_themselves(tmp_path):
    events = "path,start_frame,end_frame,label\na,1,2,smile\nb,0,0,smile\n"
    codings = read_labels(write(tmp_path, "e.csv", events), rate=10)
    assert (list(codings), codings["a"].times, codings["a"].end) == (["a", "b"], None, 0.3)
    assert shown(codings["a"].at(np.arange(5) / 10)) == {"smile": "01100"}
    (coding,) = read_labels(write(tmp_path, "f.csv", "frame,smile\n1,0\n2,1\n3,1\n"), 10).values()
    assert shown(coding.at(np.arange(5) / 10)) == {"smile": "011.."}
