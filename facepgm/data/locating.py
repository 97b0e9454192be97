"""Finding the files that a table names."""

from pathlib import Path

from facepgm.data.frame_files import entries
from facepgm.data.headers import tidy
from facepgm.data.numerals import is_missing
from facepgm.errors import DataError


class Locator:
    """Takes paths as written on any system: either slash, any case, accents in any form."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._found: dict[str, Path] = {}
        self._first_ways: dict[Path, Path] = {}
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def __call__(self, written: str) -> Path:
        """One file always gets the same path, however it is reached."""
        if is_missing(written):
            raise DataError("the path is missing")
        if written not in self._found:
            path = self.folder
            for part in Path(written.replace("\\", "/")).parts:
                alike = [path / part] if (path / part).exists() else self._alike(path, part)
                if len(alike) != 1:
                    raise DataError(f"there is no file '{written}'; {self._hint(path, part)}")
                path = alike[0]
            self._found[written] = self._first_ways.setdefault(path.resolve(), path)
        return self._found[written]

    def name(self, path: Path) -> str:
        inside = path.is_relative_to(self.folder)
        return tidy((path.relative_to(self.folder) if inside else path).as_posix())

    def _hint(self, folder: Path, name: str) -> str:
        stem = Path(name).stem.casefold()
        namesakes = [entry for entry in entries(folder) if entry.stem.casefold() == stem]
        if namesakes:
            return f"did you mean '{self.name(namesakes[0])}'?"
        return f"paths start from {self.folder.resolve()}"

    def _alike(self, folder: Path, name: str) -> list[Path]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for entry in entries(folder):
                listing.setdefault(tidy(entry.name).casefold(), []).append(entry)
        return self._listings[folder].get(tidy(name).casefold(), [])
