"""Any model on optical flow of a chosen kind, with regions that may be learned in training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from facepgm.data.clip import Clip, remembered
from facepgm.face.facs import AU_REGIONS
from facepgm.face.schemes import REGIONS
from facepgm.features.flow import learn_regions, measured
from facepgm.recognition.catalogue import build, describe, find
from facepgm.recognition.clips import Wrapper, if_it_has
from facepgm.recognition.contract import Builder, Target, abilities
from facepgm.video import Extractor, Layout
from facepgm.video.entropy import CANDIDATES, candidate_names

LEARNED = "learned"


class FlowModel(Wrapper, ClassifierMixin, BaseEstimator):
    """Tracks the face in each clip's pictures, and gives the flow to `model`.

    regions: a layout or its name, or "learned" for the 13 regions fitted to the training clips.
    landmarker: as for `Extractor`; files from before there was a choice mean "mesh".
    """

    def __init__(
        self,
        model: Any,
        flow: str = "lucas-kanade",
        regions: str | Layout = "landmarks",
        landmarker: str = "mesh",
    ) -> None:
        self.model = model
        self.flow = flow
        self.regions = regions
        self.landmarker = landmarker

    def inner(self) -> Any:
        return getattr(self, "fitted_", self.model)

    def fit(self, clips: Sequence[Clip], y: Any) -> Self:
        if self.regions == LEARNED:
            self.layout_ = learn_regions(clips, self._extractor(), track=True)
        else:
            self.layout_ = Extractor(regions=self.regions).layout
        self.fitted_ = clone(self.model).fit(self._measured(clips), y)
        self.classes_ = self.fitted_.classes_
        return self

    def predict(self, clips: Sequence[Clip]) -> Any:
        check_is_fitted(self)
        return self.fitted_.predict(self._measured(clips))

    @if_it_has("model", "predict_proba")
    def predict_proba(self, clips: Sequence[Clip]) -> Any:
        check_is_fitted(self)
        return self.fitted_.predict_proba(self._measured(clips))

    def _measured(self, clips: Sequence[Clip]) -> list[Clip]:
        # Each fold learns other regions, but all are among the boxes that learning has measured.
        boxes = candidate_names(self.layout_) if self.regions == LEARNED else None
        extractor = replace(self._extractor(), regions=self.layout_)
        return [_tracked(clip, extractor, boxes) for clip in clips]

    def _extractor(self) -> Extractor:
        return Extractor(landmarker=self.landmarker, flow=self.flow)


def _tracked(clip: Clip, extractor: Extractor, boxes: Sequence[str] | None = None) -> Clip:
    """`boxes` are the names in CANDIDATES of the layout's regions."""

    def measure(one: Clip) -> Clip:
        if boxes is None:
            return measured(one, extractor, track=True)
        every = _tracked(one, replace(extractor, regions=CANDIDATES))
        pairs = zip(extractor.layout.names, boxes, strict=True)
        return replace(every, flow={name: every.flow[box] for name, box in pairs})

    return remembered(clip, extractor, measure)


def on_flow(
    model: str | Builder,
    options: Mapping[str, object] | None = None,
    flow: str = "lucas-kanade",
    regions: str | Layout = "landmarks",
) -> Builder:
    """A model that measures its own flow, for a study's arm or a recogniser.

    In any layout, an action unit gets the regions that cover the parts which it moves.

    model: a catalogue name, "file.py:function" or a function.
    options: that model's.
    flow: the method, as for `Extractor`.
    regions: a `Layout`, its name, or "learned" to fit the 13 regions to each training set.
    """
    inner = find(model)
    layout = Extractor(flow=flow, regions="landmarks" if regions == LEARNED else regions).layout

    def seeing(target: Target) -> Target:
        names = layout.names
        if target.name in AU_REGIONS and set(names) != set(REGIONS):
            names = layout.covering(AU_REGIONS[target.name]) or names
        blank = np.zeros((len(target.example), 2))
        return replace(target, example=replace(target.example, flow=dict.fromkeys(names, blank)))

    def builder(target: Any, seed: int = 0) -> FlowModel:
        targets = target if abilities(inner).jointly else [target]
        built = build(inner, list(map(seeing, targets)), options, seed)
        return FlowModel(built, flow, regions, "attention")

    named = f"{regions} regions" if isinstance(regions, str) else "a layout of one's own"
    builder.__doc__ = f"{describe(inner)} Flow: {flow}, in {named}."
    vars(builder)["abilities"] = abilities(inner)
    return builder
