"""Finished fits on disk, one file a key."""

import os
from pathlib import Path

from facepgm.errors import FacePGMError
from facepgm.storage import archive
from facepgm.study.jobs import Outcome

_KIND, _VERSION = "study fit", 1


class Store:
    """Keeps successful outcomes in `folder`; with no folder it keeps nothing."""

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        self.folder = None if folder is None else Path(folder)
        if self.folder is not None:
            self.folder.mkdir(parents=True, exist_ok=True)

    def get(self, key: str) -> Outcome | None:
        """The kept outcome. One that is missing or damaged is None, so its job runs again."""
        if self.folder is None or not (self.folder / key).exists():
            return None
        try:
            return Outcome(**archive.read(self.folder / key, _KIND, _VERSION))
        except FacePGMError:
            return None

    def put(self, key: str, outcome: Outcome) -> None:
        if self.folder is None or outcome.error is not None:
            return
        try:
            archive.write(self.folder / key, _KIND, vars(outcome), _VERSION)
        except FacePGMError:
            # A user's own distribution need not be savable; the report then lacks its picture.
            archive.write(self.folder / key, _KIND, vars(outcome) | {"model": None}, _VERSION)
