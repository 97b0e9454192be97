"""Topologies, and declarations and values that are refused by name."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import facepgm as fp
from tests.models import left_to_right_pair

PAST = fp.previous("X")


@pytest.mark.parametrize(
    ("topology", "moves", "starts"),
    [
        (fp.left_to_right(), [[1, 1, 0], [0, 1, 1], [0, 0, 1]], [1, 0, 0]),
        (fp.left_to_right(skip=1), [[1, 1, 1], [0, 1, 1], [0, 0, 1]], [1, 0, 0]),
        (fp.cyclic(), [[1, 1, 0], [0, 1, 1], [1, 0, 1]], [1, 1, 1]),
        (fp.ergodic(), np.ones((3, 3)), [1, 1, 1]),
        (fp.allowed(1 - np.eye(3), [0, 1, 1]), 1 - np.eye(3), [0, 1, 1]),
    ],
)
def test_training_keeps_to_the_topology(topology, moves, starts):
    net = fp.Network()
    net.gaussian("V", 1, given=[net.discrete("X", 3, [PAST], topology=topology, pseudo_count=1)])
    learned = fp.train(net, [{"V": np.sin(np.arange(30))}], init="random").model["X"]
    assert_array_equal(learned.probabilities > 0, moves)
    assert_array_equal(learned.start > 0, starts)


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda net: net.discrete("X", 0), "states"),
        (lambda net: net.discrete("X", "abc"), "states"),
        (lambda net: net.discrete("X", ["a", "a"]), "distinct"),
        (lambda net: net.discrete("X", 10**9), "states"),
        (lambda net: net.discrete("X", 2, ["X"]), "cycle"),
        (lambda net: net.discrete("X", 2, ["S", "S"]), "twice"),
        (lambda net: net.discrete("X", 2, ["V"]), "continuous 'V'"),
        (lambda net: net.discrete("X", 2, ["S"], static=True), "per-frame 'S'"),
        (lambda net: net.discrete("X", 2, [PAST], static=True), "no previous frame"),
        (lambda net: net.discrete("X", 2, [fp.previous("s")]), "did you mean 'S'"),
        (lambda net: net.discrete("X", 2, topology=fp.cyclic()), "needs previous"),
        (lambda net: net.discrete("X", 2, [PAST], topology="left-to-right"), "topology must"),
        (lambda net: net.discrete("X", 2, tied=["S"]), "not a parent"),
        (lambda net: net.discrete("X", 2, pseudo_count=-1), "pseudo_count"),
        (lambda net: net.discrete("X", 3, [PAST], same_as="S"), "same shape"),
        (lambda net: net.discrete("X", 2, [fp.Network().discrete("S", 2)]), "another network"),
        (lambda net: net.discrete("X", 10_000, [PAST]), "limit"),
        (lambda net: net.discrete("X", 2, frozen="start"), "whole"),
        (lambda net: net.discrete("X", {"a", "b"}), "no order"),
        (lambda net: net.discrete("X", 2, [PAST], topology=fp.cyclic(), same_as="S"), "topology"),
        (lambda net: net.gaussian("X", 1, ["S"], covariance="full", same_as="V"), "covariance"),
        (lambda net: net.gaussian("X", 30_000, covariance="full"), "limit"),
        (lambda net: net.gaussian("X", 1, initial=np.zeros(1)), "must be a Gaussian"),
        (lambda net: net.gaussian("X", 1.5), "dimension"),
        (lambda net: net.gaussian("X", 1, covariance="diag"), "did you mean 'diagonal'"),
        (lambda net: net.gaussian("X", 1, [fp.previous("S")]), "own past"),
        (lambda net: net.gaussian("X", 1, order=2), "needs previous"),
        (lambda net: net.gaussian("X", 1, shrinkage=1), "shrinkage"),
        (lambda net: net.custom("X", 1, object()), "log_density"),
    ],
)
def test_bad_declarations(declare, message):
    net = left_to_right_pair(0, 1).network
    with pytest.raises(fp.ModelError, match=f"'X'.*{message}"):
        declare(net)
        net.check()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"S": fp.Table(np.eye(2))}, "'S'.*needs a start"),
        ({"S": fp.Table(np.eye(3), start=[1, 0, 0])}, r"'S'.*shape \(3, 3\)"),
        ({"S": fp.Table([[0.5, 0.5]] * 2, start=[1, 0])}, "'S'.*topology forbids"),
        ({"S": np.eye(2)}, "'S'.*needs a Table"),
        ({"V": fp.Gaussian([0], [1])}, r"'V'.*shape \(1,\)"),
        ({"V": None}, "'V'.*no parameters"),
        ({"v": None}, "did you mean 'V'"),
    ],
)
def test_bad_values(values, message):
    model = left_to_right_pair(0, 1)
    with pytest.raises(fp.ModelError, match=message):
        fp.Model(model.network, model.parameters | values)


def test_a_shared_table_takes_no_other_mask():
    net = fp.Network()
    net.discrete("A", 2, fp.previous("A"), topology=fp.allowed([[1, 1], [0, 1]]))
    net.discrete("B", 2, fp.previous("B"), topology=fp.allowed([[1, 1], [0, 1]]), same_as="A")
    with pytest.raises(fp.ModelError, match="'X': it takes its topology from 'A'"):
        net.discrete("X", 2, PAST, topology=fp.allowed([[1, 0], [1, 1]]), same_as="A")


def test_a_number_is_no_index_among_states_that_are_numbers():
    numbers, words = fp.Network().discrete("X", [1, 2, 3]), fp.Network().discrete("X", ["a", "b"])
    assert [numbers.index(1), numbers.index("3"), words.index("b"), words.index(1)] == [0, 2, 1, 1]
    with pytest.raises(fp.ModelError, match="'X' has no state 0"):
        numbers.index(0)


def test_shared_parameters_cannot_differ():
    net = fp.Network()
    net.gaussian("B", 1, same_as=net.gaussian("A", 1))
    with pytest.raises(fp.ModelError, match=r"'B'.*shares"):
        fp.Model(net, {"A": fp.Gaussian([0], [1]), "B": fp.Gaussian([9], [1])})
