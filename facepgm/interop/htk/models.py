"""HTK's HMMs as models, and models as HTK's HMMs."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats
from facepgm.distributions.table import Table
from facepgm.errors import DataError, ModelError, suggestion
from facepgm.files import replacing
from facepgm.inference.model import Model
from facepgm.interop.hmms import Given, Hmm, Mixtures, as_hmm, as_model, cannot, roles_in, stacked
from facepgm.interop.htk.definitions import Definitions, Part, Reader, as_text
from facepgm.interop.htk.parameters import kind_code

_ROUNDING = 0.0101
"""How far from 1 a sum may be: people write a third as 0.33."""


class ModelSet(Mapping[str, Model]):
    """The HMMs of some HTK files, by name. Written again, it keeps all their macros."""

    def __init__(self, definitions: Definitions, source: str) -> None:
        self.definitions = definitions
        self._source = source
        self._hmms = {name: p for (type_, name), p in definitions.macros.items() if type_ == "~h"}

    @property
    def kind(self) -> str:
        return self.definitions.kind

    @property
    def skips(self) -> dict[str, float]:
        """For each "tee" model, the probability of passing it without a frame.

        Its `Model` is that of the sequences with at least one frame.
        """
        skips = {name: float(hmm.value[1].value[0, -1]) for name, hmm in self._hmms.items()}
        return {name: skip for name, skip in skips.items() if skip}

    def __getitem__(self, name: str) -> Model:
        if name not in self._hmms:
            raise KeyError(f"no HMM {name!r}; {suggestion(name, list(self._hmms)[:1000])}")
        try:
            return as_model(_hmm(self._hmms[name]), name)
        except (ModelError, np.linalg.LinAlgError) as error:
            raise DataError(f"{self._source}, HMM {name!r}: {error}") from None

    def __contains__(self, name: object) -> bool:
        return name in self._hmms

    def __iter__(self) -> Iterator[str]:
        return iter(self._hmms)

    def __len__(self) -> int:
        return len(self._hmms)

    def __repr__(self) -> str:
        return f"ModelSet({len(self)} HMMs of {self.kind}, from {self._source})"


def read_models(*paths: str | os.PathLike[str]) -> ModelSet:
    """Read text or binary definition files, in order: those with shared macros come first."""
    definitions = Definitions()
    for path in paths:
        Reader(Path(path), definitions).read()
    source = ", ".join(map(str, paths))
    if not (models := ModelSet(definitions, source)):
        raise DataError(f"{source}: no HMM is defined")
    return models


def _hmm(part: Part) -> Hmm:
    states, matrix = part.value[0], part.value[1].value
    if matrix[:, 0].any():
        raise ModelError("a transition leads back to its entry state")
    rows = _summing_to_one(matrix[:-1], "transitions")
    if not rows[0, 1:-1].any():
        raise ModelError("no transition leads from its entry to an emitting state")
    chain = Table(rows[1:, 1:-1], rows[0, 1:-1] / rows[0, 1:-1].sum(), rows[1:, -1])
    output = stacked([[_component(*each) for each in state.value] for state in states])
    spreads = [{gaussian.value[1] for _, gaussian in state.value} for state in states]
    within = all(len(shared) == 1 for shared in spreads)
    tied = ((0, 1) if len(set().union(*spreads)) == 1 else (1,)) if within else ()
    weights = _summing_to_one(output.weights, "mixture weights")
    return Hmm(chain, replace(output, weights=weights, tied=tied), "learned")


def _component(weight: float, gaussian: Part) -> tuple[float, Floats, Floats]:
    mean, spread = gaussian.value
    return weight, mean.value, spread.value if spread.type == "~v" else np.linalg.inv(spread.value)


def _summing_to_one(rows: Floats, what: str) -> Floats:
    totals = rows.sum(axis=1, keepdims=True)
    if len(wrong := totals[np.abs(totals - 1) > _ROUNDING]):
        raise ModelError(f"a state's {what} sum to {wrong[0]:g}, not 1")
    return np.asarray(rows / totals)


def write_models(
    path: str | os.PathLike[str],
    models: Mapping[str, Model] | Model,
    *,
    kind: str = "USER",
    given: Given = None,
    exit_probability: float | None = None,
) -> None:
    """Write HMMs as one text file, with nine digits a number. A `ModelSet` is written as it is.

    HTK's HMMs end by an exit. For a chain that may end anywhere, `exit_probability` gives every
    state the same one, e. That adds log(e) + (frames - 1) log(1 - e) to the score of every model.
    """
    if isinstance(models, ModelSet):
        definitions = models.definitions
    else:
        kind_code(kind)
        definitions = Definitions(kind=kind.upper())
        named = models if isinstance(models, Mapping) else {models.network.name: models}
        if not named:
            raise ModelError(f"{path}: there are no models to write")
        for name, model in named.items():
            _define(definitions, str(name), model, given, exit_probability)
    with replacing(path) as draft:
        draft.write_bytes(as_text(definitions).encode("ascii"))


def _define(
    definitions: Definitions, name: str, model: Model, given: Given, exit_: float | None
) -> None:
    hmm, roles = as_hmm(model, "HTK", given), roles_in(model.network, "HTK", given)
    if not isinstance(hmm.output, Mixtures):
        raise ModelError(f"facepgm does not write HTK's discrete outputs ({roles.output.name!r})")
    gaussian = hmm.output.gaussian
    dimension = gaussian.means.shape[-1]
    if definitions.dimension not in (None, dimension):
        cannot("HTK", name, f"its vectors have {dimension} values, not {definitions.dimension}")
    definitions.dimension = dimension
    spreads: dict[tuple[int, ...], Part] = {}
    states = []
    for state, weights in enumerate(hmm.output.weights):
        components = []
        for component in np.flatnonzero(weights):
            at = (state, int(component))
            key = tuple(index for axis, index in enumerate(at) if axis not in hmm.output.tied)
            if key not in spreads:
                spreads[key] = Part("~v", gaussian.variances[at])
                if gaussian.covariances is not None:
                    spreads[key] = Part("~i", np.linalg.inv(gaussian.covariances[at]))
                if hmm.output.tied:
                    definitions.add(spreads[key], f"{name}_covariance_{len(spreads)}")
            pair = Part("~u", gaussian.means[at]), spreads[key]
            components.append((weights[component], Part("~m", pair)))
        states.append(Part("~s", components))
    transitions = Part("~t", _transitions(hmm, roles.chain.name, exit_))
    definitions.add(Part("~h", (states, transitions)), name)


def _transitions(hmm: Hmm, name: str, exit_: float | None) -> Floats:
    """With the entry state first and the exit state last."""
    moves, exits = hmm.chain.probabilities, hmm.final
    if hmm.end == "last":
        cannot("HTK", name, 'it has end="last" and no exit probability; train with end="learned"')
    if hmm.end == "any":
        if exit_ is None:
            remedy = 'train with end="learned", or pass exit_probability=0.01'
            cannot("HTK", name, f"it has no exit probabilities; {remedy}")
        if not 0 < exit_ < 1:
            raise ModelError(f"exit_probability must lie between 0 and 1, not {exit_}")
        moves, exits = moves * (1 - exit_), exits * exit_
    matrix = np.pad(moves, 1)
    matrix[0, 1:-1], matrix[1:-1, -1] = hmm.start, exits
    return matrix
