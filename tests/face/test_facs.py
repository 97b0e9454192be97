import numpy as np
import pytest
from numpy.testing import assert_array_equal

from facepgm import DataError
from facepgm.face.deformation import ACTION_UNITS, DISPLACEMENTS
from facepgm.face.facs import PAPER_AUS, parse_codes, pspi, regions_of
from facepgm.face.schemes import IBUG_68, REGIONS


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("1+2+5", [1, 2, 5]),
        ("4+7e+17d", [4, 7, 17]),
        ("R12", [12]),
        ("AU12", [12]),
        ("au 01, AU_04; L14B + AD29", [1, 4, 14, 29]),
        ("0", []),
        ("Neutral", []),
    ],
)
def test_codes_as_coders_write_them(text, numbers):
    assert parse_codes(text) == {f"AU{number}" for number in numbers}


@pytest.mark.parametrize("text", ["1.7", "125", "12f", "1-2", "+", "2024-01-02"])
def test_other_text_is_no_code(text):
    with pytest.raises(DataError, match="is not a FACS code"):
        parse_codes(text)


def test_pspi():
    frames = {"AU4": [0, 2, 5], "AU6": [0, 3, 5], "AU7": [0, 1, 5], "AU10": [0, 4, 5]}
    assert_array_equal(pspi(frames | {"AU43": [0, 0, 5], "AU12": [5, 5, 5]}), [0, 9, 16])


@pytest.mark.parametrize("unit", PAPER_AUS)
def test_a_unit_is_read_where_the_face_moves_most(unit):
    moves = np.linalg.norm(DISPLACEMENTS[ACTION_UNITS.index(unit)], axis=1)
    assert max(REGIONS, key=lambda name: moves[IBUG_68.regions[name]].mean()) in regions_of(unit)
    assert set() < set(regions_of(unit, main=True)) < set(regions_of(unit)) < set(REGIONS)
