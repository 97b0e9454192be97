"""Finding a model by its name or in a user's file, and building its estimator."""

import hashlib
import inspect
import sys
import traceback
import types
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any

import cloudpickle

from facepgm.errors import FacePGMError, ModelError, suggestion
from facepgm.recognition.conditions import Conditions
from facepgm.recognition.contract import (
    Builder,
    Target,
    abilities,
    declared_options,
    keyword_arguments,
    makes_network,
    settle_options,
)
from facepgm.recognition.names import MODELS, check_name

_FORMS = (
    "write either function(target) that returns a scikit-learn estimator over clips, or "
    "function(classes, dimension), with these very names, that returns a Network"
)


def find(model: str | Builder) -> Builder:
    """The builder for a catalogue name, "file.py:function", or a function of the user's."""
    if isinstance(model, str):
        check_name(model)
        if model.casefold() in MODELS:
            module, _, function = MODELS[model.casefold()].partition(":")
            model = getattr(import_module(f"{__package__}.models.{module}"), function)
        else:
            path, _, function = model.rpartition(":")
            model = function_from(Path(path), function)
    if not callable(model):
        raise ModelError(f"a model is a name or a function, not a {type(model).__name__}")
    return model


def name_of(model: str | Builder) -> str:
    """What results and recognisers call a model."""
    return PurePath(model).name if isinstance(model, str) else getattr(model, "__name__", "model")


def all_options(builder: Builder) -> dict[str, tuple[Any, Any]]:
    """The type and default of each option that the model takes."""
    if makes_network(builder):
        from facepgm.recognition.models import own

        return own.OPTIONS | declared_options(builder)
    return declared_options(builder)


def options_of(
    builder: Builder, given: Mapping[str, object] | Conditions, seed: int
) -> dict[str, Any]:
    """The value of each of the model's options: those given, and defaults for the rest."""
    declared = all_options(builder)
    if isinstance(given, Conditions):
        given = given.as_options(declared)
    return settle_options(declared, given, seed)


def build(
    model: str | Builder,
    targets: Sequence[Target],
    options: Mapping[str, object] | Conditions | None = None,
    seed: int = 0,
) -> Any:
    """An unfitted estimator over clips, for one target or, if the model is joint, for several."""
    builder = find(model)
    if not inspect.signature(builder).parameters:
        raise ModelError(f"it takes no parameters: {_FORMS}")
    able = abilities(builder)
    for target in targets:
        level = "frames" if target.per_frame else "clips"
        if level not in able.levels and not makes_network(builder):
            raise ModelError(
                f"it labels {' and '.join(able.levels)}, but {target.name!r} is a label of "
                f"{level}; `facepgm models --all` shows which models label {level}"
            )
    settled = options_of(builder, options or {}, seed)
    arguments = keyword_arguments(builder, settled)
    if makes_network(builder):
        from facepgm.recognition.models import own

        with running(builder):
            return own.around(builder, arguments, targets[0], settled)

    with running(builder):
        estimator = builder(tuple(targets) if able.jointly else targets[0], **arguments)
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise ModelError(f"it gave a {type(estimator).__name__}: {_FORMS}")
    for name, value in estimator.get_params().items():
        if name.endswith("random_state") and value is None:
            estimator.set_params(**{name: settled.get("seed", seed)})
    return estimator


def describe(builder: Builder) -> str:
    """The first paragraph of the builder's docstring, on one line."""
    return " ".join((builder.__doc__ or "").strip().split("\n\n")[0].split())


def module_from(path: Path) -> types.ModuleType:
    """Run a user's file as a module. It may import the files beside it."""
    source = path.read_bytes()
    # The name follows the text, so an edited file is never mistaken for its earlier self.
    name = "facepgm_model_" + hashlib.sha256(source).hexdigest()[:16]
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path.resolve())
    sys.path.insert(0, str(path.resolve().parent))
    try:
        with running(module, f"{path} failed to load"):
            exec(compile(source, module.__file__, "exec"), vars(module))
    finally:
        sys.path.append(sys.path.pop(0))
    # Worker processes cannot import a file by this name, so they are sent its contents.
    cloudpickle.register_pickle_by_value(module)
    return module


def function_from(path: Path, function: str) -> Any:
    module = module_from(path)
    if not hasattr(module, function):
        name = module.__name__
        own = [key for key, v in vars(module).items() if getattr(v, "__module__", None) == name]
        raise ModelError(f"{path} has no function {function!r}; {suggestion(function, own)}")
    return getattr(module, function)


@contextmanager
def running(code: Any, failure: str = "it failed") -> Iterator[None]:
    """Turn a slip in `code`, a module or a function, into a `ModelError` that names its line."""
    try:
        yield
    except FacePGMError:
        raise
    except (Exception, SystemExit) as error:
        file = getattr(code, "__file__", None) or getattr(code, "__globals__", {}).get("__file__")
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" at line {frame.lineno}" for frame in frames if frame.filename == file]
        message = f"{failure}{''.join(lines[-1:])}: {type(error).__name__}: {error}"
        raise ModelError(message) from error
