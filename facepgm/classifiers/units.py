"""The AU network and the expression DBN as classifiers of sequences."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from facepgm.architectures.combinations import Combinations
from facepgm.architectures.units import (
    COMBINATION,
    additive_face,
    au_network,
    expression_dbn,
    face_design,
)
from facepgm.arrays import Floats, Ints
from facepgm.classifiers.joint import TRAINING_WEIGHT, Evidence, JointClassifier, posteriors
from facepgm.distributions.additive import AdditiveGaussian
from facepgm.distributions.table import Table
from facepgm.graph.network import Network
from facepgm.inference.model import Model
from facepgm.learning.discriminative import refine
from facepgm.learning.em import train

_TINY = 1e-300


class CombinationClassifier(JointClassifier):
    """Trains `au_network` or, if `expression` names one of `labels`, `expression_dbn`.

    streams:     the columns of each stream; by default one, "Face", takes them all
    nuisance:    (directions, columns) along which movement is to be ignored
    unseen:      also allow combinations that differ in one label from one seen in training
    refinements: discriminative steps after the `iterations` of EM
    balance:     from 0 to 1: how far the answers treat "present" and "absent" as equally common
    standardise: for columns in different units
    """

    def __init__(
        self,
        labels: Mapping[str, Sequence[str]],
        expression: str | None = None,
        *,
        streams: Mapping[str, Sequence[int]] | None = None,
        nuisance: Floats | None = None,
        weight: float | None = None,
        unseen: bool = True,
        iterations: int = 4,
        refinements: int = 0,
        balance: float = 0.0,
        standardise: bool = False,
        seed: int = 0,
    ) -> None:
        self.labels = labels
        self.expression = expression
        self.streams = streams
        self.nuisance = nuisance
        self.weight = weight
        self.unseen = unseen
        self.iterations = iterations
        self.refinements = refinements
        self.balance = balance
        self.standardise = standardise
        self.seed = seed

    def predict_proba(self, X: Any) -> list[Floats]:
        answers = super().predict_proba(X)
        if not self.balance:
            return answers
        nothing = self.evidence([np.full((1, self.n_features_in_), np.nan)])
        priors = posteriors(self.model_, nothing, self.labels)
        evened = [
            a / np.maximum(p, _TINY) ** self.balance for a, p in zip(answers, priors, strict=True)
        ]
        return [chances / chances.sum(axis=1, keepdims=True) for chances in evened]

    def _columns(self) -> Mapping[str, list[int]]:
        streams = self.streams or {"Face": range(self.n_features_in_)}
        return {name: list(own) for name, own in streams.items()}

    def _trained(
        self, evidence: Evidence, codes: Ints, trial: bool = False
    ) -> tuple[Model, Floats]:
        units = {name: states for name, states in self.labels.items() if name != self.expression}
        seen = Combinations.among(units, codes[:, [name in units for name in self.labels]])
        loose = np.zeros((1, len(self.scale_))) if self.nuisance is None else self.nuisance
        loose = loose / self.scale_
        faces = {
            name: additive_face(seen, self.variances_[own], TRAINING_WEIGHT, loose[:, own])
            for name, own in self._columns().items()
        }
        clips = self._labelled(evidence, codes)
        fit = train(self._network(seen, faces), clips, iterations=self.iterations, tolerance=0)
        model = fit.model
        if self.refinements:
            model = refine(model, clips, list(self.labels), iterations=self.refinements).model
        # Under emotions, unseen combinations would be nine tenths of a trial's time.
        widen = self.unseen and not (trial and self.expression)
        return self._widened(model, seen, len(clips)) if widen else model, fit.history

    def _under_weights(self, model: Model, evidence: Evidence) -> Callable[[float], list[Floats]]:
        """One pass serves all factors: they raise each combination's likelihood to a power.

        That holds as far as the weight leaves the phases where they are.
        """
        (found,) = posteriors(model, evidence, [COMBINATION])
        joint = model[COMBINATION].probabilities
        tables = {name: model[name].probabilities for name in self.labels}
        if self.expression is not None:
            joint = tables[self.expression][:, None] * joint
            tables[self.expression] = (joint / np.maximum(joint.sum(axis=0), _TINY)).T
        prior = np.log(np.maximum(np.atleast_2d(joint).sum(axis=0), _TINY))
        likelihoods = np.log(np.maximum(found, _TINY)) - prior

        def answers(factor: float) -> list[Floats]:
            chances = softmax(prior + factor * likelihoods, axis=1)
            return [chances @ table for table in tables.values()]

        return answers

    def _network(self, units: Combinations, faces: Mapping[str, AdditiveGaussian]) -> Network:
        if self.expression is None:
            return au_network(units, faces, self._frame_weight)
        emotions = self.labels[self.expression]
        return expression_dbn(emotions, units, faces, self._frame_weight, self.expression)

    def _widened(self, model: Model, seen: Combinations, clips: int) -> Model:
        counts = clips * model[COMBINATION].probabilities
        if self.expression is not None:
            counts = counts * model[self.expression].probabilities[:, None]
        units, table = seen.widened(counts)
        design = face_design(units)
        faces = {name: replace(model[name], design=design) for name in self._columns()}
        kept = {name: each for name, each in model.parameters.items() if name not in seen.labels}
        return Model(self._network(units, faces), kept | faces | {COMBINATION: Table(table)})
