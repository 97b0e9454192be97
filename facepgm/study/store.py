"""Finished fits on disk, one file a key."""

import os
import time
from pathlib import Path

from facepgm.errors import FacePGMError
from facepgm.storage import archive
from facepgm.study.jobs import Outcome
from facepgm.study.keys import contents, edited_since, own_modules

_KIND, _VERSION = "study fit", 1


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
            code, parts = archive.read(self.folder / key, _KIND, _VERSION)
        except FacePGMError:
            return None
        return Outcome(**parts) if code == contents(map(Path, parts["imported"])) else None

    def put(self, key: str, outcome: Outcome) -> None:
        late = tuple(name for name in outcome.imported if name not in self._in_keys)
        uncertain = any(edited_since(Path(name), self._opened) for name in late)
        if self.folder is None or outcome.error is not None or uncertain:
            return
        code, parts = contents(map(Path, late)), vars(outcome) | {"imported": late}
        try:
            archive.write(self.folder / key, _KIND, (code, parts), _VERSION)
        except FacePGMError:
            # A user's own distribution need not be savable; the report then lacks its picture.
            archive.write(self.folder / key, _KIND, (code, parts | {"model": None}), _VERSION)
