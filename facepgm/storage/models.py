"""Saving and loading one model."""

import os
from collections.abc import Iterable

from facepgm.errors import DataError
from facepgm.inference.model import Model
from facepgm.storage import archive

VERSION = 1


def save(model: Model, path: str | os.PathLike[str]) -> None:
    archive.write(path, "model", model, VERSION)


def load(path: str | os.PathLike[str], distributions: Iterable[type] = ()) -> Model:
    """A saved model. `distributions` lists the classes of your own that it uses."""
    model = archive.read(path, "model", VERSION, distributions)
    if not isinstance(model, Model):
        raise DataError(f"{path} is damaged: it holds no model")
    return model
