from typing import Literal

import pytest

from facepgm import ModelError
from facepgm.cli.options import model_options
from facepgm.recognition.catalogue import options_of
from facepgm.recognition.conditions import Conditions
from facepgm.recognition.contract import checked_option, whole_numbers


def builder(
    target,
    descriptor: Literal["L", "L+D"] = "L",
    window: int | None = 5,
    rate=0.5,
    whiten: bool = False,
    seed: int = 0,
):
    raise AssertionError("options are settled without building")


def test_words_of_a_command_become_typed_options():
    words = ["--descriptor", "l+d", "--window=none", "--whiten", "--rate", "-1e-2"]
    assert options_of(builder, model_options(words), seed=7) == {
        "descriptor": "L+D",
        "window": None,
        "rate": -0.01,
        "whiten": True,
        "seed": 7,
    }


def test_a_condition_that_a_model_lacks_is_refused_and_not_ignored():
    assert options_of(builder, Conditions(), seed=0)["window"] == 5
    with pytest.raises(ModelError, match="no option 'states'"):
        options_of(builder, Conditions(states=5), seed=0)


@pytest.mark.parametrize("wrong", [{"states": 0}, {"samples": 1}, {"init": "flatt"}, {"seed": -1}])
def test_conditions_name_what_is_wrong(wrong):
    with pytest.raises(ModelError, match=next(iter(wrong))):
        Conditions(**wrong)


def test_whole_numbers_reads_ranges():
    assert whole_numbers("8, 1-3,2") == whole_numbers([3, 1, 8, 2]) == (1, 2, 3, 8)


@pytest.mark.parametrize("wrong", ["0-2", "", "5-3", "1,5-3", "1.5", [2.5]])
def test_whole_numbers_refuses_anything_else(wrong):
    with pytest.raises(ModelError):
        whole_numbers(wrong)


@pytest.mark.parametrize(("given", "settled"), [("None", "none"), ("clip", "clip"), (None, None)])
def test_the_word_none_stays_a_word_where_it_is_a_choice(given, settled):
    assert checked_option("centring", given, Literal["clip", "none"] | None) == settled
