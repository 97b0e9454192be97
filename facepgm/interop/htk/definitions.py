"""HTK's model definitions as facepgm models."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats
from facepgm.distributions.table import Table
from facepgm.errors import DataError, ModelError
from facepgm.inference.model import Model
from facepgm.interop.hmms import Hmm, as_model, cannot, stacked
from facepgm.interop.htk.grammar import Definition, Parser

# People type prototypes with two or three decimals, and HTK takes them.
_SUM_TOLERANCE = 0.0101


class ModelSet(Mapping[str, Model]):
    """Models by name. Each is built when it is asked for, so one that is refused costs no other.

    `kind` is the set's parameter kind, and `variance_floor` its varFloor1 macro, if it has them.
    """

    def __init__(self, parser: Parser, without_tee: bool) -> None:
        self.kind = parser.kind
        self.variance_floor: Floats | None = parser.macros.get("~v", {}).get("varFloor1")
        self._definitions: dict[str, Definition] = parser.macros["~h"]
        self._without_tee = without_tee
        self._models: dict[str, Model] = {}

    def __getitem__(self, name: str) -> Model:
        if name not in self._models:
            definition = self._definitions[name]
            try:
                self._models[name] = as_model(_hmm(definition, self._without_tee), name)
            except ModelError as error:
                raise DataError(f"{definition.path}, model {name!r}: {error}") from error
        return self._models[name]

    def __contains__(self, name: object) -> bool:
        return name in self._definitions

    def __iter__(self) -> Iterator[str]:
        return iter(self._definitions)

    def __len__(self) -> int:
        return len(self._definitions)

    def __repr__(self) -> str:
        return f"<{len(self)} HTK models: {', '.join(list(self)[:8])}{', …' * (len(self) > 8)}>"


def read_htk(*paths: str | os.PathLike[str], without_tee: bool = False) -> ModelSet:
    """The HMMs in these text or binary files; give files of macros before those that use them.

    A tee model, which can pass from entry to exit without a frame, is refused. `without_tee`
    removes that move and scales the other entries up.
    """
    parser = Parser()
    for path in paths:
        parser.read(Path(path))
    if "~h" not in parser.macros:
        raise DataError(f"no HMM (~h) is defined in {', '.join(map(str, paths)) or 'no files'}")
    return ModelSet(parser, without_tee)


def _hmm(definition: Definition, without_tee: bool) -> Hmm:
    matrix = definition.transitions
    if matrix[:, 0].any() or matrix[-1].any():
        raise ModelError("a transition leads into the entry state or out of the exit state")
    matrix = _normalised(matrix[:-1, 1:], "the transitions of state", first=1)
    start, tee = matrix[0, :-1], matrix[0, -1]
    if tee and not (without_tee and start.any()):
        reason = "a sequence has at least one frame; without_tee=True removes this transition"
        cannot("facepgm", "entry → exit", reason)
    exits = matrix[1:, -1]
    if not exits.any():
        raise ModelError("no transition leads to the exit state")
    mixtures = stacked(definition.states)
    weights = _normalised(mixtures.weights, "the mixture weights of state", first=2)
    chain = Table(matrix[1:, :-1], start / start.sum(), exits)
    return Hmm(chain, replace(mixtures, weights=weights), "learned")


def _normalised(rows: Floats, what: str, first: int) -> Floats:
    totals = rows.sum(axis=1, keepdims=True)
    for row in np.flatnonzero(np.abs(totals - 1) > _SUM_TOLERANCE):
        raise ModelError(f"{what} {row + first} sum to {totals[row, 0]:.6g}, not 1")
    return np.asarray(rows / totals)
