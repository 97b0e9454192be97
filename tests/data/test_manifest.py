import unicodedata

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from facepgm import DataError
from facepgm.data import read_corpus
from facepgm.data.formats import manifest
from facepgm.face.facs import PAPER_AUS
from tests.data.samples import AS_PEOPLE_SAVE, faces, tracker_table, write

CLEAN = """path,subject,aus,emotion,score
rec/a.csv,007,1+2+5,surprise,1.5
rec/b.csv,7,4+7e+17d,anger,2
rec/José.csv,Zoë,,,
"""


@pytest.fixture
def read(tmp_path):
    for start, name in enumerate(["a", "b", "José"]):
        write(tmp_path, f"rec/{name}.csv", "u\n" + "".join(f"{start + i}\n" for i in range(6)))
    return lambda text: read_corpus(write(tmp_path, "list.csv", text))


def test_a_clean_manifest(read):
    first, second, third = corpus = read(CLEAN)
    assert [clip.name for clip in corpus] == ["rec/a.csv", "rec/b.csv", "rec/José.csv"]
    assert [clip.subject for clip in corpus] == ["007", "7", "Zoë"]
    assert [clip.values[0, 0] for clip in corpus] == [0, 1, 2]
    units = {unit: int(unit in ("AU1", "AU2", "AU5")) for unit in PAPER_AUS}
    assert first.labels == units | {"emotion": "surprise", "score": 1.5}
    assert [unit for unit in PAPER_AUS if second.labels[unit]] == ["AU4", "AU7", "AU17"]
    assert third.labels == {}


WAYS = AS_PEOPLE_SAVE | {
    "backslashes": lambda text: text.replace("rec/", "rec\\"),
    "paths in capitals": lambda text: text.replace("rec/a.csv", "./REC/A.CSV"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "labels in capitals": lambda text: text.replace("anger", "Anger").replace("7e", "7E"),
    "other names": lambda text: text.replace("subject,aus", "Participant,Action Units"),
    "empty rows": lambda text: text.replace("\nrec", "\n,,,,\nrec"),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_manifest_as_people_save_it(read, way):
    assert read(WAYS[way](CLEAN)).digest == read(CLEAN).digest


def test_a_workbook_equals_its_csv(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Pilot study"],
        ["Path", "Subject", "AUs", "Emotion", "Score"],
        ["rec\\a.csv", 7, "1+2+5", "surprise", 1.5],
        ["rec\\b.csv", 7, "4+7e+17d", "anger", 2],
        ["rec\\José.csv", "Zoë"],
    ]:
        book.active.append(row)
    book.active["B3"].number_format = "000"
    book.create_sheet("Notes").append(["Coded in 2024"])
    book.save(tmp_path / "manifest.xlsx")
    assert read_corpus(tmp_path).digest == read(CLEAN).digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path\nrec/a.csv\nrec/x.csv\n", "row 3: there is no file 'rec/x.csv'"),
        ("path,subject\nrec/a.csv,1\n,2\n", "row 3: the path is missing"),
        ("path,subject\nrec/a.csv,1\nrec/b.csv,\n", "row 3: the subject is missing"),
        ("path\nrec/a.csv\nrec/../rec/a.csv\n", "row 3: .* is in row 2 too"),
        ("path,aus\nrec/a.csv,1+smile\n", "row 2: 'SMILE' is not a FACS code"),
        ("path,aus\nrec/a.csv,1.7\n", "row 2: '1.7' is not a FACS code"),
        ("path,aus\nrec/a.csv,1,2\n", "row 2: 3 cells, but the header in row 1 has 2"),
        ("path,aus,AU12\nrec/a.csv,1,1\n", "row 2: the columns aus and AU12 disagree"),
        ("path,AU12\nrec/a.csv,9\n", "row 2: AU12 is 9, and intensities run from 0 to 5"),
        ("path,pain\nrec/a.csv,0\nrec/b.csv,1\nrec/José.csv,l\n", "row 4: 'l' in column 'pain'"),
        ("path,s\nrec/a.csv,.5\nrec/b.csv,1\nrec/José.csv,~2\n", "row 4: '~2' in column 's'"),
        ("path,score\nrec/a.csv,#DIV/0!\n", "row 2: score holds the spreadsheet error"),
        ("path,mood,Mood\nrec/a.csv,a,b\n", "row 1: more than one column is named 'mood'"),
        ("path,rate\nrec/a.csv,0\n", "row 2: the rate '0' is not"),
        ("path,frame_labels\nrec/a.csv,smile\n", "row 2: .* has no column 'smile'"),
        ("path,start,end\nrec/a.csv,0.1,\n", "row 2: column 'end' has no value"),
        ("path,subject\n", "row 1: there are no recordings"),
        ("file,subject\nrec/a.csv,1\nrec/b.csv,2\n", "row 1: .* named path; is that column 'file'"),
    ],
)
def test_a_fault_names_file_row_and_cause(read, tmp_path, text, message):
    with pytest.raises(DataError, match=f"list.csv, {message}"):
        read(text)
    with pytest.raises(DataError, match=f"list.csv, {message}"):
        read_corpus(tmp_path)


