"""Recognising what a path holds."""

import os
from dataclasses import replace
from pathlib import Path

from facepgm.data.ckplus import is_ckplus, read_ckplus
from facepgm.data.corpus import Corpus
from facepgm.data.gfe import is_gfe, read_gfe
from facepgm.data.unbc import is_unbc, read_unbc
from facepgm.data.writing import SIMULATED_MARK
from facepgm.errors import DataError

_LAYOUTS = ((is_ckplus, read_ckplus), (is_unbc, read_unbc), (is_gfe, read_gfe))


def read_corpus(path: str | os.PathLike[str]) -> Corpus:
    """Read CK+, UNBC-McMaster or GFE."""
    path = Path(path)
    for recognises, read in _LAYOUTS:
        if recognises(path):
            corpus = read(path)
            if (path / SIMULATED_MARK).exists():
                return replace(corpus, name=path.resolve().name, simulated=True)
            return corpus
    raise DataError(f"{path} is in no known layout")
