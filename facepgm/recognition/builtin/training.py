"""Training the built-in recogniser, on simulated faces alone."""

from itertools import islice

import numpy as np
from numpy.random import Generator

from facepgm.arrays import Floats
from facepgm.classifiers.perceptron import Perceptron
from facepgm.compute.threads import one_blas_thread
from facepgm.data.clip import DEFAULT_RATE, Clip
from facepgm.data.simulation.lively import lively_recordings
from facepgm.face.rest import HALF, half_faces
from facepgm.face.schemes import AAM_66
from facepgm.features.base import landmarks_of
from facepgm.features.rest import FromRest, moves
from facepgm.graph.network import Network
from facepgm.learning.em import train
from facepgm.recognition.builtin.model import UnitDetector, evidence
from facepgm.recognition.contract import BINARY
from facepgm.recognition.experience import Experience
from facepgm.recognition.inputs import InputForm
from facepgm.recognition.recogniser import Recogniser

_SECONDS, _EVERY = 5.0, 6
_HIDDEN, _PASSES = 96, 15
_CHAIN_SUBJECTS, _CHAIN_STEPS = 200, 5
# Eye distances by which each point of a half face is shaken. Lids and lips have sharp edges.
_DOUBT = np.where(np.isin(HALF, [37, 38, 40, 41, 62, 66]), 0.01, 0.025)[:, None]


def train_builtin(network: Network, subjects: int = 10_000, seed: int = 0) -> Recogniser:
    """The recogniser that `Recogniser.builtin` gives, made anew.

    network: has a variable "Score UNIT" and a variable "UNIT" for each unit, as in
        models/builtin.py.
    subjects: how many people to simulate, for five seconds each.
    seed: fixes everything.
    """
    names = [each.name.split()[1] for each in network.variables if each.name.startswith("Score ")]
    units = sorted(names, key=lambda unit: int(unit[2:]))
    rng = np.random.default_rng(seed)
    with one_blas_thread():
        clips = lively_recordings(subjects, _SECONDS, seed)
        examples = [_examples(clip, units, rng) for clip in clips]
        rows, labels = map(np.concatenate, zip(*examples, strict=True))
        regression = Perceptron.fit(rows, labels, _HIDDEN, _PASSES, seed)
    others = islice(lively_recordings(subjects, _SECONDS, seed + 1), _CHAIN_SUBJECTS)
    scores = [evidence(units, regression(FromRest("first").describe(clip))) for clip in others]
    model = train(network, scores, init="flat", iterations=_CHAIN_STEPS, tolerance=0).model
    return Recogniser(
        "builtin",
        {},
        dict.fromkeys(units, BINARY),
        True,
        InputForm(DEFAULT_RATE, AAM_66.points, measured_with="", screened=True),
        {tuple(units): UnitDetector(units, FromRest(), regression, model)},
        {},
        (f"Trained on {subjects:,} simulated faces, and on no real one.",),
        Experience(per_frame=True),
    )


def _examples(clip: Clip, units: list[str], rng: Generator) -> tuple[Floats, Floats]:
    """Rows and labels of some frames.

    No real face moves just as the schematic one does. The points are shaken, so that no answer
    comes to rely on a few of them.
    """
    frames = slice(None, None, _EVERY)
    faces = half_faces(landmarks_of(clip)[frames])
    spread = _DOUBT * rng.uniform(0.4, 1.6, (len(faces), 1, 1))
    rows = moves(faces + spread * rng.standard_normal(faces.shape), faces[0])
    labels = np.column_stack([clip.frame_labels[unit][frames] for unit in units])
    usable = ~np.isnan(rows).any(axis=1)
    return rows[usable], labels[usable]
