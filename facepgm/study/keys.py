"""Digests of everything on which a fit depends, so that a kept result is never stale."""

import hashlib
import os
import pickle
import platform
import site
import sys
import sysconfig
import time
import uuid
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

import cloudpickle
import joblib

_PACKAGE = Path(__file__).resolve().parents[1]
_LIBRARIES = ("facepgm", "numpy", "scipy", "numba", "scikit-learn", "pandas", "kmedoids", "pgmpy")
_LOADED = time.time()
_THIS_PROCESS = uuid.uuid4().hex


def digest(*parts: object) -> str:
    """A digest of strings, numbers and tuples of them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def contents(paths: Iterable[Path]) -> str:
    """A digest of what these files hold, for those that exist."""
    return digest(*sorted(hashlib.sha256(p.read_bytes()).hexdigest() for p in paths if p.is_file()))


def versions() -> dict[str, str]:
    """Python's version, and those of the libraries that compute results."""
    found = {"python": platform.python_version()}
    for library in (*_LIBRARIES, "pomegranate", "torch"):
        installed = next(iter(metadata.distributions(name=library)), None)
        if installed is not None:
            found[library] = installed.version
    return found


@cache
def package_digest() -> str:
    """A digest of the source on which fits depend, which a version alone does not pin down."""
    above = (_PACKAGE / "cli", _PACKAGE / "report")
    return contents(p for p in _PACKAGE.rglob("*.py") if not any(map(p.is_relative_to, above)))


def code_digest() -> str:
    """A digest of facepgm, the installed packages, and each imported file of the user's."""
    own = list(own_modules())
    edited = [_import_token(spec) for path, spec in own if edited_since(path, _LOADED)]
    # A user's estimator may come from any installed package; these folders' names hold versions.
    packages = sorted(found.name for root in _roots() for found in Path(root).glob("*.dist-info"))
    return digest(package_digest(), versions(), packages, contents({p for p, _ in own}), edited)


def own_modules() -> Iterator[tuple[Path, object]]:
    """The file and spec of each imported module that is neither installed nor facepgm's."""
    roots = _roots()
    for module in [*sys.modules.values()]:
        attributes = getattr(module, "__dict__", {})
        name = attributes.get("__file__")
        if isinstance(name, str) and not name.startswith(roots) and Path(name).is_file():
            path = Path(name).resolve()
            if _PACKAGE not in path.parents:
                yield path, attributes.get("__spec__")


def edited_since(path: Path, moment: float) -> bool:
    return path.is_file() and moment < path.stat().st_mtime <= time.time()


def estimator_digest(estimator: object) -> str:
    """A digest of an unfitted estimator's class and parameters."""
    by_value = cloudpickle.dumps(estimator)
    # Code typed into a notebook has no file, so only its pickled body can stand for it.
    typed_in = b"__main__" in by_value and not hasattr(sys.modules["__main__"], "__file__")
    if not typed_in:
        try:
            return str(joblib.hash(estimator))
        except (pickle.PicklingError, AttributeError):
            pass
    return hashlib.sha256(by_value).hexdigest()


def _import_token(spec: object) -> str:
    """Stands for one import of a file that was edited since, and so no longer says what runs."""
    if spec is None:
        return _THIS_PROCESS
    # Reloading a module gives it a new spec.
    return str(vars(spec).setdefault("facepgm_token", uuid.uuid4().hex))


def _roots() -> tuple[str, ...]:
    """The folders of installed code, each with a closing separator."""
    installed = (
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "scripts")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(_PACKAGE),
    )
    return tuple(f"{Path(root)}{os.sep}" for root in installed)
