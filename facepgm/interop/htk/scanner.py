"""The words and numbers of an HTK definition file, in its text form or its binary one."""

import codecs
import re
from pathlib import Path
from typing import NoReturn

import numpy as np

from facepgm.arrays import Floats
from facepgm.errors import DataError

# In a binary file, a keyword is a colon and its place in this list.
_CODES = (
    "BEGINHMM", "USE", "ENDHMM", "NUMMIXES", "NUMSTATES", "STREAMINFO", "VECSIZE", "NULLD",
    "POISSOND", "GAMMAD", "RELD", "GEND", "DIAGC", "FULLC", "XFORMC", "STATE", "TMIX", "MIXTURE",
    "STREAM", "SWEIGHTS", "MEAN", "VARIANCE", "INVCOVAR", "XFORM", "GCONST", "DURATION",
    "INVDIAGC", "TRANSP", "DPROB", "LLTC", "LLTCOVAR",
)  # fmt: skip
_SYMBOL = re.compile(rb"\s*(?:<\s*(\w+)\s*>|(~[A-Za-z])|:(.)|(\Z))", re.DOTALL)
_NAME = re.compile(rb"""\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s<]+))""")
_WORD = re.compile(rb"\s*([^\s<~]+)")


class Scanner:
    """`symbol` is the next keyword, as "<MEAN>", or macro type, as "~s"; "" at the end."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        self.position = 0
        self.binary = False

    def fail(self, problem: str) -> NoReturn:
        rest = self.content[self.position :]
        reached = len(self.content) - len(rest.lstrip())
        line = self.content.count(b"\n", 0, reached) + 1
        where = f"byte {self.position}" if self.binary else f"line {line}"
        raise DataError(f"{self.path}, {where}: {problem}")

    @property
    def symbol(self) -> str:
        return self._peek()[0]

    def _peek(self) -> tuple[str, re.Match[bytes]]:
        match = _SYMBOL.match(self.content, self.position)
        if not match:
            found = self.content[self.position :].split(maxsplit=1)[0][:20].decode(errors="replace")
            self.fail(f"expected a keyword such as <MEAN> or a macro such as ~h, not {found!r}")
        keyword, macro, code, _ = match.groups()
        if code:
            known = code[0] < len(_CODES)
            return f"<{_CODES[code[0]] if known else f'binary keyword {code[0]}'}>", match
        return f"<{keyword.decode().upper()}>" if keyword else (
            macro or b""
        ).decode().lower(), match

    def take(self, wanted: str) -> bool:
        """Pass the next symbol if it is this one."""
        symbol, match = self._peek()
        if symbol == wanted:
            self.position = match.end()
            # Numbers are in the form of the keyword that they follow.
            self.binary = self.binary if match[2] else bool(match[3])
        return symbol == wanted

    def expect(self, wanted: str) -> None:
        if not self.take(wanted):
            self.fail(f"expected {wanted}, not {self.symbol or 'the end of the file'}")

    def name(self) -> str:
        match = _NAME.match(self.content, self.position)
        if not match:
            self.fail("expected a name")
        self.position = match.end()
        raw = re.sub(
            rb"\\([0-3][0-7][0-7])|\\(.)",
            lambda escape: escape[2] or bytes([int(escape[1], 8)]),
            match[match.lastindex or 0],
        )
        return raw.decode(errors="surrogateescape")

    def count(self) -> int:
        number = self._numbers(1, ">i2")[0]
        if number != int(number) or not 1 <= number < 2**15:
            self.fail(f"expected a whole number from 1 to 32,767, not {number:g}")
        return int(number)

    def floats(self, count: int) -> Floats:
        return self._numbers(count, ">f4")

    def _numbers(self, count: int, stored: str) -> Floats:
        size = count * (np.dtype(stored).itemsize if self.binary else 1)
        if self.position + size > len(self.content):
            self.fail(f"the file ends before its next {count} numbers")
        if self.binary:
            values = np.frombuffer(self.content, stored, count, self.position).astype(float)
            self.position += size
        else:
            values = np.empty(count)
            for index in range(count):
                match = _WORD.match(self.content, self.position)
                if not match:
                    self.fail(f"expected {count} numbers, and found {index}")
                try:
                    values[index] = float(match[1])
                except ValueError:
                    self.fail(f"{match[1][:20].decode(errors='replace')!r} is not a number")
                self.position = match.end()
        if not np.isfinite(values).all():
            self.fail("a number is not finite")
        return values
