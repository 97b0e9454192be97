"""Fitted estimators as plain data, and back, with no code in between.

A snapshot names a class and holds its attributes. Restoring it builds only classes of facepgm's
models and of scikit-learn, and those that the caller hands in. It never imports any other module.
"""

import copyreg
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np

from facepgm.errors import ModelError
from facepgm.graph.network import Network
from facepgm.inference.model import Model

_PACKAGES = {
    "facepgm": {
        "classifiers", "distributions", "face", "features", "hankel", "recognition", "video",
    },
    "sklearn": {
        "_loss", "calibration", "cluster", "compose", "covariance", "cross_decomposition",
        "decomposition", "discriminant_analysis", "dummy", "ensemble", "feature_selection",
        "gaussian_process", "impute", "isotonic", "kernel_approximation", "linear_model", "metrics",
        "mixture", "model_selection", "multiclass", "multioutput", "naive_bayes", "neighbors",
        "neural_network", "pipeline", "preprocessing", "random_projection", "svm", "tree",
    },
}  # fmt: skip
# Functions that estimators take as settings, and that only compute.
_FUNCTIONS = {"sklearn.feature_selection": {"chi2", "f_classif", "mutual_info_classif"}}
_NEW = vars(copyreg)["__newobj__"]

# Values that an archive lacks: their type, their plain form, and the way back.
_VALUES: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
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


@dataclass(frozen=True)
class Snapshot:
    """`form` is "object", "name" (a class or function itself), or a key of `_VALUES`.

    `module` is empty for what the user wrote.
    """

    form: str
    module: str = ""
    name: str = ""
    arguments: Any = ()
    state: Any = None


class OwnCodeNeeded(Exception):
    """A snapshot names a class or function of the user's that was not handed in."""


def take(value: Any, where: str) -> Any:
    """`value` with a `Snapshot` for each object in it. `where` names it in an error."""
    if value is None or isinstance(value, bool | int | float | str | np.generic | Model | Network):
        return value
    for form, (kind, plain, _) in _VALUES.items():
        if isinstance(value, kind):
            return Snapshot(form, state=take(plain(value), where))
    if type(value) in (list, tuple) or isinstance(value, np.ndarray | dict):
        return _map(lambda item: take(item, where), value)
    if callable(value) and hasattr(value, "__name__"):
        module, name = _name_of(value, where)
        if module and not _is_harmless(value, module):
            raise _refusal(name, where, "; call it from a function in your own file")
        return Snapshot("name", module, name)
    return _take_object(value, where)


def restore(value: Any, own: Mapping[str, Any]) -> Any:
    """The inverse of `take`. `own` holds the user's classes and functions by name."""
    if not isinstance(value, Snapshot):
        return _map(lambda item: restore(item, own), value)
    if value.form in _VALUES:
        return _VALUES[value.form][2](restore(value.state, own))
    found = _look_up(value.module, value.name, own)
    if value.form == "name":
        if value.module and not _is_harmless(found, value.module):
            raise ValueError(f"{value.name} is no setting of an estimator")
        return found
    if value.form != "object" or not isinstance(found, type) or value.module == "numpy":
        raise ValueError(f"{value.name} is no class of an estimator")
    arguments, state = restore(value.arguments, own), restore(value.state, own)
    new: Any = found.__new__
    built = found(*arguments) if arguments and _is_compiled(found) else new(found, *arguments)
    if value.module and isinstance(state, dict):
        state = _defaults(found) | state
    if state is not None and hasattr(built, "__setstate__"):
        built.__setstate__(state)
    elif state is not None:
        vars(built).update(state)
    return built


def _defaults(kind: type) -> dict[str, Any]:
    """A setting that an estimator gained after the file was saved takes its default."""
    if not (hasattr(kind, "get_params") or is_dataclass(kind)):
        return {}
    settings = inspect.signature(kind).parameters.values()
    return {each.name: each.default for each in settings if each.default is not each.empty}


def _take_object(value: Any, where: str) -> Snapshot:
    kind = type(value)
    module, name = _name_of(kind, where)
    if module and not _is_open(module):
        raise _refusal(f"a {name}", where)
    try:
        reduced: Any = value.__reduce_ex__(4)
    except TypeError:
        raise _refusal(f"a {name}", where) from None
    make, arguments, *rest = reduced
    state, *items = rest or [None]
    # scikit-learn's compiled classes have a function of their own for `__new__`.
    if make is _NEW or make.__name__ == "newObj":
        arguments = arguments[1:]
    elif not (make is kind and _is_compiled(kind)):
        raise _refusal(f"a {name}", where)
    if any(items) or not (hasattr(value, "__setstate__") or isinstance(state, dict | None)):
        raise _refusal(f"a {name}", where)
    if isinstance(state, dict):
        # A pipeline's cache is a folder of pickles, which a loaded file must not point to.
        cache = {"memory": None} if module == "sklearn.pipeline" and "memory" in state else {}
        state = {key: take(item, f"{name}.{key}") for key, item in (state | cache).items()}
    else:
        state = take(state, name)
    return Snapshot("object", module, name, take(arguments, name), state)


def _name_of(named: Any, where: str) -> tuple[str, str]:
    """The shortest public module that has it, or "" for the user's own, and its name there."""
    name = getattr(named, "__qualname__", None) or named.__name__
    module = "numpy" if getattr(np, name, None) is named else getattr(named, "__module__", "") or ""
    if "<" in name or "." in name:
        raise _refusal(name, where, "; define it at the top level of a file, with def or class")
    if module.partition(".")[0] not in {*_PACKAGES, "numpy", *sys.stdlib_module_names}:
        return "", name
    public = module.partition("._")[0]
    return public if getattr(sys.modules.get(public), name, None) is named else module, name


def _look_up(module: str, name: str, own: Mapping[str, Any]) -> Any:
    if not module:
        if name not in own:
            raise OwnCodeNeeded(name)
        return own[name]
    if module == "numpy":
        return vars(np)[name]
    if not _is_open(module):
        raise ValueError(f"{module} holds no estimators")
    found = vars(import_module(module))[name]
    # A module also holds whatever it imports.
    if not _is_open(getattr(found, "__module__", "")):
        raise ValueError(f"{name} is no part of {module}")
    return found


def _is_open(module: str) -> bool:
    package, part, *rest = *module.split("."), ""
    tools = any("test" in name for name in rest)
    return part in _PACKAGES.get(package, ()) and not tools


def _is_harmless(named: Any, module: str) -> bool:
    """Whether a class or function may be held as a value, and so be called by its holder."""
    if module == "numpy":
        return isinstance(named, np.ufunc) or named in np.sctypeDict.values()
    return named.__name__ in _FUNCTIONS.get(module, ())


def _is_compiled(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ".py"
    return _is_open(kind.__module__) and not file.endswith(".py")


def _map(change: Callable[[Any], Any], value: Any) -> Any:
    """A container with each item changed; anything else as it is."""
    if isinstance(value, dict):
        return {key: change(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(change, value))
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.fromiter(map(change, value.flat), object).reshape(value.shape)
    return value


def _refusal(what: str, where: str, remedy: str = "") -> ModelError:
    return ModelError(f"{where} holds {what}, which cannot be saved{remedy}")
