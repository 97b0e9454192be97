"""HTK's model definitions as facepgm models, and back as a master macro file."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats
from facepgm.distributions.table import Table
from facepgm.errors import DataError, ModelError
from facepgm.files import replacing
from facepgm.inference.model import Model
from facepgm.interop.common import cannot
from facepgm.interop.hmms import Given, Hmm, Mixtures, as_hmm, as_model, roles_in, stacked
from facepgm.interop.htk.grammar import Definition, Parser
from facepgm.interop.htk.parameters import kind_code, kind_name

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
    """The HMMs in HTK's definition files, by name.

    paths: text or binary files; give files of macros before those that use them.
    without_tee: a tee model, which can pass from entry to exit without a frame, is refused. This
        removes that move instead, and scales the other entries up.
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


def write_htk(
    models: Model | Mapping[str, Model],
    path: str | os.PathLike[str],
    *,
    given: Given = None,
    exit_probability: float | None = None,
    kind: str | None = None,
) -> None:
    """Write HTK's text definitions. Tied covariances become macros.

    models: {name: model}, or one model, which gets the file's name.
    path: the file to write.
    given: {static variable: state}, which picks one HMM of a model that has several.
    exit_probability: an HTK model ends by an exit transition. A chain that has not learned those is
        refused, unless this is given to the states in which it may end; that changes its scores.
    kind: the parameter kind; by default that of a set from `read_htk`, or else USER.
    """
    kind = kind_name(kind_code(kind or getattr(models, "kind", None) or "USER"))
    if exit_probability is not None and not 0 < exit_probability < 1:
        raise ModelError(f"exit_probability must lie between 0 and 1, not {exit_probability}")
    named = {Path(path).stem: models} if isinstance(models, Model) else models
    macros: dict[str, list[str]] = {}
    bodies: list[str] = []
    dimensions = {}
    for name, model in named.items():
        hmm, roles = as_hmm(model, "HTK", given), roles_in(model.network, "HTK", given)
        if not isinstance(hmm.output, Mixtures):
            cannot("HTK", roles.output.name, "definitions are written for Gaussian outputs only")
        transitions = _transitions(hmm, roles.chain.name, exit_probability)
        dimensions[hmm.output.gaussian.means.shape[-1]] = name
        size = len(transitions)
        bodies += [f"~h {_quoted(name)}", "<BEGINHMM>", f"<NUMSTATES> {size}"]
        bodies += _states(str(name), hmm.output, macros)
        bodies += [f"<TRANSP> {size}", *map(_row, transitions), "<ENDHMM>"]
    if len(dimensions) != 1:
        sizes = ", ".join(f"{name!r} has {size}" for size, name in dimensions.items())
        raise ModelError(f"an HTK file needs models of one dimension: {sizes or 'there are none'}")
    (dimension,) = dimensions
    full = any(line.startswith(("<INVCOVAR>", "~i")) for line in bodies)
    options = f"<VECSIZE> {dimension}<NULLD><{kind}><{'FULLC' if full else 'DIAGC'}>"
    shared = [line for macro, lines in macros.items() for line in (macro, *lines)]
    lines = ["~o", f"<STREAMINFO> 1 {dimension}", options, *shared, *bodies, ""]
    with replacing(path) as draft:
        draft.write_bytes("\n".join(lines).encode("ascii"))


def _transitions(hmm: Hmm, chain: str, exit_probability: float | None) -> Floats:
    moves, exits = hmm.chain.probabilities, hmm.final
    if hmm.end != "learned":
        if exit_probability is None:
            remedy = 'train with end="learned" in its topology, or pass exit_probability='
            cannot("HTK", chain, f"it has no exit probabilities; {remedy}")
        exits = exits * exit_probability
        moves = moves * (1 - exits[:, None])
    matrix = np.zeros((len(moves) + 2,) * 2)
    matrix[0, 1:-1], matrix[1:-1, 1:-1], matrix[1:-1, -1] = hmm.start, moves, exits
    return matrix


def _states(name: str, mixtures: Mixtures, macros: dict[str, list[str]]) -> Iterator[str]:
    gaussian, count = mixtures.gaussian, mixtures.weights.shape[1]
    dimension, full = gaussian.means.shape[-1], gaussian.covariances is not None
    for state, weights in enumerate(mixtures.weights):
        yield f"<STATE> {state + 2}"
        if count > 1:
            yield f"<NUMMIXES> {count}"
        for component in np.flatnonzero(weights).tolist():
            at = state, component
            if count > 1:
                yield f"<MIXTURE> {component + 1} {weights[component]:e}"
            yield from (f"<MEAN> {dimension}", _row(gaussian.means[at]))
            if gaussian.covariances is None:
                spread = [f"<VARIANCE> {dimension}", _row(gaussian.variances[at])]
                log_determinant = np.log(gaussian.variances[at]).sum()
            else:
                inverse = np.linalg.inv(gaussian.covariances[at])
                rows = (_row(row[index:]) for index, row in enumerate(inverse))
                spread = [f"<INVCOVAR> {dimension}", *rows]
                log_determinant = np.linalg.slogdet(gaussian.covariances[at])[1]
            if mixtures.tied:
                own = [f"_{at[axis] + 2 - axis}" for axis in (0, 1) if axis not in mixtures.tied]
                macro = f"~{'i' if full else 'v'} {_quoted(name + '_cov' + ''.join(own))}"
                macros[macro], spread = spread, [macro]
            yield from spread
            yield f"<GCONST> {dimension * np.log(2 * np.pi) + log_determinant:e}"


def _row(values: Iterable[float]) -> str:
    return "".join(f" {value:e}" for value in values)


def _quoted(name: object) -> str:
    """HTK takes any byte as a backslash and three octal digits."""
    plain = set(range(32, 127)) - set(b'"\\')
    letters = (chr(byte) if byte in plain else f"\\{byte:03o}" for byte in str(name).encode())
    return f'"{"".join(letters)}"'
