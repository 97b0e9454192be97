"""The file of a saved recogniser."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

from facepgm.errors import DataError
from facepgm.recognition.inputs import InputForm
from facepgm.recognition.own_code import module_from
from facepgm.recognition.snapshots import OwnCodeNeeded, Snapshot, restore, take
from facepgm.storage import archive
from facepgm.storage.encoding import UnlistedClassError

KIND, VERSION = "recogniser", 1

_Loaded = TypeVar("_Loaded")


def save(path: str | os.PathLike[str], parts: Mapping[str, Any]) -> None:
    content = take({**parts, "form": asdict(parts["form"])}, "the model")
    archive.write(path, KIND, content, VERSION)


def load(
    path: str | os.PathLike[str],
    make: Callable[..., _Loaded],
    code: str | os.PathLike[str] | Iterable[Any],
) -> _Loaded:
    if isinstance(code, str | os.PathLike):
        own = vars(module_from(Path(code)))
    else:
        named: list[Any] = list(code)
        own = {each.__name__: each for each in named}
    distributions = [each for each in own.values() if isinstance(each, type) and is_dataclass(each)]
    try:
        content = archive.read(path, KIND, VERSION, [*distributions, Snapshot])
    except UnlistedClassError as error:
        raise _own_code_needed(path, error.name, code) from None
    try:
        parts = restore(content, own)
        return make(**parts | {"form": InputForm(**parts["form"])})
    except OwnCodeNeeded as name:
        raise _own_code_needed(path, name, code) from None
    except Exception as error:
        # What a changed file sets off depends on the class that it names.
        raise DataError(
            f"{path} is damaged, or needs a newer facepgm or scikit-learn: "
            f"{type(error).__name__}: {error}"
        ) from error


def _own_code_needed(path: object, name: object, code: object) -> DataError:
    if isinstance(code, str | os.PathLike):
        return DataError(f"{path} needs {name}, which {code} does not define")
    return DataError(
        f"{path} needs {name}, which is not part of facepgm. Loading runs no code, so name the "
        "Python file that defines it, if you trust it: --code FILE.py, or code= in Python"
    )
