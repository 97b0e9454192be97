"""Testing a model on clips in which regions are hidden or frames are lost."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from facepgm.data.clip import Clip, remembered
from facepgm.errors import ModelError, suggestion
from facepgm.face.alignment import align
from facepgm.face.schemes import REGIONS, points_around
from facepgm.recognition.catalogue import build, find
from facepgm.recognition.contract import abilities, recognises
from facepgm.study.jobs import Arm


@dataclass(frozen=True)
class Damage:
    """Hides the `hidden` regions throughout a clip, and loses a share `lost` of its frames.

    The points by which a face is aligned stay visible, and two frames always remain.
    """

    hidden: tuple[str, ...] = ()
    lost: float = 0.0

    def __post_init__(self) -> None:
        for region in set(self.hidden) - set(REGIONS):
            raise ModelError(f"no region {region!r}; {suggestion(region, REGIONS)}")
        if not 0 <= self.lost <= 1:
            raise ModelError(f"lost is a share of the frames, from 0 to 1, not {self.lost}")

    def done_to(self, clip: Clip, seed: int = 0, still: bool = False) -> Clip:
        """With `still`, hidden points rest where they began instead of being unknown."""
        rng = np.random.default_rng([seed, zlib.crc32(clip.name.encode(errors="replace"))])
        lost = rng.permutation(len(clip)) < min(round(self.lost * len(clip)), len(clip) - 2)
        # Flow is the motion since the frame before, so it needs both.
        no_flow = lost | np.append(False, lost[:-1])
        flow = {
            region: np.where((no_flow | (region in self.hidden))[:, None], np.nan, velocities)
            for region, velocities in clip.flow.items()
        }
        values = None if clip.values is None else np.where(lost[:, None], np.nan, clip.values)
        landmarks = clip.landmarks
        if landmarks is not None and clip.scheme is not None:
            hidden = points_around(clip.scheme, self.hidden)
            hidden[clip.scheme.stable] = False
            landmarks = align(landmarks) if still else landmarks.copy()
            landmarks[:, hidden] = landmarks[clip.lost.argmin(), hidden] if still else np.nan
            landmarks[lost] = np.nan
        return replace(clip, landmarks=landmarks, flow=flow, values=values)


def damaged(arm: Arm | str, damages: Mapping[str, Damage], still: bool = False) -> Arm:
    """`arm` trained on whole clips, and reported as "arm, name" for each of `damages`.

    `still` is for a model that cannot take unknown points; see `Damage.done_to`.
    """
    plain = Arm(arm) if isinstance(arm, str) else arm
    model = find(plain.model or plain.name)
    jointly = abilities(model).jointly

    @recognises("clips", jointly=jointly)
    def builder(targets: Any, seed: int = 0) -> Any:
        estimator = build(model, targets if jointly else [targets], plain.options, seed)
        return _UnderDamage(estimator, list(damages.values()), still, seed)

    builder.__doc__ = model.__doc__
    return Arm(plain.name, builder, stages=tuple(f"{plain.name}, {name}" for name in damages))


class _UnderDamage(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, estimator: Any, damages: list[Damage], still: bool, seed: int) -> None:
        self.estimator = estimator
        self.damages = damages
        self.still = still
        self.seed = seed

    def fit(self, clips: Sequence[Clip], y: Any) -> Self:
        self.estimator_ = clone(self.estimator).fit(clips, y)
        self.classes_ = self.estimator_.classes_
        return self

    def staged_predict_proba(self, clips: Sequence[Clip]) -> Iterator[Any]:
        for damage in self.damages:
            key = damage, self.seed, self.still
            harm = partial(damage.done_to, seed=self.seed, still=self.still)
            yield self.estimator_.predict_proba([remembered(clip, key, harm) for clip in clips])
