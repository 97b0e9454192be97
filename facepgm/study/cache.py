"""Finished fits on disk, under digests of everything on which they depend."""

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
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np

from facepgm.arrays import Floats
from facepgm.errors import FacePGMError
from facepgm.storage import archive
from facepgm.storage.foreign import OwnCodeNeeded

_PACKAGE = Path(__file__).resolve().parents[1]
_LIBRARIES = ("facepgm", "numpy", "scipy", "numba", "scikit-learn", "pandas", "kmedoids", "pgmpy")
_LOADED = time.time()
_THIS_PROCESS = uuid.uuid4().hex

_KIND = "study fit"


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


@dataclass(frozen=True, eq=False)
class Outcome:
    """`probabilities` holds a (rows, classes) array for each stage and, within it, each target.

    `measures` are those of a job that predicts no labels.
    `imported` names the user's Python files that the process had imported by the end of the fit.
    """

    probabilities: list[list[Floats]] = field(default_factory=list)
    train_seconds: float = np.nan
    predict_seconds: float = np.nan
    histories: dict[str, Floats] = field(default_factory=dict)
    measures: dict[str, Floats] = field(default_factory=dict)
    model: Any = None
    warnings: tuple[str, ...] = ()
    imported: tuple[str, ...] = ()
    error: str | None = None


class Store:
    """Keeps successful outcomes in `folder`; with no folder it keeps nothing.

    A key covers the user's files that are imported when the store is opened. Those that a fit
    imports later are known only afterwards, so their digest is kept beside its outcome.
    """

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        self.folder = None if folder is None else Path(folder)
        self._in_keys, self._opened = {str(path) for path, _ in own_modules()}, time.time()
        if self.folder is not None:
            self.folder.mkdir(parents=True, exist_ok=True)

    def get(self, key: str) -> Outcome | None:
        """The kept outcome. One that is missing, damaged or stale is None, and runs again."""
        if self.folder is None:
            return None
        try:
            code, parts = archive.read(self.folder / key, _KIND, tuple)
        except (FacePGMError, OwnCodeNeeded):
            return None
        return Outcome(**parts) if code == contents(map(Path, parts["imported"])) else None

    def put(self, key: str, outcome: Outcome) -> None:
        late = tuple(name for name in outcome.imported if name not in self._in_keys)
        uncertain = any(edited_since(Path(name), self._opened) for name in late)
        if self.folder is None or outcome.error is not None or uncertain:
            return
        code, parts = contents(map(Path, late)), vars(outcome) | {"imported": late}
        try:
            archive.write(self.folder / key, _KIND, (code, parts))
        except FacePGMError:
            # A user's own distribution need not be savable; the report then lacks its picture.
            archive.write(self.folder / key, _KIND, (code, parts | {"model": None}))
