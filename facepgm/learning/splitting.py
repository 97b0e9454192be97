"""Grows mixtures by splitting their heaviest components."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.distributions.table import Table
from facepgm.errors import ModelError, check_count
from facepgm.graph.checks import MAX_STATES, refuse
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, Parent, Variable
from facepgm.inference.batch import Batch
from facepgm.inference.model import Model


def split_mixtures(model: Model, size: int | Mapping[str, int]) -> Model:
    """A model with larger mixtures, to train on from.

    model: whose heaviest components are split
    size:  the components of every mixture, or of each by its variable's name
    """
    network = model.network
    found = mixtures(network)
    sizes = dict(size) if isinstance(size, Mapping) else dict.fromkeys(found, size)
    if not sizes:
        raise ModelError(f"{network!r} has no mixture to split")
    for name, wanted in sizes.items():
        check_count(f"the size of {name!r}", wanted, most=MAX_STATES)
        if network[name].name not in found:
            refuse(
                name,
                "it is not a mixture: a slice-local parent of learned continuous variables only",
            )
        if wanted < found[name].size:
            refuse(
                name, f"it has {found[name].size} components, and splitting cannot leave {wanted}"
            )
    return Model(*split(network, model.parameters, sizes))


def mixtures(network: Network) -> dict[str, Discrete]:
    """Unnamed slice-local variables whose children are all continuous, one for each such child."""
    sharing = {
        name for each in network.variables if each.same_as for name in (each.name, each.same_as)
    }

    def is_open(variable: Variable) -> bool:
        return not (
            variable.static or variable.frozen or variable.initial or variable.name in sharing
        )

    found: dict[str, Discrete] = {}
    taken: set[str] = set()
    for variable in reversed(network.variables):
        if (
            not isinstance(variable, Discrete)
            or variable.labels
            or variable.has_lag
            or variable.inputs
        ):
            continue
        children = _children(network, variable.name)
        learned = [
            child.name
            for child in children
            if isinstance(child, Continuous) and is_open(child) and child.name not in taken
            if child.family.movable
        ]
        if is_open(variable) and children and len(learned) == len(children):
            found[variable.name] = variable
            taken.update(learned)
    return found


def mixture_sizes(network: Network, batch: Batch) -> list[dict[str, int]]:
    """The hidden mixtures at 1 component, then doubled until each has its declared size."""
    hidden = {
        name: each.size for name, each in mixtures(network).items() if name not in batch.columns
    }
    doublings = (max(hidden.values(), default=1) - 1).bit_length()
    return [
        {name: min(2**step, size) for name, size in hidden.items()} for step in range(doublings + 1)
    ]


def resized(network: Network, sizes: Mapping[str, int]) -> Network:
    return network.with_variables(*(_of_size(network[n], size) for n, size in sizes.items()))


@lru_cache(maxsize=1024)
def _of_size(mixture: Discrete, size: int) -> Discrete:
    """Always the same variable, so that a network that is trained again finds its plans."""
    return replace(mixture, size=size)


def split(
    network: Network, values: Mapping[str, Any], sizes: Mapping[str, int]
) -> tuple[Network, dict[str, Any]]:
    grown = dict(values)
    for name, size in sizes.items():
        while grown[name].probabilities.shape[-1] < size:
            grown |= _split_once(network, network[name], grown, size)
    return resized(network, sizes), grown


def _children(network: Network, name: str) -> list[Variable]:
    return [each for each in network.variables if any(parent.name == name for parent in each.axes)]


def _split_once(
    network: Network, mixture: Variable, values: Mapping[str, Any], size: int
) -> dict[str, Any]:
    """Split each of the heaviest components once, to reach `size` or double, whichever is less."""
    weights: Floats = values[mixture.name].probabilities
    children = _children(network, mixture.name)
    count = min(weights.shape[-1], size - weights.shape[-1])
    # Wherever components or their covariances are shared, the same ones must split.
    pooled = tuple(
        axis
        for axis, parent in enumerate(mixture.parents)
        if not all(_is_own(child, parent, mixture.name) for child in children)
    )
    order = np.argsort(-weights.mean(axis=pooled, keepdims=True), axis=-1, kind="stable")
    heaviest = order[..., :count]
    originals = np.broadcast_to(np.arange(weights.shape[-1]), order.shape)
    sources = np.concatenate([originals, heaviest], axis=-1)
    signs = np.zeros(sources.shape)
    np.put_along_axis(signs, heaviest, 1, axis=-1)
    signs[..., -count:] = -1

    grown: dict[str, Any] = {
        mixture.name: Table(np.take_along_axis(weights, sources, axis=-1) / (1 + np.abs(signs)))
    }
    family = (*mixture.parents, Parent(mixture.name))
    for child in children:
        grown[child.name] = _split_child(
            child,
            values[child.name],
            child.axes.index(family[-1]),
            _aligned(sources, family, child.axes),
            _aligned(signs, family, child.axes),
        )
    return grown


def _is_own(child: Any, parent: Parent, mixture: str) -> bool:
    tied = [child.axes[axis] for axis in child.family.tied_axes]
    return parent in child.axes and (parent not in tied or Parent(mixture) in tied)


def _aligned(array: Any, axes: tuple[Parent, ...], wanted: tuple[Parent, ...]) -> Any:
    """An array over `axes` as one that broadcasts over `wanted`; what it drops has length 1."""
    order = sorted(
        range(len(axes)), key=lambda i: wanted.index(axes[i]) if axes[i] in wanted else -1
    )
    shape = [array.shape[axes.index(axis)] if axis in axes else 1 for axis in wanted]
    return array.transpose(order).reshape(shape)


def _split_child(child: Any, distribution: Any, axis: int, sources: Ints, signs: Floats) -> Any:
    def copied(part: Floats) -> Floats:
        index = sources.reshape(sources.shape + (1,) * (part.ndim - sources.ndim))
        return np.take_along_axis(part, index, axis=axis)

    parts = child.family.named(distribution)
    size = next(iter(parts.values())).shape[axis]
    copies = replace(distribution, **{name: copied(part) for name, part in parts.items()})
    return child.family.parted(copies, signs, size)
