"""Checks that every builder passes."""

import numpy as np
import pytest

import facepgm as fp
from tests.oracle import enumerate_clip, is_discrete


def assert_equals_enumeration(model, clip):
    frames = len(next(iter(clip.values())))
    truth, smoothed = enumerate_clip(model, clip, frames), model.smooth(clip)
    assert model.log_likelihood(clip) == pytest.approx(truth.log_likelihood)
    for variable in filter(is_discrete, model.network.variables):
        last = np.atleast_2d(smoothed[variable.name])[-1]
        assert last == pytest.approx(truth.marginal(variable, frames - 1), abs=1e-9)


def observed(model, names, frames, count):
    return [{name: clip[name] for name in names} for clip in model.sample(frames, count=count)]


def retrained(network, clips, **options):
    return fp.train(network, clips, iterations=40, tolerance=1e-5, **options).model
