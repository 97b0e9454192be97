"""Values as JSON and a list of plain arrays, and back.

Anything but a scalar or a list becomes {tag: contents}. Decoding builds only the classes of the
table in `names`, and those that `foreign` allows.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facepgm.storage import foreign, names

# Each type's tag, its plain form, and the way back.
_VALUES: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "dict": (Mapping, lambda pairs: list(map(list, pairs.items())), dict),
    "set": (set, lambda items: sorted(items, key=repr), set),
    "frozenset": (frozenset, lambda items: sorted(items, key=repr), frozenset),
    "range": (range, lambda r: [r.start, r.stop, r.step], lambda ends: range(*ends)),
    "slice": (slice, lambda s: [s.start, s.stop, s.step], lambda ends: slice(*ends)),
    "dtype": (np.dtype, str, np.dtype),
    "masked": (
        np.ma.MaskedArray,
        lambda array: [array.data, np.ma.getmaskarray(array)],
        lambda parts: np.ma.MaskedArray(*parts),
    ),
    # Only further training would draw from these.
    "random": (np.random.RandomState, lambda _: 0, np.random.RandomState),
    "generator": (np.random.Generator, lambda _: 0, np.random.default_rng),
}


def encode(content: Any, whole: str) -> tuple[Any, list[NDArray[Any]]]:
    """`content` as JSON's types, and its arrays, each once. `whole` names it in an error."""
    arrays: dict[int, tuple[int, NDArray[Any]]] = {}

    def fields(owner: str, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: plain(value, f"{owner}.{name}") for name, value in values.items()}

    def plain(value: Any, where: str) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        for tag, (kind, simplified, _) in _VALUES.items():
            if isinstance(value, kind):
                return {tag: plain(simplified(value), where)}
        if isinstance(value, np.ndarray) and value.dtype != object:
            return {"array": arrays.setdefault(id(value), (len(arrays), value))[0]}
        if isinstance(value, np.ndarray):
            return {"objects": [value.shape, plain(value.ravel().tolist(), where)]}
        if type(value) is list:
            return [plain(each, where) for each in value]
        if type(value) is tuple:
            return {"tuple": plain(list(value), where)}
        if name := names.name_of(value.__class__):
            return {"object": [name, fields(name, _attributes(value, name))]}
        if callable(value) and hasattr(value, "__name__"):
            return {"name": foreign.name_of(value, where)}
        if _is_declared(value):
            name = type(value).__name__
            given = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
            return {"own": [name, fields(name, given)]}
        module, name, arguments, state = foreign.parts_of(value, where)
        if isinstance(state, dict):
            state = {"dict": [[key, plain(each, f"{name}.{key}")] for key, each in state.items()]}
        else:
            state = plain(state, name)
        return {"instance": [module, name, plain(arguments, name), state]}

    return plain(content, whole), [array for _, array in arrays.values()]


def decode(encoded: Any, arrays: list[NDArray[Any]], own: Mapping[str, Any]) -> Any:
    """The inverse of `encode`. `own` holds the user's classes and functions by name."""

    def fields(values: dict[str, Any]) -> dict[str, Any]:
        return {name: build(value) for name, value in values.items()}

    def build(node: Any) -> Any:
        if not isinstance(node, dict):
            return list(map(build, node)) if isinstance(node, list) else node
        ((tag, contents),) = node.items()
        match tag, contents:
            case "array", int(place):
                return arrays[place]
            case "objects", [shape, items]:
                return np.fromiter(build(items), dtype=object).reshape(shape)
            case "tuple", items:
                return tuple(build(items))
            case "object", [name, values]:
                return _built(name, fields(values))
            case "own", [name, values]:
                return foreign.own_class(name, own)(**fields(values))
            case "name", [module, name]:
                return foreign.named(module, name, own)
            case "instance", [module, name, arguments, state]:
                return foreign.rebuilt(module, name, build(arguments), build(state), own)
        return _VALUES[tag][2](build(contents))

    return build(encoded)


def _is_declared(value: object) -> bool:
    """A user's distribution is built again by its constructor, which may check or derive."""
    return dataclasses.is_dataclass(value) and hasattr(value, "log_density")


def _attributes(value: object, name: str) -> dict[str, Any]:
    listed = names.attributes_of(name)
    fitted = [each for each in getattr(value, "__dict__", ()) if each.endswith("_")]
    for each in set(fitted) - set(listed):
        raise foreign.refusal(each, name, "; it is not in the table of storage/names.py")
    return {each: getattr(value, each) for each in listed if each in fitted or each[-1] != "_"}


def _built(name: str, values: dict[str, Any]) -> Any:
    if name not in names.SAVED:
        raise ValueError(f"this release has no {name}")
    listed = names.attributes_of(name)
    for each in values.keys() - set(listed):
        raise ValueError(f"a {name} has no {each}")
    fitted = {each: values.pop(each) for each in listed if each[-1] == "_" and each in values}
    built = names.class_of(name)(**values)
    if fitted:
        vars(built).update(fitted)
        if lacking := [each for each in listed if not hasattr(built, each)]:
            raise ValueError(f"its {name} lacks {', '.join(lacking)}")
    return built
