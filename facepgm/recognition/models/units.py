"""The models that recognise all action units at once, and the emotion above them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import clone

from facepgm.architectures.motion import ABSENT_PRESENT
from facepgm.architectures.units import COMBINATION, PHASE, PHASES
from facepgm.arrays import Floats, Ints
from facepgm.classifiers.joint import RelationsClassifier, weighted
from facepgm.classifiers.units import CombinationClassifier
from facepgm.data.clip import Clip
from facepgm.data.formats.labels import is_unit
from facepgm.errors import DataError, ModelError, check_count, check_positive
from facepgm.face.facs import PAPER_AUS, regions_of
from facepgm.face.schemes import LOWER_FACE, UPPER_FACE
from facepgm.features.course import Course
from facepgm.files import natural_order
from facepgm.recognition.clips import ClipModel, features_of
from facepgm.recognition.contract import UNLABELLED, Target, recognises
from facepgm.recognition.targets import class_name


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a clip is described and weighed.

    It is cut into `steps` stretches of time, which `taper` shortens towards its apex. `shape` adds
    each point's position to its displacement, and `mirror` averages the two sides of the face.
    `weight` is how many independent frames a clip counts as; by default it is chosen on held-out
    training subjects.
    """

    steps: int = 5
    taper: bool = True
    shape: bool = True
    mirror: bool = True
    weight: float | None = None
    iterations: int = 4
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("steps", self.steps)
        check_count("iterations", self.iterations)
        check_count("seed", self.seed, least=0)
        if self.weight is not None:
            check_positive("weight", self.weight)

    def features(self, example: Clip) -> Course:
        features: Course = Course.like(example)
        features.set_params(
            steps=self.steps, taper=self.taper, shape=self.shape, mirror=self.mirror
        )
        return features

    def training(self, example: Clip) -> dict[str, Any]:
        shared = {name: getattr(self, name) for name in ("weight", "iterations", "seed")}
        return shared | {"standardise": bool(example.columns)}


DEFAULT = Settings()


@recognises("clips", jointly=True)
def au_network(
    targets: Sequence[Target],
    settings: Settings = DEFAULT,
    streams: Literal["face", "halves"] = "face",
    unseen: bool = True,
    refinements: int = 0,
    balance: float = 0.5,
) -> "CombinationModel":
    """The recommended AU recogniser: all AUs explain the face together, phase by phase."""
    check_count("refinements", refinements, least=0)
    if not 0 <= balance <= 1:
        raise ModelError(f"balance must be from 0 to 1, not {balance}")
    example = targets[0].example
    features, halves = settings.features(example), None
    if streams == "halves":
        halves = {"Upper": features.columns(UPPER_FACE), "Lower": features.columns(LOWER_FACE)}
        if example.columns or not all(halves.values()):
            raise ModelError("streams='halves' needs landmarks, or flow of the standard regions")
    classifier = CombinationClassifier(
        _labels(targets),
        streams=halves,
        nuisance=features.nuisance(),
        unseen=unseen,
        balance=balance if all(is_unit(target.name) for target in targets) else 0.0,
        refinements=refinements,
        **settings.training(example),
    )
    return CombinationModel(features, classifier)


@recognises("clips", jointly=True)
def expression_dbn(
    targets: Sequence[Target], settings: Settings = DEFAULT, refinements: int = 0
) -> "CombinationModel":
    """Emotion → AUs → motion: the emotion, together with the AUs that explain it."""
    check_count("refinements", refinements, least=0)
    others = [target.name for target in targets if not is_unit(target.name)]
    if len(others) > 1:
        raise ModelError(f"it explains one label by AUs, not {' and '.join(others)}")
    example = targets[0].example
    features = settings.features(example)
    classifier = CombinationClassifier(
        _labels(targets),
        others[0] if others else "emotion",
        nuisance=features.nuisance(),
        refinements=refinements,
        **settings.training(example),
    )
    return CombinationModel(features, classifier)


