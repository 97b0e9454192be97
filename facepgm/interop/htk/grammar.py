"""The grammar of HTK's definition language, for single-stream Gaussian HMMs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import numpy as np

from facepgm.arrays import Floats
from facepgm.errors import DataError
from facepgm.interop.htk.parameters import BASES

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

State: TypeAlias = list[tuple[float, Floats, Floats]]
"""The weight, mean, and variances or covariance of each component."""

_UNSUPPORTED = {
    "duration models": ("<POISSOND>", "<GAMMAD>", "<RELD>", "<GEND>", "<DURATION>", "~d"),
    "transforms": ("<XFORMC>", "<XFORM>", "<INPUTXFORM>", "<PARENTXFORM>", "~x", "~a", "~j", "~f"),
    "factored covariances": ("<LLTC>", "<LLTCOVAR>", "~c"),
    "stream weights": ("<SWEIGHTS>", "~w"),
    "tied-mixture states": ("<TMIX>",),
    "discrete outputs": ("<DPROB>",),
    "regression classes": ("<RCLASS>", "~r", "~b"),
}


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


@dataclass(frozen=True)
class Definition:
    """`transitions` is (states + 2, states + 2): the entry state is first, and the exit last."""

    states: list[State]
    transitions: Floats
    path: Path


class Parser:
    """Macros of each file that it reads serve the later ones."""

    tokens: Tokens

    def __init__(self) -> None:
        self.macros: dict[str, dict[str, Any]] = {}
        self.kind: str | None = None
        self.dimension: int | None = None
        self._rules: dict[str, Callable[[], Any]] = {
            "~h": self._hmm, "~s": self._state, "~m": self._component, "~u": self._mean,
            "~v": self._variances, "~i": self._covariance, "~t": self._transitions,
        }  # fmt: skip

    def read(self, path: Path) -> None:
        tokens = self.tokens = Tokens(path)
        while tokens.next:
            if tokens.accept("~o"):
                self._options()
                continue
            if tokens.next == "<BEGINHMM>":  # a lone definition is named after its file
                kind, name = "~h", path.name
            elif tokens.next in self._rules:
                kind, name = tokens.take(), tokens.name()
            else:
                self._unexpected("a macro, as ~h")
            value = self._rules[kind]()
            if not _same(value, self.macros.setdefault(kind, {}).setdefault(name, value)):
                tokens.fail(f"{kind} {name!r} is defined twice, with different values")

    def _part(self, kind: str) -> Any:
        """A part that is written out here, or named as an earlier macro."""
        if not self.tokens.accept(kind):
            return self._rules[kind]()
        name = self.tokens.name()
        if name not in self.macros.get(kind, {}):
            self.tokens.fail(f"{kind} {name!r} is not defined; give the file of macros first")
        return self.macros[kind][name]

    def _expect(self, word: str) -> None:
        if not self.tokens.accept(word):
            self._unexpected(word)

    def _unexpected(self, wanted: str) -> NoReturn:
        word = self.tokens.next
        for what, words in _UNSUPPORTED.items():
            if word in words:
                self.tokens.fail(f"facepgm cannot express {word}: it does not read HTK's {what}")
        self.tokens.fail(f"expected {wanted}, not {word or 'the end of the file'}")

    def _options(self) -> None:
        tokens = self.tokens
        while True:
            if tokens.accept("<STREAMINFO>"):
                if (streams := tokens.count()) > 1:
                    tokens.fail(f"facepgm cannot express <STREAMINFO> {streams}: it reads 1 stream")
                self._size()
            elif tokens.accept("<VECSIZE>"):
                self._size()
            elif tokens.accept("<HMMSETID>"):
                tokens.name()
            elif tokens.next[1:-1].split("_")[0] in BASES:
                self.kind = tokens.take()[1:-1]
            elif not any(map(tokens.accept, ("<NULLD>", "<DIAGC>", "<INVDIAGC>", "<FULLC>"))):
                return

    def _size(self) -> int:
        size = self.tokens.count()
        if self.dimension not in (None, size):
            self.tokens.fail(f"a vector has {size} values, and earlier ones {self.dimension}")
        self.dimension = size
        return size

    def _hmm(self) -> Definition:
        tokens = self.tokens
        self._expect("<BEGINHMM>")
        self._options()
        self._expect("<NUMSTATES>")
        count = tokens.count()
        self._options()
        states = []
        while tokens.accept("<STATE>"):
            states.append((tokens.count(), self._part("~s")))
        transitions = self._part("~t")
        numbers = sorted(number for number, _ in states)
        if not numbers or len(transitions) != count or numbers != list(range(2, count)):
            tokens.fail(
                f"<NUMSTATES> {count} needs states 2 to {count - 1} and <TRANSP> {count}, "
                f"not states {numbers} and <TRANSP> {len(transitions)}"
            )
        self._expect("<ENDHMM>")
        return Definition([dict(states)[n] for n in numbers], transitions, tokens.path)

    def _state(self) -> State:
        tokens = self.tokens
        count = tokens.count() if tokens.accept("<NUMMIXES>") else 1
        if tokens.accept("<STREAM>") and tokens.count() != 1:
            tokens.fail("facepgm cannot express <STREAM>: it reads 1 stream")
        if count == 1 and tokens.next != "<MIXTURE>":
            mean, spread = self._part("~m")
            return [(1.0, mean, spread)]
        components = {}
        self._expect("<MIXTURE>")
        while True:  # HTK leaves out components whose weight has fallen to 0
            number = tokens.count()
            if number > count or number in components:
                tokens.fail(f"<MIXTURE> {number} is given twice, or is past <NUMMIXES> {count}")
            weight = float(tokens.floats(1)[0])
            mean, spread = self._part("~m")
            components[number] = (weight, mean, spread)
            if not tokens.accept("<MIXTURE>"):
                return [components[number] for number in sorted(components)]

    def _component(self) -> tuple[Floats, Floats]:
        mean = self._part("~u")
        spread = self._part("~i" if self.tokens.next in ("~i", "<INVCOVAR>") else "~v")
        if self.tokens.accept("<GCONST>"):
            self.tokens.floats(1)  # it follows from the variances
        return mean, spread

    def _mean(self) -> Floats:
        self._expect("<MEAN>")
        return self.tokens.floats(self._size())

    def _variances(self) -> Floats:
        self._expect("<VARIANCE>")
        return self.tokens.floats(self._size())

    def _covariance(self) -> Floats:
        self._expect("<INVCOVAR>")
        size = self._size()
        values = self.tokens.floats(size * (size + 1) // 2)
        upper = np.zeros((size, size))
        upper[np.triu_indices(size)] = values
        try:
            return np.asarray(np.linalg.inv(upper + np.triu(upper, 1).T), float)
        except np.linalg.LinAlgError:
            self.tokens.fail("this <INVCOVAR> has no inverse")

    def _transitions(self) -> Floats:
        self._expect("<TRANSP>")
        size = self.tokens.count()
        return self.tokens.floats(size * size).reshape(size, size)


def _same(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if isinstance(one, Definition):
        return _same((one.states, one.transitions), (other.states, other.transitions))
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(np.array_equal(one, other))