def test_label_values(read):
    corpus = read(
        "path,Smile,AU 04,group,code\n"
        "rec/a.csv,yes,C,Control,01\nrec/b.csv,No,0,control,1\nrec/José.csv,n/a,,control,2b\n"
    )
    assert [clip.labels for clip in corpus] == [
        {"smile": 1, "AU4": 1, "group": "control", "code": "01"},
        {"smile": 0, "AU4": 0, "group": "control", "code": "1"},
        {"group": "control", "code": "2b"},
    ]
    assert corpus.subjects == ()


def test_a_subject_in_two_spellings_is_one_person(read):
    assert len(read("path,subject\nrec/a.csv,S1\nrec/b.csv,s1\n").subjects) == 1


def test_the_rate_column(read):
    corpus = read("path;rate\nrec/a.csv;12,5\nrec/b.csv;\n")
    assert [(clip.rate, clip.timed) for clip in corpus] == [(12.5, True), (30, False)]
    assert "No times are given for rec/b.csv" in corpus.notes[0]


def test_rows_cut_one_reading_of_a_recording(read, monkeypatch):
    paths, original = [], manifest.read_recording
    monkeypatch.setattr(
        manifest, "read_recording", lambda path, *more: paths.append(path) or original(path, *more)
    )
    corpus = read("path,rate,start,end\nrec/a.csv,10,0,0.2\nrec/b.csv,10,,\nrec/a.csv,10,0.3,0.6\n")
    assert [clip.values[:, 0].tolist() for clip in corpus] == [[0, 1], [*range(1, 7)], [3, 4, 5]]
    assert_allclose(corpus[2].times, [0.3, 0.4, 0.5])
    assert len(paths) == 2


def test_face_id_chooses_a_track(read, tmp_path):
    write(tmp_path, "two.csv", tracker_table(faces(4), frame=[1, 1, 2, 2], face_id=[0, 1, 0, 1]))
    corpus = read("path,face_id,subject\ntwo.csv,1,Ann\ntwo.csv,0,Bo\n")
    assert_array_equal(corpus["two.csv, face 1"].landmarks, faces(4)[1::2])
    with pytest.raises(DataError, match=r"row 2: .*choose one by its face_id"):
        read("path\ntwo.csv\n")


def test_columns_are_matched_by_name(read, tmp_path):
    write(tmp_path, "p.csv", "u,v\n1,2\n")
    write(tmp_path, "q.csv", "V,U\n4,3\n")
    assert_array_equal(read("path\np.csv\nq.csv\n")[1].values, [[3, 4]])
    with pytest.raises(DataError, match=r"only one of p.csv and rec/a.csv has a column 'v'"):
        read("path\np.csv\nrec/a.csv\n")


def test_a_recording_without_a_face_is_reported(read, tmp_path):
    write(tmp_path, "p.csv", tracker_table(faces(2)))
    write(tmp_path, "q.csv", tracker_table(np.zeros((2, 68, 2))))
    corpus = read("path\np.csv\nq.csv\n")
    assert len(corpus) == 1
    assert [(o.item, o.reason) for o in corpus.left_out] == [("q.csv", "every frame is lost")]


def test_full_width_digits_in_a_label_are_numbers(read):
    corpus = read("path,score\nrec/a.csv,\uff11\uff0e\uff15\nrec/b.csv,2\n")
    assert [clip.labels["score"] for clip in corpus] == [1.5, 2]
