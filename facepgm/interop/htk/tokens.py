"""The words and numbers of an HTK definition file, which may mix text and binary."""

import re
from pathlib import Path
from typing import NoReturn

import numpy as np

from facepgm.arrays import Floats
from facepgm.errors import DataError

MOST_BYTES = 2**30

# In a binary file, a keyword is a colon and a byte: its place in this list.
_KEYWORDS = (
    "BEGINHMM", "USE", "ENDHMM", "NUMMIXES", "NUMSTATES", "STREAMINFO", "VECSIZE", "NULLD",
    "POISSOND", "GAMMAD", "RELD", "GEND", "DIAGC", "FULLC", "XFORMC", "STATE", "TMIX", "MIXTURE",
    "STREAM", "SWEIGHTS", "MEAN", "VARIANCE", "INVCOVAR", "XFORM", "GCONST", "DURATION",
    "INVDIAGC", "TRANSP", "DPROB", "LLTC", "LLTCOVAR",
)  # fmt: skip
_TOKEN = re.compile(rb"\s*(?:<(\w+)>|(~[a-zA-Z])|:(.)|(\Z))", re.DOTALL)
_NAME = re.compile(rb"""\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|(\S+))""")
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_SPACE = re.compile(rb"\s*")


class Tokens:
    """`next` is the keyword that comes next, as "<MEAN>" or "~s"; "" at the end of the file."""

    def __init__(self, path: Path) -> None:
        if path.stat().st_size > MOST_BYTES:
            raise DataError(f"{path} is past the limit of 1 GB for HTK definitions")
        self.path = path
        self._data = path.read_bytes().removeprefix("\ufeff".encode())
        self._at = 0
        self._binary = False

    @property
    def next(self) -> str:
        return self._look()[0]

    def take(self) -> str:
        word, self._at, self._binary = self._look()
        return word

    def accept(self, word: str) -> bool:
        return self.next == word and bool(self.take())

    def name(self) -> str:
        match = _NAME.match(self._data, self._at) or self.fail("expected a name")
        self._at = match.end()
        text = _ESCAPE.sub(
            lambda found: bytes([int(found[1], 8)]) if len(found[1]) == 3 else found[1],
            match[match.lastindex or 0],
        )
        return text.decode(errors="backslashreplace")

    def count(self) -> int:
        number = self._numbers(1, ">i2")[0]
        if number < 1 or number % 1:
            self.fail(f"expected a whole number from 1, not {number:g}")
        return int(number)

    def floats(self, count: int) -> Floats:
        return self._numbers(count, ">f4")

    def fail(self, problem: str) -> NoReturn:
        if self._binary:
            raise DataError(f"{self.path}, byte {self._at}: {problem}")
        space = _SPACE.match(self._data, self._at)
        line = len(self._data[: (space.end() if space else self._at) + 1].splitlines())
        raise DataError(f"{self.path}, line {max(line, 1)}: {problem}")

    def _look(self) -> tuple[str, int, bool]:
        match = _TOKEN.match(self._data, self._at)
        if match is None:
            found = self._data[self._at : self._at + 200].strip()[:20].decode(errors="replace")
            self.fail(f"expected an HTK keyword, as <BeginHMM> or ~h, not {found!r}")
        keyword, macro, code, _ = match.groups()
        if code:
            word = _KEYWORDS[code[0]] if code[0] < len(_KEYWORDS) else f"keyword {code[0]}"
            return f"<{word}>", match.end(), True
        word = f"<{keyword.decode().upper()}>" if keyword else (macro or b"").decode().lower()
        return word, match.end(), False

    def _numbers(self, count: int, binary_type: str) -> Floats:
        if count > len(self._data) - self._at:
            self.fail(f"the file ends before these {count} numbers do")
        if self._binary:
            end = self._at + count * np.dtype(binary_type).itemsize
            if end > len(self._data):
                self.fail(f"the file ends before these {count} numbers do")
            with np.errstate(invalid="ignore"):
                values = np.frombuffer(self._data, binary_type, count, self._at).astype(float)
        else:
            pattern = re.compile(rb"(?:\s*+[^\s<~]++){%d}" % count)
            match = pattern.match(self._data, self._at) or self.fail(f"expected {count} numbers")
            try:
                values, end = (
                    np.array(match[0].decode(errors="replace").split(), float),
                    match.end(),
                )
            except ValueError as error:
                self.fail(str(error))
        if len(values) != count or not np.isfinite(values).all():
            self.fail(f"expected {count} finite numbers")
        self._at = end
        return values
