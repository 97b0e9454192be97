"""Labelling the frames of long recordings: each by itself, or as phases of events.

`y` holds a (frames,) array of whole numbers for each sequence, with -1 for unlabelled.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from facepgm.architectures.phases import EVENT_PHASES, PHASE, class_of_phase, phase_hmm, phases_of
from facepgm.arrays import Floats, Ints
from facepgm.classifiers.baselines import logistic_regression
from facepgm.classifiers.feeding import labelled
from facepgm.classifiers.networks import ChainClassifier
from facepgm.classifiers.sequences import NamedColumns, centre_and_scale, frame_labels
from facepgm.distributions.gaussian import Gaussian
from facepgm.errors import DataError
from facepgm.graph.network import Network
from facepgm.graph.variables import allowed
from facepgm.inference.batch import pack
from facepgm.learning.em import train

MOST_EVENT_CLASSES = 50
# Neighbouring frames are nearly copies, so more than this many add only time.
_MOST_FRAMES = 200_000
# Standard deviations. One slip of a tracker must not outweigh the frames around it.
_FURTHEST = 4.0
# The share of an event that the onset, and the offset, is taken to last.
_RAMP = 0.25
# Where this share of the events is too short for three phases, the chain may skip phases.
_OFTEN_SHORT = 0.1


class FrameRegression(NamedColumns, ClassifierMixin, BaseEstimator):
    """Logistic regression on single frames. A missing value counts as the training mean.

    Columns are standardised, then multiplied by `column_weights`: one with a smaller weight needs
    more evidence before it counts. The last `personal` columns differ from person to person.
    They count for more as more training `subjects` show by how much, and with one for nothing.
    """

    def __init__(
        self, C: float = 0.003, column_weights: Floats | None = None, personal: int = 0
    ) -> None:
        self.C = C
        self.column_weights = column_weights
        self.personal = personal

    def fit(self, X: Any, y: Sequence[Ints], subjects: Sequence[str] | None = None) -> Self:
        sequences = self._training_sequences(X)
        y = frame_labels(y, sequences)
        frames, labels = np.concatenate(sequences), np.concatenate(y)
        usable = np.flatnonzero((labels >= 0) & ~np.isnan(frames).all(axis=1))
        self.classes_, counts = np.unique(labels[usable], return_counts=True)
        if len(counts) < 2:
            raise DataError("training needs tracked frames of at least two classes")
        self.class_prior_ = counts / counts.sum()
        # Thinning each class by itself keeps the rare ones.
        step = -(-len(usable) // _MOST_FRAMES)
        chosen = np.concatenate([usable[labels[usable] == c][::step] for c in self.classes_])
        self.mean_, self.scale_ = centre_and_scale(frames[chosen])
        weights = np.ones(frames.shape[1]) * (
            1 if self.column_weights is None else self.column_weights
        )
        people = 1 if subjects is None else len(set(subjects))
        weights[len(weights) - self.personal :] *= 1 - 1 / people
        standard = self._standard(frames[chosen]) * weights
        found, self.intercept_ = logistic_regression(standard, labels[chosen], self.C * step)
        self.coef_ = found * weights
        return self

    def log_likelihoods(self, X: Any) -> list[Floats]:
        """(frames, classes) log P(frame | class) less a constant a frame; NaN for a lost frame."""
        check_is_fitted(self)
        offsets = self.intercept_ - np.log(self.class_prior_)
        found = []
        for values in self._sequences(X, len(self.mean_)):
            found.append(self._standard(values) @ self.coef_.T + offsets)
            found[-1][np.isnan(values).all(axis=1)] = np.nan
        return found

    def predict_proba(self, X: Any) -> list[Floats]:
        return [
            softmax(np.nan_to_num(scores) + np.log(self.class_prior_), axis=1)
            for scores in self.log_likelihoods(X)
        ]

    def predict(self, X: Any) -> list[Ints]:
        return [self.classes_[chances.argmax(axis=1)] for chances in self.predict_proba(X)]

    def filter(self, rows: Floats) -> Floats:
        """(frames, classes) for one sequence; no frame's answer uses another frame."""
        return self.predict_proba([rows])[0]

    def online(self, lag: int) -> "_Delayed":
        """Takes one row at a time, and answers `lag` frames behind."""
        return _Delayed(self.filter, lag)

    def _standard(self, rows: Floats) -> Floats:
        standard = np.clip((rows - self.mean_) / self.scale_, -_FURTHEST, _FURTHEST)
        standard[np.isnan(standard)] = 0.0
        return np.asarray(standard)


class _Delayed:
    def __init__(self, answer: Callable[[Floats], Floats], lag: int) -> None:
        self._answer, self._lag, self._waiting = answer, lag, deque[Floats]()

    def step(self, row: Floats) -> Floats | None:
        self._waiting.append(self._answer(row)[0])
        return self._waiting.popleft() if len(self._waiting) > self._lag else None

    def finish(self) -> list[Floats]:
        return list(self._waiting)