@recognises("clips", jointly=True)
def au_relations(
    targets: Sequence[Target], settings: Settings = DEFAULT, most_parents: int = 2
) -> ClipModel:
    """A chain for each AU on its own regions, under a graph of the AUs that pgmpy learns."""
    check_count("most_parents", most_parents, least=0)
    example = targets[0].example
    features = settings.features(example)
    own = {target.name: features.columns(regions_of(target.name)) for target in targets}
    classifier = RelationsClassifier(
        _labels(targets),
        columns=None if example.columns else own,
        most_parents=most_parents,
        **settings.training(example),
    )
    return ClipModel(features, classifier)


@dataclass(frozen=True)
class Explanation:
    """What a network makes of one clip.

    chances: {label: {state: probability}}, for the targets and for every AU that it learned
    units:   the likeliest combination, such as "AU1+AU2+AU25"
    phases:  (frames,) "neutral", "partial" or "apex", on the best path given those units
    """

    chances: dict[str, dict[str, float]]
    units: str
    phases: np.ndarray


class CombinationModel(ClipModel):
    """Learns from the training clips' AU labels too, where they are not among the targets."""

    def fit(self, clips: Sequence[Clip], y: Any) -> Self:
        classifier, others = clone(self.classifier), self._other_labels(clips)
        classifier.labels = {**classifier.labels, **others}
        codes = [[_code(clip, name, states) for name, states in others.items()] for clip in clips]
        y = np.column_stack([y, np.array(codes, np.intp)])
        self.classifier_ = classifier.fit(
            features_of(self.features, clips), y, **self._extras(clips, y)
        )
        self.classes_ = classifier.classes_[: len(self.classifier.labels)]
        return self

    def predict_proba(self, clips: Sequence[Clip]) -> list[Floats]:
        return list(self._ask("predict_proba", clips)[: len(self.classifier.labels)])

    def predict(self, clips: Sequence[Clip]) -> Ints:
        return np.asarray(self._ask("predict", clips)[:, : len(self.classifier.labels)])

    def explain(self, clip: Clip) -> Explanation:
        (evidence,) = self._ask("evidence", [clip])
        model = self.classifier_.model_
        posterior = model.smooth(evidence)
        units = model.network[COMBINATION].labels[posterior[COMBINATION].argmax()]
        every_frame = clone(self.features).set_params(steps=None).describe(clip)
        (frames,) = self.classifier_.evidence([every_frame])
        # The weight keeps the units from overconfidence. It would only blur the phases.
        path = weighted(model, 1.0).decode(frames | {COMBINATION: units})[PHASE]
        answers = zip(
            self.classifier_.labels.items(), self._ask("predict_proba", [clip]), strict=True
        )
        chances = {
            name: dict(zip(states, row.tolist(), strict=True)) for (name, states), (row,) in answers
        }
        return Explanation(chances, units, np.array(PHASES)[path])

    def _other_labels(self, clips: Sequence[Clip]) -> dict[str, tuple[str, ...]]:
        targets, expression = self.classifier.labels, self.classifier.expression
        present = {name for clip in clips for name in clip.labels}
        units = sorted(filter(is_unit, present), key=natural_order)
        if expression is None:
            helpful = PAPER_AUS if any(map(is_unit, targets)) else ()
            return {u: ABSENT_PRESENT for u in units if u in helpful and u not in targets}
        if not units or expression not in present:
            raise DataError(
                f"expression-dbn needs training clips labelled with {expression!r} and with AUs; "
                "au-network needs only one of the two"
            )
        values = {class_name(c.labels[expression]) for c in clips if expression in c.labels}
        wanted = {expression: tuple(sorted(values))} | dict.fromkeys(units, ABSENT_PRESENT)
        return {name: states for name, states in wanted.items() if name not in targets}


def _labels(targets: Sequence[Target]) -> Mapping[str, tuple[str, ...]]:
    return {t.name: ABSENT_PRESENT if t.binary else t.classes for t in targets}


def _code(clip: Clip, name: str, states: tuple[str, ...]) -> int:
    """An AU of any intensity is present."""
    value = clip.labels.get(name)
    if is_unit(name) or value is None:
        return int(float(value) > 0) if isinstance(value, Real) else UNLABELLED
    return states.index(class_name(value))
