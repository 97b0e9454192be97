"""Digests of everything on which a fit depends, so that a kept result is never stale."""

import hashlib
import pickle
import platform
import site
import sys
import sysconfig
import time
import uuid
from collections.abc import Iterable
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
    """A digest of facepgm's own source, which its version alone does not pin down."""
    return _contents(_PACKAGE.rglob("*.py"))


def code_digest() -> str:
    """A digest of facepgm, its libraries, and every file of the user's that has been imported."""
    installed = (
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "scripts")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(_PACKAGE),
    )
    roots = tuple(str(Path(root) / "_")[:-1] for root in installed)
    names = (getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()])
    outside = {Path(name) for name in names if isinstance(name, str) and not name.startswith(roots)}
    own = [path for path in outside if path.is_file() and _PACKAGE not in path.resolve().parents]
    # A file edited after its import no longer says what this process runs.
    edited = any(_LOADED < path.stat().st_mtime <= time.time() for path in own)
    return digest(package_digest(), versions(), _contents(own), edited and _THIS_PROCESS)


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


def _contents(paths: Iterable[Path]) -> str:
    return digest(*sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in paths))
