"""Simulated people who talk, turn their heads and combine action units freely.

Each is seen in perspective by a tracker with faults of its own, so that what is learned from them
holds for trackers that it never met.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from facepgm.arrays import Floats
from facepgm.data.clip import DEFAULT_RATE, Clip, frame_times
from facepgm.data.corpus import Corpus
from facepgm.data.simulation.faces import CODED_UNITS, drift, rise, units_shown
from facepgm.errors import check_count, check_positive
from facepgm.face.deformation import (
    ACTION_UNITS,
    LIP_ROUNDING,
    SOLID_DISPLACEMENTS,
    deform,
    random_face,
    smooth_field,
)
from facepgm.face.facs import BLINK, EMOTIONS
from facepgm.face.pose import DEPTH, rotations
from facepgm.face.schemes import IBUG_68

_COLUMN = {unit: column for column, unit in enumerate(ACTION_UNITS)}
_SHUT, _PARTED, _DROPPED, _STRETCHED = (_COLUMN[f"AU{n}"] for n in (43, 25, 26, 27))
_VISIBLE = 0.25
"""The activation from which a unit is labelled as shown."""

_PROTOTYPES = 0.7
"""The share of expressions that follow an emotion's prototype; the others mix units at random."""

_WEAKEST, _STRONGEST = 0.35, 1.3
# Degrees of yaw, pitch and roll: the spread of people's postures, and of their heads around them.
_POSTURE, _SWAY = np.array([14.0, 6.0, 4.0]), np.array([9.0, 7.0, 4.0])
# A tracker's errors in eye distances: new in every frame, and slow.
_JITTER, _WANDER = 0.003, 0.008
_BROWS, _LIDS = slice(17, 27), [37, 38, 40, 41, 43, 44, 46, 47]


def simulate_lively(subjects: int = 40, seconds: float = 10.0, seed: int = 0) -> Corpus:
    """Simulated 68-point recordings that begin at rest, with a frame label for each AU and blinks.

    subjects: how many; each has one recording, at 30 frames a second.
    seconds: the length of each.
    seed: fixes everything.
    """
    return Corpus(list(lively_recordings(subjects, seconds, seed)), "lively faces", simulated=True)


def lively_recordings(subjects: int, seconds: float, seed: int) -> Iterator[Clip]:
    """The clips of `simulate_lively`, one at a time."""
    check_count("subjects", subjects)
    check_count("seed", seed, least=0)
    check_positive("seconds", seconds)
    times = frame_times(max(round(seconds * DEFAULT_RATE), 2))
    for number, rng in enumerate(np.random.default_rng(seed).spawn(subjects), 1):
        activations, rounding = _behaviour(times, rng)
        landmarks = _filmed(_shapes(activations, rounding, rng), rng)
        name = f"L{number:04}"
        yield Clip(name, times, name, landmarks, frame_labels=_labels(activations))


