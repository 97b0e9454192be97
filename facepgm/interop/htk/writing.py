"""Models as an HTK master macro file, in text."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats
from facepgm.errors import ModelError
from facepgm.files import replacing
from facepgm.inference.model import Model
from facepgm.interop.hmms import Given, Hmm, Mixtures, as_hmm, cannot, roles_in
from facepgm.interop.htk.kinds import kind_code, kind_name


def write_htk(
    models: Model | Mapping[str, Model],
    path: str | os.PathLike[str],
    *,
    given: Given = None,
    exit_probability: float | None = None,
    kind: str | None = None,
) -> None:
    """Write models by name, or one model under the file's name. Tied covariances become macros.

    An HTK model ends by an exit transition. A chain that has not learned those is refused, unless
    `exit_probability` is given to the states in which it may end; that changes its scores.
    `kind` is the parameter kind: by default that of a set from `read_htk`, or else USER.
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
