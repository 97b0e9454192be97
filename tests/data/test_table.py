import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from facepgm import DataError
from facepgm.data import limits, read_clip
from facepgm.data.tables import sheets, table
from facepgm.data.tables.table import Table
from tests.data.samples import AS_PEOPLE_SAVE, write

NAN = np.nan
CLEAN = "frame,speed,angle\n1,1.5,-1200.25\n2,0.125,3\n3,,1e-3\n"
VALUES = [[1.5, -1200.25], [0.125, 3], [NAN, 0.001]]


@pytest.fixture(params=["by row", "in bulk"])
def read(request, tmp_path, monkeypatch):
    """Small files take the path of large ones too."""
    if request.param == "in bulk":
        monkeypatch.setattr(table, "WORTHWHILE_BYTES", 0)
    return lambda text, name="t.csv": read_clip(write(tmp_path, name, text))


@pytest.mark.parametrize("way", AS_PEOPLE_SAVE)
@pytest.mark.parametrize("header", ["frame,speed,angle", "step,speed,angle"])
def test_a_table_as_people_save_it(read, way, header):
    clip = read(AS_PEOPLE_SAVE[way](CLEAN.replace("frame,speed,angle", header)))
    assert_array_equal(clip.values[:, -2:], VALUES)
    assert [name.lower() for name in clip.columns[-2:]] == ["speed", "angle"]


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2\n3,4.25\n",
        "1,5;2\n3;4,25\n",
        "1.5  2\n3 4.25\n",
        "# a b\n1.5 2\n3 4.25\n",
        ",a,b\n0,1.5,2\n1,3,4.25\n",
        "a,who,b\n1.5,Ann,2\n3,Ann,4.25\n",
    ],
)
def test_no_row_of_numbers_is_taken_for_a_header(read, text):
    assert_array_equal(read(text).values, [[1.5, 2], [3, 4.25]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("frame,a\n", "row 1: there are no frames"),
        (",frame,a", "row 1: there are no frames"),
        ("a,b\n1,2\n3,x\n", "row 3: 'x' in column 'b' is not a number"),
        ("a,b\n1,2\n\n3,inf\n", "row 4: .* column 'b' is infinite"),
        ("a,b\n1,2\n3\n4,5\n", "row 3: 1 cells, but the header in row 1 has 2"),
        ("a,b\n1,2\n3,5,4,5\n6,7\n", "row 3: 4 cells"),
        ("a,b\n1,2\n,\n3,4\n", "row 3: this empty row may or may not be a lost frame"),
        ('a\n1.5\n""\n3.5\n', "row 3: this empty row may or may not be a lost frame"),
        ("a,b\n,\n3,4\n", "row 2: this empty row may or may not be a lost frame"),
        ("a;b\n1.234;2\n5;6\n", "row 2: the point in '1.234' could mark decimals or thousands"),
        ('a,b\n"1,234",2\n5,6\n', "row 2: the comma in '1,234' could mark"),
        ("a;b\n1,5;2\n1.25;6\n", "row 3: .* different decimal marks"),
        ("a;b\n1;2\n1.200,5;6\n", "row 3: .* leave out thousands separators"),
        ('a,b\n1,2\n"3,4\n', "row 3: a quote is misplaced"),
        ("speed\n1,5\n2,5\n", "row 2: 2 cells, but the header in row 1 has 1"),
        ("a,a\n1,2\n", "row 1: more than one column is named 'a'"),
        ("a,é\n1,2\n".encode("cp1252"), "row 1: the encoding is not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16-le"), "row 1: the encoding is not UTF-8"),
    ],
)
def test_a_fault_names_file_row_and_cause(read, text, message):
    with pytest.raises(DataError, match=f"t.csv.*{message}"):
        read(text)


@pytest.mark.parametrize(
    "way", ["decimal commas", "tabs", "CRLF", "byte-order mark", "UTF-16", "empty lines"]
)
def test_regular_tables_are_read_in_bulk(tmp_path, monkeypatch, way):
    values = np.random.default_rng(0).normal(0, 100, (200, 2))
    rows = "".join(f"{i}, {a}, {b}, {'ab'[i % 2]}\n" for i, (a, b) in enumerate(values))
    path = write(tmp_path, "t.csv", AS_PEOPLE_SAVE[way]("Title\nframe,u,v,label\n" + rows))
    monkeypatch.setattr(table, "WORTHWHILE_BYTES", 0)
    monkeypatch.delattr(Table, "_read_by_row")
    clip = read_clip(path)
    assert_allclose(clip.values, values, rtol=1e-13)
    assert_array_equal(clip.frame_labels["b"], np.arange(200) % 2)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    rows = [["Trial 3"], [], ["u", "v"], [1.5, 2], [3, "4.25"]]
    path = workbook(tmp_path / "t.xlsx", notes=[["Exported on Monday"]], data=rows)
    assert_array_equal(read_clip(path).values, [[1.5, 2], [3, 4.25]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a": [["u"], [1]], "b": [["u"], [2]]}, "'a' and 'b' could each be the table"),
        ({"a": [["u"], [1], ["=A2*2"]]}, "row 3: the formula in A3 has no saved value"),
        ({"a": [["u", "v"], [1, 2], [], [3, 4]]}, "row 3: this empty row may or may not be a lost"),
        ({"a": []}, "is empty"),
    ],
)
def test_a_doubtful_workbook(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        read_clip(workbook(tmp_path / "t.xlsx", **content))


def test_a_damaged_workbook(read):
    with pytest.raises(DataError, match="damaged or is no xlsx"):
        read(CLEAN, "t.xlsx")


def test_limits_on_tables(read, tmp_path, monkeypatch):
    with pytest.raises(DataError, match="3,000,000,000 frames is past the limit of 2,000,000"):
        read("frame,a\n1,1\n2,1\n3000000000,1\n")
    with pytest.raises(DataError, match="10,001 columns is past the limit"):
        read(",".join(["1"] * 10_001))
    with pytest.raises(DataError, match="row 1: past the limit of 1,000,000 characters"):
        read("1" * 1_000_001)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(5 * 2**30)
    with pytest.raises(DataError, match=r"5\.0 GiB is past the limit of 4 GiB"):
        read_clip(tmp_path / "huge.csv")
    monkeypatch.setattr(limits, "MAX_FRAMES", 2)
    with pytest.raises(DataError, match=" frames is past the limit of 2 "):
        read("a\n" + "1\n" * 100)
    monkeypatch.setattr(sheets, "MAX_WORKBOOK_BYTES", 100)
    with pytest.raises(DataError, match="unpacks to more than the limit"):
        read_clip(workbook(tmp_path / "t.xlsx", a=[[1]]))
