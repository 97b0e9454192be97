import numpy as np
import pytest
from numpy.testing import assert_array_equal

from facepgm import DataError
from facepgm.data import read_corpus
from tests.data.samples import AS_PEOPLE_SAVE, write

NAN = np.nan
SIX_FRAMES = "frame,time,u\n" + "".join(f"{i + 1},{i / 10},{i}\n" for i in range(6))


@pytest.fixture
def read(tmp_path):
    def read(labels, recording=SIX_FRAMES):
        write(tmp_path, "a.csv", recording)
        write(tmp_path, "labels.csv", labels)
        return read_corpus(write(tmp_path, "m.csv", "path,frame_labels\na.csv,labels.csv\n"))[0]

    return read


@pytest.mark.parametrize("rate", [None, 10])
def test_events_keep_the_videos_time_when_the_first_frames_have_no_row(tmp_path, rate):
    write(tmp_path, "a.csv", "frame,u\n" + "".join(f"{i},7\n" for i in range(5, 70)))
    write(tmp_path, "events.csv", "start,end,label\n1,2,smile\n")
    (clip,) = read_corpus(write(tmp_path, "m.csv", "path,events\na.csv,events.csv\n"), rate=rate)
    marked = 5 + np.flatnonzero(clip.frame_labels["smile"])
    assert_array_equal(marked, range(rate or 30, 2 * (rate or 30)))


def test_case_27_labels_are_joined_by_frame_number(read):
    for labels in ("frame,smile\n5,1\n4,0\n3,1\n2,1\n1,0\n", "smile\n0\n1\n1\n0\n1\n"):
        clip = read(labels, "frame,u\n1,10\n2,20\n5,50\n")
        assert_array_equal(clip.values[:, 0], [10, 20, NAN, NAN, 50])
        assert_array_equal(clip.frame_labels["smile"], [0, 1, 1, 0, 1])


@pytest.mark.parametrize(
    "labels",
    [
        "start,end,label\n0.1,0.3,smile\n0.5,0.6,Smile\n",
        "Onset,Offset,Behaviour,Notes\n0:00.1,00:00:00.300,smile,weak\n0:00.5,0:01,smile,\n",
        "start_ms,end_ms,label\n100,300,smile\n510,520,smile\n",
        "Start Frame,End Frame,label\n2,3,smile\n6,6,smile\n",
        "onset\tduration\ttrial_type\n0.1\t0.2\tsmile\n0.5\t0.1\tsmile\n",
        "start_frame,duration_frames,label\n2,2,smile\n6,1,smile\n",
        "Begin Time - ss.msec,End Time - ss.msec,Duration - ss.msec,face\n"
        ".1,.3,.2,smile\n.5,.6,.1,smile\n",
        "start,end,smile\n0.1,0.3,1\n0.3,0.5,0\n0.5,0.6,1\n",
        "video,participant,start,end,tier\na.mp4,P,0.1,0.3,smile\na.mp4,p,0.5,0.6,smile\n",
        "t,smile\n0:00.0,0\n0:00.1,1\n0:00.2,1\n0:00.3,0\n0:00.4,0\n0:00.5,1\n",
        "frame,smile\n1,no\n2,yes\n3,yes\n4,no\n5,no\n6,yes\n",
        "time,smile\n0.01,0\n0.11,1\n0.21,1\n0.31,0\n0.41,0\n0.51,1\n",
        "label\nrest\nsmile\nsmile\nrest\nrest\nsmile\n",
    ],
)
def test_ways_to_say_the_same(read, labels):
    assert_array_equal(read(labels).frame_labels["smile"], [0, 1, 1, 0, 0, 1])


@pytest.mark.parametrize("way", AS_PEOPLE_SAVE)
def test_events_as_people_save_them(read, way):
    labels = read(AS_PEOPLE_SAVE[way]("start,end,aus\n0.1,0.3,6+12c\n0.2,0.45,R12\n")).frame_labels
    assert {name: marks.tolist() for name, marks in labels.items()} == {
        "AU6": [0, 1, 1, 0, 0, 0],
        "AU12": [0, 1, 1, 1, 1, 0],
    }