def _behaviour(times: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """(frames, AUs) activations, and the (frames,) rounding of the lips."""
    activations = np.zeros((len(times), len(ACTION_UNITS)))
    start = rng.uniform(0.1, 0.8)
    while start < times[-1]:
        length = rng.uniform(0.5, 2.5)
        since = times[:, None] - start - abs(rng.normal(0, 0.06, len(ACTION_UNITS)))
        shape = rise(since / rng.uniform(0.1, 0.4)) * rise((length - since) / rng.uniform(0.1, 0.5))
        activations = np.maximum(activations, _peaks(rng) * shape)
        start += length + rng.exponential(0.3)

    talking = rise(4 * drift(rng.standard_normal(len(times)), 60) + rng.normal(-4, 3))
    talking *= rise(times / 0.3)
    syllables = np.sin(2 * np.pi * np.cumsum(rng.uniform(2, 6, len(times))) / DEFAULT_RATE)
    opening, rounding = drift(rng.standard_normal((len(times), 2)), 4).T
    opening = talking * (0.4 + 0.3 * syllables + 0.2 * opening).clip(0)
    activations[:, _PARTED] = np.maximum(activations[:, _PARTED], opening)
    activations[:, _DROPPED] = np.maximum(activations[:, _DROPPED], opening - 0.3)

    for blink in rng.uniform(0.2, max(times[-1], 0.2), rng.poisson(times[-1] / 3)):
        since = times - blink
        shut = rise(since / 0.07) * rise((rng.uniform(0.2, 0.4) - since) / 0.13)
        activations[:, _SHUT] = np.maximum(activations[:, _SHUT], 1.2 * shut)
    activations[:, _COLUMN["AU5"]] *= (1 - activations[:, _SHUT]).clip(0)
    activations[:, _COLUMN["AU24"]] *= 1 - talking
    return activations, 0.35 * talking * rounding


def _peaks(rng: Generator) -> Floats:
    """(AUs,) how strongly one expression shows each unit."""
    if rng.random() < _PROTOTYPES:
        shown = units_shown(rng.choice(EMOTIONS), rng)
    else:
        shown = set(rng.choice(CODED_UNITS, rng.integers(1, 4), replace=False).tolist())
        shown |= {"AU1"} if "AU2" in shown and rng.random() < 0.8 else set()
        shown |= {"AU25"} if shown & {"AU16", "AU26", "AU27"} else set()
        shown -= {"AU24"} if "AU25" in shown else set()
    return np.isin(ACTION_UNITS, list(shown)) * rng.uniform(_WEAKEST, _STRONGEST, len(ACTION_UNITS))


def _labels(activations: Floats) -> dict[str, Floats]:
    shown = activations > _VISIBLE
    shown[:, _PARTED] |= shown[:, _DROPPED] | shown[:, _STRETCHED]
    shown[:, _DROPPED] &= ~shown[:, _STRETCHED]
    labels = {unit: shown[:, _COLUMN[unit]] for unit in CODED_UNITS}
    labels[BLINK] = activations[:, _SHUT] > 0.7
    return {unit: marks.astype(np.float64) for unit, marks in labels.items()}


def _shapes(activations: Floats, rounding: Floats, rng: Generator) -> Floats:
    """(frames, 68, 3) one invented person, as far as one tracker follows them."""
    depth = DEPTH * rng.normal(1, 0.12) + 0.07 * smooth_field(rng)[0, :, 0]
    face = np.column_stack([random_face(rng) + 0.015 * smooth_field(rng, reach=0.15)[0], depth])
    fidgets = 0.04 * drift(rng.standard_normal(activations.shape), 12)
    fidgets[:, _STRETCHED] = 0
    # The lids follow the gaze, which is no action unit.
    fidgets[:, _SHUT] += 0.12 * drift(rng.standard_normal(len(fidgets)), 20).clip(-0.5)
    shapes = deform(face, activations + fidgets, _own_moves(rng))
    shapes += rounding[:, None, None] * LIP_ROUNDING
    followed = np.full((68, 1), rng.uniform(0.75, 1.1))
    followed[_BROWS], followed[_LIDS] = rng.uniform(0.5, 1.1), rng.uniform(0.55, 1.0)
    return np.asarray(face + followed * (shapes - face))


def _own_moves(rng: Generator) -> Floats:
    """(AUs, 68, 3) one person's version of each unit: stronger, lopsided, uneven and bent."""
    units = len(ACTION_UNITS)
    gains = rng.lognormal(0, 0.2) * rng.lognormal(0, 0.2, (units, 1, 1))
    lopsided = 1 + rng.normal(0, 0.2, (units, 1, 1)) * np.tanh(3 * IBUG_68.neutral[:, :1])
    uneven = smooth_field(rng, units, reach=0.15)[..., :1]
    uneven = (1 + 0.18 * (uneven + uneven[:, IBUG_68.mirror])).clip(0)
    moves = gains * lopsided * uneven * SOLID_DISPLACEMENTS
    sizes = np.linalg.norm(moves[..., :2], axis=-1, keepdims=True)
    # A tracker that follows a move also drags points that should have stayed.
    dragged = 0.08 * sizes.max(axis=1, keepdims=True).clip(0, 0.15)
    moves[..., :2] += 0.25 * sizes * smooth_field(rng, units) + dragged * smooth_field(rng, units)
    moves[_SHUT] = SOLID_DISPLACEMENTS[_SHUT]
    return np.asarray(moves)


def _filmed(shapes: Floats, rng: Generator) -> Floats:
    """(frames, 68, 2) pixels of a head that turns in front of a camera."""
    frames = len(shapes)
    sway = drift(drift(rng.standard_normal((frames, 3)), 25), 4) * rng.uniform(0, 1.2)
    angles = _SWAY * sway + rng.normal(0, _POSTURE)
    seen = (shapes - [0, 0.6, 0]) @ rotations(angles).swapaxes(1, 2)
    points = seen[..., :2] / (1 + seen[..., 2:] / rng.uniform(8, 40))
    noise = rng.lognormal(0, 0.4)
    points += noise * _WANDER * drift(smooth_field(rng, frames), 8)
    points += noise * _JITTER * rng.standard_normal(points.shape)
    return np.asarray((rng.uniform(60, 120) * points + [320, 240]).round(3))
