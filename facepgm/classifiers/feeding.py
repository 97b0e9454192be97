"""Sequences as a network's data, packed once for all that a fit asks of them."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.sequences import Sequences, counting_among, frame_labels
from facepgm.errors import DataError, ModelError
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete
from facepgm.inference.batch import UNOBSERVED, Batch, batch_of, pack
from facepgm.inference.model import Model
from facepgm.learning.em import Fit, Init, train


def declared(architecture: Callable[..., Network], **options: Any) -> Network:
    """`architecture(**options)`, always of the same variables, so that fits share their plans."""
    return _declared(architecture, pickle.dumps(options)).with_variables()


@lru_cache(maxsize=128)
def _declared(architecture: Callable[..., Network], options: bytes) -> Network:
    return architecture(**pickle.loads(options))


def shared_out(network: Network, values: Floats) -> dict[str, Floats]:
    """The columns of (frames, dimension) among the continuous variables, in their order."""
    columns, used = {}, 0
    for variable in network.variables:
        if isinstance(variable, Continuous):
            columns[variable.name] = values[:, used : (used := used + variable.dimension)]
    if used != values.shape[1]:
        raise ModelError(
            f"the continuous variables of {network.name!r} take {used} values a frame, but the "
            f"data has {values.shape[1]}"
        )
    return columns


def packed(network: Network, sequences: Sequences) -> Any:
    """A `Batch` of what `shared_out` gives, which stands for a list of clips."""
    columns = shared_out(network, sequences.frames)
    if network.inputs or any(network[name].static for name in columns):
        return pack(network, [shared_out(network, values) for values in sequences])
    return batch_of(network, {network[n]: own for n, own in columns.items()}, sequences.lengths)


def labelled(batch: Batch, name: str, states: Ints) -> Any:
    """With these state indices of the variable `name`, of which -1 is unobserved."""
    known = {name: states} if states.max() > UNOBSERVED else {}
    return replace(batch, columns=batch.columns | known)


def with_frame_labels(
    batch: Batch, variable: Discrete, sequences: Sequences, labels: Sequence[Ints]
) -> Any:
    """`labelled`, from a (frames,) array a sequence, which is checked."""
    every = np.concatenate(frame_labels(labels, sequences))
    if every.max() >= variable.size:
        raise DataError(f"frame labels must be whole numbers from -1 to {variable.size - 1}")
    return labelled(batch, variable.name, every)


def fit_network(
    start: Network | Model, batch: Any, init: Init, iterations: int, seed: int
) -> tuple[Model, dict[str, Floats]]:
    """The model after exactly `iterations` steps of EM, and its `histories_`."""
    fresh = init if isinstance(start, Network) else None
    fit = train(start, batch, init=fresh, iterations=iterations, tolerance=0, seed=seed)
    return fit.model, {"all": np.asarray(fit.history)}


def train_each_class(
    starts: Sequence[Network | Model],
    sequences: Sequences,
    labels: Ints,
    em: Callable[..., Fit],
    **options: Any,
) -> list[Fit]:
    """`em` on each class's own sequences, with floors and starting moments from all of them."""
    network = starts[0] if isinstance(starts[0], Network) else starts[0].network
    batch, fits = packed(network, sequences), []
    for label, start in enumerate(starts):
        own = np.flatnonzero(labels == label)
        part = batch.pieces(network, batch.bounds[own], batch.lengths[own])
        with counting_among(own):
            fits.append(em(start, part, moments_from=batch, **options))
    return fits
