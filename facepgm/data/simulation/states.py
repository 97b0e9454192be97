"""Simulated studies in which the facial states are known."""

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.clip import DEFAULT_RATE, Clip, frame_times
from facepgm.data.corpus import Corpus
from facepgm.errors import check_count, check_positive

COLUMNS = tuple(
    f"AU{n:02}_r" for n in (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)
)
_EXPRESSIONS = (
    (), (6, 12, 25), (4, 7, 23), (1, 2, 5, 26), (1, 4, 15, 17), (9, 10, 25), (14, 17), (5, 20, 25),
    (7, 45), (2, 12, 14),
)  # fmt: skip
_ZEROS, _OFFSETS, _NOISE, _MEMORY = 0.4, 0.4, 0.4, 0.5


def simulate_states(
    states: int = 4, subjects: int = 24, seconds: float = 60, longer: float = 2, seed: int = 0
) -> Corpus:
    """A recording a subject of OpenFace's 17 intensities, of which 40% are exactly 0.

    The frame label "state" is the truth: 0 is rest, and the others are expressions. A visit lasts
    about a second. Each subject adds a resting level of their own.

    states: from 1, which leaves only noise, to 10.
    subjects: their label "group" is "a" and "b" in turn.
    seconds: the length of a recording.
    longer: how many times as long group b stays in state 1.
    seed: fixes everything.
    """
    check_count("states", states, most=len(_EXPRESSIONS))
    check_count("subjects", subjects)
    check_positive("seconds", seconds)
    check_positive("longer", longer)
    rng, frames = np.random.default_rng(seed), max(round(seconds * DEFAULT_RATE), 1)
    means = np.zeros((states, len(COLUMNS)))
    for row, choice in zip(means[1:], 1 + rng.permutation(len(_EXPRESSIONS) - 1), strict=False):
        active = [COLUMNS.index(f"AU{n:02}_r") for n in _EXPRESSIONS[choice]]
        row[active] = rng.uniform(1, 2.5, len(active))
    usual = rng.uniform(0.6, 1.4, states) * DEFAULT_RATE
    paths, levels = [], []
    for subject in range(subjects):
        stays = usual * rng.lognormal(0, 0.15, states)
        stays[1:2] *= longer if subject % 2 else 1
        paths.append(_path(stays, frames, rng))
        levels.append(
            means[paths[-1]] + rng.normal(0, _OFFSETS, len(COLUMNS)) + _noise(frames, rng)
        )
    floor = np.quantile([each[::7] for each in levels], _ZEROS)
    clips = [
        Clip(
            f"s{number:02}",
            frame_times(frames),
            f"s{number:02}",
            values=(level - floor).clip(0, 5).round(2),
            columns=COLUMNS,
            labels={"group": "ba"[number % 2]},
            frame_labels={"state": path.astype(float)},
        )
        for number, (path, level) in enumerate(zip(paths, levels, strict=True), 1)
    ]
    return Corpus(clips, "simulated states", simulated=True)


def _path(stays: Floats, frames: int, rng: np.random.Generator) -> Ints:
    """Visits of geometric length, each followed by any other state."""
    visits = rng.integers(1, max(len(stays), 2), frames).cumsum() + rng.integers(len(stays))
    visits %= len(stays)
    return np.repeat(visits, rng.geometric(1 / np.maximum(stays[visits], 1)))[:frames]


def _noise(frames: int, rng: np.random.Generator) -> Floats:
    from scipy.signal import lfilter

    fresh = rng.normal(0, _NOISE, (frames, len(COLUMNS)))
    return np.asarray(lfilter([np.sqrt(1 - _MEMORY**2)], [1, -_MEMORY], fresh, axis=0))
