"""Simulated recordings of people in pain, shaped like the UNBC-McMaster archive."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.clip import Clip, frame_times
from facepgm.data.corpus import Corpus
from facepgm.data.formats.unbc import pain_labels
from facepgm.data.limits import MAX_FRAMES
from facepgm.data.simulation.faces import Person, check_request, rise
from facepgm.errors import DataError
from facepgm.face.deformation import ACTION_UNITS
from facepgm.face.facs import PAIN_AUS, pspi
from facepgm.face.schemes import INNER_LIP_CORNERS

SUBJECTS, _CLIPS, _FRAMES = 25, 200, 48_398
_SHORTEST = 20
# The chance of each AU in a wince, and in a smile or a word, which also moves the face.
_WINCE = {4: 0.6, 6: 0.75, 7: 0.6, 9: 0.25, 10: 0.25, 12: 0.5, 20: 0.15, 25: 0.35, 43: 0.35}
_CHATTER = {1: 0.25, 2: 0.25, 12: 0.4, 17: 0.15, 24: 0.15, 25: 0.6, 26: 0.4}


def _episode(frames: int, chances: Floats, strength: float, rng: np.random.Generator) -> Floats:
    """(frames, AUs) activations that rise, hold and fall somewhere in the recording."""
    units = len(ACTION_UNITS)
    length = rng.uniform(25, 90)
    start = rng.uniform(0, max(frames - length, 1)) + rng.normal(0, 3, units)
    since = np.arange(frames)[:, None] - start
    shape = rise(since / rng.uniform(6, 16)) * rise((length - since) / rng.uniform(10, 25))
    peaks = strength * rng.uniform(0.5, 1, units) * (rng.random(units) < chances)
    return np.asarray(peaks * shape)


def _chances(table: dict[int, float]) -> Floats:
    return np.array([table.get(int(unit[2:]), 0) for unit in ACTION_UNITS])


def pain_recordings(
    subjects: int, clips: int | None, frames: int | None, seed: int
) -> Iterator[tuple[Clip, dict[str, Floats]]]:
    """Each recording with the (frames,) intensities, 0 to 5, from which its PSPI comes."""
    clips = subjects * _CLIPS // SUBJECTS if clips is None else clips
    frames = clips * _FRAMES // _CLIPS if frames is None else frames
    check_request(seed, subjects=subjects, clips=clips)
    if clips < subjects:
        raise DataError(f"{subjects} subjects need at least as many clips, not {clips}")
    if not _SHORTEST * clips <= frames <= MAX_FRAMES:
        raise DataError(
            f"{clips} clips need {_SHORTEST * clips:,} to {MAX_FRAMES:,} frames, not {frames:,}"
        )
    rng = np.random.default_rng(seed)
    lengths = _SHORTEST + rng.multinomial(frames - _SHORTEST * clips, rng.dirichlet([5] * clips))
    for number, takes in enumerate(np.array_split(lengths, subjects), 1):
        person, subject = Person.random(rng), f"{number:03}-sim{number:03}"
        habit = _chances(_WINCE) ** rng.lognormal(0, 0.5, len(ACTION_UNITS))
        soreness = rng.uniform(0.6, 1.4)
        for take, length in enumerate(takes.tolist(), 1):
            activations = np.zeros((length, len(ACTION_UNITS)))
            for chances, every in ((habit, 240 / soreness), (_chances(_CHATTER), 200)):
                for _ in range(rng.poisson(length / every)):
                    episode = _episode(length, chances, rng.uniform(0.25, 1), rng)
                    activations = np.maximum(activations, episode)
            graded = dict(zip(ACTION_UNITS, (5 * activations.T).round(), strict=True))
            graded["AU43"] = np.asarray(graded["AU43"] >= 2, np.float64)
            intensities = {unit: graded[unit] for unit in PAIN_AUS}
            landmarks = np.delete(person.filmed(activations, rng, 2), INNER_LIP_CORNERS, axis=1)
            clip = Clip(f"sim{number:03}t{take:03}aff", frame_times(length), subject, landmarks)
            yield replace(clip, frame_labels=pain_labels(pspi(intensities))), intensities


def simulate_pain(
    subjects: int = SUBJECTS, clips: int | None = None, frames: int | None = None, seed: int = 0
) -> Corpus:
    """Simulated 66-point recordings with frame labels "PSPI" and "pain".

    subjects: how many.
    clips, frames: totals, by default in the archive's proportions: 25 subjects have 200 clips and
        48,398 frames.
    seed: fixes everything.
    """
    recordings = [clip for clip, _ in pain_recordings(subjects, clips, frames, seed)]
    return Corpus(recordings, "simulated pain", simulated=True)