class PhaseHMMClassifier(ChainClassifier):
    """A cyclic HMM over neutral, onset, apex and offset, fed by a regression on single frames.

    The lowest class is neutral. The regression learns to tell the phases apart from the first
    quarter, the middle half and the last quarter of each labelled event; EM then learns the
    transitions with the phases hidden. Successive frames are not independent, so each one's
    log-likelihood is multiplied by `weight`. A frame's probabilities use the whole sequence or,
    with a `lag`, only that many later frames.
    """

    label = "Label"

    def __init__(
        self,
        C: float = 0.003,
        column_weights: Floats | None = None,
        *,
        personal: int = 0,
        weight: float = 0.35,
        iterations: int = 5,
        lag: int | None = None,
    ) -> None:
        self.C = C
        self.column_weights = column_weights
        self.personal = personal
        self.weight = weight
        self.iterations = iterations
        self.lag = lag

    def fit(self, X: Any, y: Sequence[Ints], subjects: Sequence[str] | None = None) -> Self:
        sequences = self._training_sequences(X)
        y = frame_labels(y, sequences)
        self.classes_ = np.setdiff1d(np.concatenate(y), -1)
        if len(self.classes_) > MOST_EVENT_CLASSES:
            raise DataError(
                f"the label takes {len(self.classes_)} values, and a phase HMM follows at most "
                f"{MOST_EVENT_CLASSES}; group the values first"
            )
        indices = [np.where(own < 0, -1, self.classes_.searchsorted(own)) for own in y]
        phases = [rule_phases(own) for own in indices]
        regression = FrameRegression(self.C, self.column_weights, self.personal)
        self.regression_ = regression.fit(sequences, phases, subjects)

        owner = class_of_phase(len(self.classes_))
        # With these means and equal variances, value k of V is the log-likelihood of phase k.
        scores = Gaussian(np.eye(len(owner)), np.full(len(owner), 1 / self.weight))
        names = [str(name) for name in self.classes_]
        network = phase_hmm(len(owner), names, self.label, initial=scores, frozen=True)
        lengths = np.array([stop - start for own in indices for start, stop in runs(own)])
        if np.mean(lengths < len(EVENT_PHASES)) >= _OFTEN_SHORT:
            network = _with_skips(network)
        classes = np.append(owner, -1)[np.concatenate(phases)]
        clips = labelled(pack(network, self.evidence(sequences)), self.label, classes)
        fit = train(network, clips, iterations=self.iterations, tolerance=0)
        self.model_, self.histories_ = fit.model, {"all": fit.history}
        return self

    def evidence(self, X: Any) -> list[dict[str, Any]]:
        check_is_fitted(self, "regression_")
        # A phase that training never saw, such as the offset of clips that end at their apex,
        # looks like the nearest one of its class that it did.
        owner, seen = class_of_phase(len(self.classes_)), self.regression_.classes_
        apart = abs(np.arange(len(owner))[:, None] - seen) + 3 * (owner[:, None] != owner[seen])
        columns = apart.argmin(axis=1)
        return [
            {"V": scores[:, columns]}
            for scores in self.regression_.log_likelihoods(self._sequences(X))
        ]

    def phase_proba(self, X: Any, causal: bool = False) -> list[Floats]:
        """(frames, phases): neutral, then onset, apex and offset of each further class.

        If `causal`, no row uses a later frame.
        """
        return self._posteriors(X, PHASE, 0 if causal else self.lag)

    def predict_proba(self, X: Any) -> list[Floats]:
        return self._posteriors(X, self.label, self.lag)

    def _posteriors(self, X: Any, name: str, lag: int | None) -> list[Floats]:
        clips = self.evidence(X)
        if not lag:
            infer = self.model_.smooth if lag is None else self.model_.filter
            return [posterior[name] for posterior in infer(clips)]
        found = []
        for clip in clips:
            live = self.model_.online(lag)
            answers = [live.step({"V": scores}) for scores in clip["V"]] + live.finish()
            found.append(np.array([answer[name] for answer in answers if answer is not None]))
        return found


def _with_skips(network: Network) -> Network:
    """An event may also begin and end at its apex."""
    phase: Any = network[PHASE]
    mask = np.array(phase.topology.transitions(phase.size), dtype=bool)
    begins, ends = np.arange(phase.size) % 3 != 0, np.arange(phase.size) % 3 != 1
    begins[0] = True
    owner = class_of_phase(phase.size // 3 + 1)
    mask |= np.outer(ends, begins) & (owner[:, None] != owner)
    return network.with_variables(replace(phase, topology=allowed(mask)))


def runs(labels: Ints) -> list[tuple[int, int]]:
    """(start, stop) of each stretch of one value above 0."""
    edges = np.flatnonzero(np.diff(labels, prepend=0, append=0))
    above = labels[edges[:-1]] > 0
    return list(zip(edges[:-1][above].tolist(), edges[1:][above].tolist(), strict=True))


def rule_phases(labels: Ints) -> Ints:
    """The state of `Phase` for each frame, from class indices; -1 stays.

    An event of one or two frames is all apex. One that the recording cuts short lacks that phase.
    """
    phases = np.minimum(labels, 0)
    for start, stop in runs(labels):
        onset, apex, offset = phases_of(labels[start])
        ramp = round(_RAMP * (stop - start))
        phases[start:stop] = apex
        if start > 0:
            phases[start : start + ramp] = onset
        if stop < len(labels):
            phases[stop - ramp : stop] = offset
    return np.asarray(phases)
