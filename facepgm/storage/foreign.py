"""Objects that are not facepgm's: those of scikit-learn, and those that the caller hands in.

Each is saved as its public name and its attributes. The module of the user's own is "". Opening a
file imports no other module, and calls nothing that the file chooses.
"""

import copyreg
import inspect
import sys
from collections.abc import Mapping
from dataclasses import is_dataclass
from importlib import import_module
from typing import Any

import numpy as np

from facepgm.errors import ModelError

_SCIKIT_LEARN = {
    "_loss", "calibration", "cluster", "compose", "covariance", "cross_decomposition",
    "decomposition", "discriminant_analysis", "dummy", "ensemble", "feature_selection",
    "gaussian_process", "impute", "isotonic", "kernel_approximation", "linear_model", "metrics",
    "mixture", "model_selection", "multiclass", "multioutput", "naive_bayes", "neighbors",
    "neural_network", "pipeline", "preprocessing", "random_projection", "svm", "tree",
}  # fmt: skip
# Functions that estimators take as settings, and that only compute.
_FUNCTIONS = {"sklearn.feature_selection": {"chi2", "f_classif", "mutual_info_classif"}}
_NEW = vars(copyreg)["__newobj__"]


class OwnCodeNeeded(Exception):
    """A file names a class or function of the user's that was not handed in."""


def refusal(what: str, where: str, remedy: str = "") -> ModelError:
    return ModelError(f"{where} holds {what}, which cannot be saved{remedy}")


def name_of(setting: Any, where: str) -> tuple[str, str]:
    """The module and name of a class or function that is held as a value."""
    module, name = _public_name(setting, where)
    if module and not _is_harmless(setting, module):
        raise refusal(name, where, "; call it from a function in your own file")
    return module, name


def named(module: str, name: str, own: Mapping[str, Any]) -> Any:
    """The inverse of `name_of`."""
    found = _look_up(module, name, own)
    if module and not _is_harmless(found, module):
        raise ValueError(f"{name} is no setting of an estimator")
    return found


def parts_of(value: Any, where: str) -> tuple[str, str, tuple[Any, ...], Any]:
    """An object's module and name, the arguments that make it, and its state."""
    kind = type(value)
    module, name = _public_name(kind, where)
    refused = refusal(f"a {name}", where)
    if module and not _is_open(module):
        raise refused
    try:
        make, arguments, *rest = value.__reduce_ex__(4)
    except TypeError:
        raise refused from None
    state, *items = rest or [None]
    # scikit-learn's compiled classes have a function of their own for `__new__`.
    if make is _NEW or make.__name__ == "newObj":
        arguments = arguments[1:]
    elif not (make is kind and _is_compiled(kind)):
        raise refused
    if any(items) or not (hasattr(value, "__setstate__") or isinstance(state, dict | None)):
        raise refused
    if module == "sklearn.pipeline" and "memory" in state:
        # A pipeline's cache is a folder of pickles, which a loaded file must not point to.
        state = state | {"memory": None}
    return module, name, arguments, state


def rebuilt(module: str, name: str, arguments: Any, state: Any, own: Mapping[str, Any]) -> Any:
    """The inverse of `parts_of`."""
    kind: Any = _look_up(module, name, own)
    if not isinstance(kind, type) or module == "numpy":
        raise ValueError(f"{name} is no class of an estimator")
    new: Any = kind.__new__
    built = kind(*arguments) if arguments and _is_compiled(kind) else new(kind, *arguments)
    if module and isinstance(state, dict) and hasattr(kind, "get_params"):
        # A setting that the estimator gained after the file was saved takes its default.
        settings = inspect.signature(kind).parameters.values()
        state = {s.name: s.default for s in settings if s.default is not s.empty} | state
    if state is not None and hasattr(built, "__setstate__"):
        built.__setstate__(state)
    elif state is not None:
        vars(built).update(state)
    return built


def own_class(name: str, own: Mapping[str, Any]) -> type:
    """A distribution of the user's. Its constructor will run, so nothing else may pass for one."""
    kind = _look_up("", name, own)
    if not (isinstance(kind, type) and (is_dataclass(kind) or issubclass(kind, tuple))):
        raise ValueError(f"{name} is no dataclass")
    return kind


def _public_name(thing: Any, where: str) -> tuple[str, str]:
    """The shortest public module that has it, and its name there."""
    name = getattr(thing, "__qualname__", None) or thing.__name__
    module = "numpy" if getattr(np, name, None) is thing else getattr(thing, "__module__", "") or ""
    if "<" in name or "." in name:
        raise refusal(name, where, "; define it at the top level of a file, with def or class")
    if module.partition(".")[0] not in {"facepgm", "sklearn", "numpy", *sys.stdlib_module_names}:
        return "", name
    public = module.partition("._")[0]
    return public if getattr(sys.modules.get(public), name, None) is thing else module, name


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
    return package == "sklearn" and part in _SCIKIT_LEARN and not any("test" in n for n in rest)


def _is_harmless(named: Any, module: str) -> bool:
    """Whether a class or function may be held as a value, and so be called by its holder."""
    if module == "numpy":
        return isinstance(named, np.ufunc) or named in np.sctypeDict.values()
    return named.__name__ in _FUNCTIONS.get(module, ())


def _is_compiled(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ".py"
    return _is_open(kind.__module__) and not file.endswith(".py")