def test_events_with_numbers_are_one_graded_label(read):
    labels = read("start,end,pain\n0.1,0.3,2\n0.4,0.5,4\n").frame_labels
    assert {name: marks.tolist() for name, marks in labels.items()} == {"pain": [0, 2, 2, 0, 4, 0]}


@pytest.mark.parametrize(
    "labels", ["start,end,AU\n0.1,0.3,12\n", "Action Units\n0\n12\n12\n0\n0\n0\n"]
)
def test_a_column_of_codes_has_the_names_that_it_has_in_a_manifest(read, labels):
    assert_array_equal(read(labels).frame_labels["AU12"], [0, 1, 1, 0, 0, 0])


def test_frames_without_a_row_are_unlabelled(read):
    assert_array_equal(read("frame,p\n2,3\n3,0\n").frame_labels["p"], [NAN, 3, 0, NAN, NAN, NAN])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (
            "frame,s\n" + "".join(f"{i},1\n" for i in range(6)),
            "0 to 5, but a.csv numbers them 1 to",
        ),
        ("s\n0\n1\n", "2 labels for the 6 frames"),
        ("frame,s\n1,0\n1,1\n", "row 3: frame 1 is in row 2 too"),
        ("time,s\n0,0\n100,1\n200,1\n", "are they in seconds"),
        ("start,end,label\n100,300,s\n", "row 2: 100 to 300 s does not fit a.csv"),
        ("start,end,label\n0,300,s\n", "row 2: 0 to 300 s does not fit a.csv"),
        ("start,end,label\n0.3,0.1,s\n", "row 2: it needs a start"),
        ("start,end,label\n0.1,,s\n", "row 2: column 'end' has no value"),
        ("start,end,label\n0.1,0.3,\n", "row 2: the event has no label"),
        ("start,end,what,who\n0.1,0.3,s,Ann\n", "row 1: call the column that names the events"),
        ("file,start,end\na.csv,0,0.1\nb.csv,0,0.2\n", "row 3: column 'file' has both"),
        ("path,subject,start,end\na.csv,P,0,0.1\na.csv,Q,0,0.2\n", "row 3: column 'subject' has"),
        ("path,start,end\nm.csv,0,0.1\n", "row 2: neither m.csv nor any path below it"),
        ("path,start,end\nb.csv,0,0.1\n", "row 2: there is no file 'b.csv'"),
    ],
)
def test_labels_that_do_not_fit(read, labels, message):
    with pytest.raises(DataError, match=f"labels.csv.*{message}"):
        read(labels)


def test_events_before_a_recording_on_clock_time(read):
    with pytest.raises(DataError, match="does not fit"):
        read("start,end\n0,0.1\n", "time,u\n5000.0,1\n5000.1,2\n")


def test_one_file_of_events_for_all_recordings(tmp_path):
    for name in "abcd":
        write(tmp_path, f"{name}.csv", SIX_FRAMES)
    write(tmp_path, "e.csv", "path,start,end,label\na.csv,0,0.2,nod\nB.CSV,0.4,0.6,smile\n")
    rows = "path,frame_labels\na.csv,e.csv\nb.csv,e.csv\nc.csv,e.csv\nd.csv,\n"
    corpus = read_corpus(write(tmp_path, "manifest.csv", rows))
    assert [{name: sum(marks) for name, marks in c.frame_labels.items()} for c in corpus] == [
        {"nod": 2, "smile": 0},
        {"nod": 0, "smile": 2},
        {"nod": 0, "smile": 0},
        {},
    ]


def test_a_label_column_is_a_feature_of_no_recording(tmp_path):
    for name in "ab":
        write(tmp_path, f"{name}.csv", "u,Pain\n1,0\n2,3\n")
    corpus = read_corpus(write(tmp_path, "m.csv", "path,frame_labels\na.csv,pain\nb.csv,\n"))
    assert [clip.columns for clip in corpus] == [("u",), ("u",)]
    assert_array_equal(corpus[0].frame_labels["pain"], [0, 3])
