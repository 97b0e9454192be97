"""Simulated people, filmed by a simulated tracker. No number here comes from real recordings."""

from dataclasses import dataclass

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.clip import Clip, Label, frame_times
from facepgm.data.corpus import Corpus
from facepgm.errors import check_count
from facepgm.face.alignment import as_complex, as_points
from facepgm.face.deformation import (
    ACTION_UNITS,
    DISPLACEMENTS,
    deform,
    random_face,
    smooth_field,
)
from facepgm.face.facs import EMOTIONS
from facepgm.face.schemes import IBUG_68

MAX_SIMULATED = 999
"""Subjects, and clips of one subject: the file names have three digits for each."""

# The chance of each AU in each emotion, after the prototypes of the FACS literature.
_CHANCES = {
    "anger": {4: 0.9, 5: 0.25, 7: 0.7, 10: 0.15, 17: 0.7, 23: 0.8, 24: 0.6},
    "contempt": {12: 0.3, 14: 0.95, 17: 0.25, 24: 0.3},
    "disgust": {4: 0.6, 6: 0.3, 7: 0.5, 9: 0.9, 10: 0.45, 15: 0.15, 16: 0.25, 17: 0.5, 25: 0.2},
    "fear": {1: 0.9, 2: 0.5, 4: 0.8, 5: 0.65, 7: 0.25, 16: 0.3, 20: 0.9, 25: 0.85, 26: 0.25},
    "happiness": {6: 0.85, 7: 0.15, 12: 1.0, 25: 0.8, 26: 0.15},
    "sadness": {1: 0.85, 2: 0.2, 4: 0.75, 15: 0.85, 17: 0.8, 23: 0.1},
    "surprise": {1: 0.95, 2: 0.95, 5: 0.8, 25: 0.9, 26: 0.3, 27: 0.75},
}
_STRAY_CHANCE = 0.02
_BLINK = ACTION_UNITS.index("AU43")
CODED_UNITS = tuple(unit for unit in ACTION_UNITS if unit != "AU43")

# How far each point stands out towards the camera, so that turning the head distorts the shape.
_DEPTH = -0.7 * IBUG_68.neutral[:, 0] ** 2
_DEPTH[27:36] += [0.03, 0.12, 0.22, 0.32, 0.1, 0.15, 0.18, 0.15, 0.1]


@dataclass(frozen=True)
class Person:
    """A face, its own version of each AU, and the pace at which it moves."""

    face: Floats
    displacements: Floats
    pace: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Person":
        units = len(ACTION_UNITS)
        gains = rng.lognormal(0, 0.2) * rng.lognormal(0, 0.2, (units, 1, 1))
        lopsided = 1 + rng.normal(0, 0.2, (units, 1, 1)) * np.tanh(3 * IBUG_68.neutral[:, :1])
        quirks = 0.25 * np.linalg.norm(DISPLACEMENTS, axis=-1, keepdims=True)
        displacements = gains * lopsided * (DISPLACEMENTS + quirks * smooth_field(rng, units))
        return cls(random_face(rng), displacements, rng.lognormal(0, 0.25))

    def filmed(self, activations: Floats, rng: np.random.Generator, unrest: float = 1) -> Floats:
        """(frames, 68, 2) pixels in a 640 × 490 picture, for (frames, AUs) activations.

        Blinks, fidgeting, head motion (scaled by `unrest`) and tracker noise are added.
        """
        frames = len(activations)
        shown = activations + 0.05 * abs(drift(rng.standard_normal(activations.shape), 12))
        blinks = np.convolve(rng.random(frames) < 0.006, [0.5, 1, 0.8, 0.4, 0.1])[:frames]
        shown[:, _BLINK] = np.maximum(activations[:, _BLINK], blinks.clip(max=1))
        shapes = deform(self.face, shown, self.displacements)

        sway = unrest * drift(drift(rng.standard_normal((frames, 6)), 30), 4)
        pose = (rng.standard_normal(6) + sway) * [0.04, 0.04, 0.04, 0.015, 6, 6]
        shapes += pose[:, None, :2] * _DEPTH[:, None]
        shapes += 0.006 * drift(smooth_field(rng, frames), 6)
        factor = rng.uniform(90, 115) * np.exp(pose[:, 3:4] + 1j * pose[:, 2:3])
        pixels = as_points(factor * as_complex(shapes)) + pose[:, None, 4:] + [320, 200]
        pixels += rng.normal(0, rng.uniform(0.15, 0.4), pixels.shape)
        # Frame grabbers now and then deliver the same picture twice.
        fresh = np.where(rng.random(frames) < 0.03, 0, np.arange(frames))
        return np.asarray(pixels[np.maximum.accumulate(fresh)].round(3))


