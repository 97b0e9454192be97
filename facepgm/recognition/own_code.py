"""Loading a user's Python file, and saying where their code failed."""

import hashlib
import sys
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cloudpickle

from facepgm.errors import FacePGMError, ModelError, suggestion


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
