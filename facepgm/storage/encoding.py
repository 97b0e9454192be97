"""Values as JSON and a list of plain arrays, and back. Only the listed classes are ever built."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facepgm.distributions.additive import AdditiveGaussian
from facepgm.distributions.exemplar import HankelExemplar
from facepgm.distributions.gaussian import Gaussian, GaussianOptions
from facepgm.distributions.table import Table
from facepgm.errors import DataError, ModelError
from facepgm.graph.network import Network
from facepgm.graph.topologies import Topology
from facepgm.graph.variables import Continuous, Discrete, Parent
from facepgm.inference.model import Model

_BUILT_IN = (
    AdditiveGaussian,
    Continuous,
    Discrete,
    Gaussian,
    GaussianOptions,
    HankelExemplar,
    Model,
    Network,
    Parent,
    Table,
    Topology,
)


def encode(value: Any, arrays: dict[int, tuple[int, NDArray[Any]]]) -> Any:
    """Anything but a scalar or a list becomes {tag: contents}.

    `arrays` gathers each array once, by its id, with its place in their order.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        return {"array": arrays.setdefault(id(value), (len(arrays), value))[0]}
    if isinstance(value, np.ndarray):
        return {"objects": [value.shape, encode(value.ravel().tolist(), arrays)]}
    if isinstance(value, list):
        return [encode(each, arrays) for each in value]
    if type(value) is tuple:
        return {"tuple": encode(list(value), arrays)}
    if isinstance(value, Mapping):
        return {"dict": [encode(list(pair), arrays) for pair in value.items()]}
    fields = {name: encode(each, arrays) for name, each in _arguments(value).items()}
    return {"object": [type(value).__name__, fields]}


def _arguments(value: Any) -> dict[str, Any]:
    """The keyword arguments that build the value again."""
    if isinstance(value, Model):
        return {"network": value.network, "parameters": value.parameters}
    if isinstance(value, Network):
        return {"name": value.name, "variables": value.variables}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {e.name: getattr(value, e.name) for e in dataclasses.fields(value) if e.init}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())
    raise ModelError(
        f"a {type(value).__name__} cannot be saved: only numbers, text, arrays, lists, dicts and "
        "dataclasses of them can"
    )


def decode(encoded: Any, arrays: list[NDArray[Any]], types: Iterable[type], source: str) -> Any:
    classes = {each.__name__: each for each in (*types, *_BUILT_IN)}

    def build(node: Any) -> Any:
        match node:
            case {"array": int(place)}:
                return arrays[place]
            case {"objects": [shape, items]}:
                return np.fromiter(build(items), dtype=object).reshape(shape)
            case {"tuple": items}:
                return tuple(build(items))
            case {"dict": pairs}:
                return dict(build(pairs))
            case {"object": [name, fields]} if name in classes:
                return classes[name](**{key: build(each) for key, each in fields.items()})
            case {"object": [name, _]}:
                raise UnlistedClassError(source, name)
            case dict():
                raise ValueError(f"unknown tag {list(node)}")
            case list():
                return [build(each) for each in node]
        return node

    return build(encoded)


class UnlistedClassError(DataError):
    """The file names a class that the caller did not list."""

    def __init__(self, source: str, name: str) -> None:
        super().__init__(source, name)
        self.source, self.name = source, name

    def __str__(self) -> str:
        return (
            f"{self.source} holds a {self.name}. Loading runs no code from the file, so list that "
            f"class: distributions=[{self.name}]"
        )