def drift(noise: Floats, memory: float) -> Floats:
    """White (frames, ...) noise made to change over about `memory` frames, at the same variance."""
    kept = np.exp(-1 / memory)
    drifting: Floats = noise * np.sqrt(1 - kept**2)
    drifting[0] = noise[0]
    for frame in range(1, len(noise)):
        drifting[frame] += kept * drifting[frame - 1]
    return drifting


def rise(progress: Floats) -> Floats:
    """A smooth step from 0 to 1 as `progress` goes from 0 to 1."""
    clipped: Floats = progress.clip(0, 1)
    return clipped**2 * (3 - 2 * clipped)


def units_shown(emotion: str, rng: np.random.Generator) -> set[str]:
    chances = _CHANCES[emotion]
    shown = {u for u in CODED_UNITS if rng.random() < chances.get(int(u[2:]), _STRAY_CHANCE)}
    if "AU27" in shown:
        shown.discard("AU26")
    if shown & {"AU16", "AU26", "AU27"}:
        shown.add("AU25")
    if "AU25" in shown:
        shown.discard("AU24")
    return shown or units_shown(emotion, rng)


def _posed(person: Person, emotion: str, rng: np.random.Generator) -> tuple[Floats, set[str]]:
    """Landmarks from neutral to apex, and the AUs in them. Each AU has its own onset."""
    shown, units = units_shown(emotion, rng), len(ACTION_UNITS)
    frames = int(np.clip(17 * person.pace * rng.lognormal(0, 0.3), 7, 60))
    start = rng.uniform(0.08, 0.35) + rng.normal(0, 0.07, units)
    duration = rng.uniform(0.3, 0.6) * rng.lognormal(0, 0.2, units)
    peaks = rng.uniform(0.3, 1, units) * [unit in shown for unit in ACTION_UNITS]
    activations = peaks * rise((np.linspace(0, 1, frames)[:, None] - start.clip(0)) / duration)
    return person.filmed(activations, rng), shown


def simulate(subjects: int = 40, clips_per_subject: int = 6, seed: int = 0) -> Corpus:
    """Simulated posed expressions, each from neutral to apex, labelled with AUs and an emotion.

    subjects, clips_per_subject: how many; each subject's clips go round the emotions.
    seed: fixes everything.
    """
    check_request(seed, subjects=subjects, clips_per_subject=clips_per_subject)
    clips = []
    for number, rng in enumerate(np.random.default_rng(seed).spawn(subjects), 1):
        person, subject = Person.random(rng), f"S{number:03}"
        emotions = np.resize(rng.permutation(EMOTIONS), clips_per_subject).tolist()
        for take, emotion in enumerate(emotions, 1):
            landmarks, shown = _posed(person, emotion, rng)
            labels: dict[str, Label] = {unit: int(unit in shown) for unit in CODED_UNITS}
            labels["emotion"] = emotion
            times = frame_times(len(landmarks))
            clips.append(Clip(f"{subject}_{take:03}", times, subject, landmarks, labels=labels))
    return Corpus(clips, "simulated faces", simulated=True)


def check_request(seed: int, **counts: int) -> None:
    """Refuse a negative seed, or a count outside 1 to MAX_SIMULATED."""
    check_count("seed", seed, least=0)
    for name, count in counts.items():
        check_count(name.replace("_", " "), count, most=MAX_SIMULATED)
