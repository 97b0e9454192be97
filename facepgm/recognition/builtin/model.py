"""The built-in recogniser's estimator: the face against its rest, a regression, and a DBN."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from facepgm.arrays import Bools, Floats
from facepgm.classifiers.perceptron import Perceptron
from facepgm.data.clip import Clip
from facepgm.data.resampling import stretches
from facepgm.errors import DataError
from facepgm.face.pose import has_pose
from facepgm.features.rest import BROW_COLUMNS, PICTURES, FromRest, RestStream, incomplete
from facepgm.inference.model import Model
from facepgm.recognition.contract import Stream
from facepgm.recognition.live import Answering

Answers = dict[str, Floats]

_BROW_RAISES = ("AU1", "AU2")


@dataclass(frozen=True, eq=False, repr=False)
class UnitDetector:
    """Answers for several units at once, in every frame: a `live.SelfContained`.

    units: their names, each a variable of `model` with the evidence "Score UNIT".
    regression: the units' log-odds from one row of `features`.
    """

    units: Sequence[str]
    features: FromRest
    regression: Perceptron
    model: Model

    @property
    def model_(self) -> Model:
        return self.model

    def check(self, clip: Clip) -> None:
        if clip.landmarks is not None and not has_pose(clip.landmarks):
            raise DataError(f"{clip.name} has {clip.landmarks.shape[1]} points, not 68 or 66")
        self.features.check(clip)

    def unseen(self, clip: Clip) -> Bools:
        return incomplete(clip)

    def smooth(self, clips: Sequence[Clip]) -> Answers:
        """Each unit's (frames of all clips, 2)."""
        pieces = []
        for clip, rows in zip(clips, self.features.together(clips), strict=True):
            # Pictures are not successive frames, so each is a sequence of its own.
            apart = len(clip) <= PICTURES
            pieces += list(rows[:, None]) if apart else [rows[part] for part in stretches(clip)]
        return self._joined(self.model.smooth(list(map(self._evidence, pieces))))

    def filter(self, clip: Clip) -> Answers:
        """Each unit's (frames, 2), from no later frame."""
        stream, pieces = None, []
        for part in stretches(clip):
            shots = np.searchsorted(clip.cuts, clip.times[[part.start - 1, part.start]], "right")
            stream = self.stream(stream, cut=shots[0] != shots[1])
            pieces.append(self._evidence(stream.describe(clip.cut(part.start, part.stop))))
        return self._joined(self.model.filter(pieces))

    def stream(self, earlier: Stream | None, cut: bool) -> Stream:
        """The rest outlasts a pause and, if it was stated, a cut."""
        if earlier is None or (cut and self.features.neutral is None):
            return RestStream(self.features)
        return earlier

    def online(self, lag: int) -> Answering:
        return Answering(
            self.model.online(lag),
            lambda found: {unit: found[unit] for unit in self.units},
            lambda row: {name: score[0] for name, score in self._evidence(row).items()},
        )

    def _evidence(self, rows: Floats) -> Answers:
        # Talking and signing move the rest of the face, in ways that say nothing of the brows.
        raises = np.isin(self.units, _BROW_RAISES)
        scores = np.where(raises, self.regression(rows * BROW_COLUMNS), self.regression(rows))
        return evidence(self.units, scores)

    def _joined(self, found: Sequence[Answers]) -> Answers:
        return {unit: np.concatenate([each[unit] for each in found]) for unit in self.units}


def evidence(units: Iterable[str], scores: Floats) -> Answers:
    """(frames, units) log-odds by variable. One wild frame must not outweigh its neighbours."""
    bounded = scores.clip(-9, 4)
    return {f"Score {unit}": bounded[:, [column]] for column, unit in enumerate(units)}
