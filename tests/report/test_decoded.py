"""A plot shows the clip's own numbers, under the states that `decode` gives."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from numpy.testing import assert_array_equal

import facepgm as fp
from facepgm.report.style import PALETTE

MOVES = fp.Table([[0.9, 0.1], [0.1, 0.9]], [0.5, 0.5])


def two_chains(dimension=1):
    net, values = fp.Network(), {"C": fp.Table([0.1, 0.9])}
    net.discrete("C", ["a", "<$b$>"], static=True)
    for state, name in ("SV", "TW"):
        net.gaussian(name, dimension, net.discrete(state, ["low", "high"], fp.previous(state)))
        levels = fp.Gaussian(np.outer([0, 9], np.ones(dimension)), np.ones(dimension))
        values |= {state: MOVES, name: levels}
    return fp.Model(net, values)


def states_shown(axes, frames):
    colours = np.array_split(axes.images[0].get_array()[0], frames)
    return [PALETTE.index(to_hex(each[len(each) // 2])) for each in colours]


def test_each_stream_lies_under_its_own_chain(tmp_path):
    clip = {"V": [0, 0, np.nan, 0, 9, 9], "W": [9, 9, 0, 0, 0, 0]}
    figure = two_chains().plot(clip, tmp_path / "clip.svg", times=range(1900, 1906))
    assert [axes.get_ylabel() for axes in figure.axes] == ["S", "T", "V", "W"]
    wanted = [[0, 0, 0, 0, 1, 1], [1, 1, 0, 0, 0, 0]] * 2
    assert [states_shown(axes, 6) for axes in figure.axes] == wanted
    assert_array_equal(figure.axes[2].lines[0].get_data(), [range(1900, 1906), clip["V"]])
    assert figure.axes[0].get_xlim() == (1899.5, 1905.5)
    assert "C = &lt;$b$&gt;" in (tmp_path / "clip.svg").read_text("utf-8")


def test_wide_data_is_cut_unless_columns_are_chosen():
    model, clip = two_chains(12), {"V": pd.DataFrame(np.zeros((1, 12))).add_prefix("AU")}
    figure = model.plot(clip)
    assert len(figure.axes) == 2 + 8 and "8 of 12" in figure.axes[0].get_title("left")
    assert model.plot(clip, only=["AU11"]).axes[2].get_ylabel() == "AU11"


def test_mistakes_are_named():
    model, clip = two_chains(), {"V": [0, 9]}
    with pytest.raises(fp.DataError, match="one clip"):
        model.plot([clip])
    with pytest.raises(fp.DataError, match="2 rising numbers"):
        model.plot(clip, times=[1, 1])
    with pytest.raises(fp.ModelError, match="did you mean 'V'"):
        model.plot(clip, only="v")
