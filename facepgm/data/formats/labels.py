"""From the cells of a label column to label values."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.clip import Label
from facepgm.data.tables.numerals import is_missing, is_number
from facepgm.data.tables.table import Table
from facepgm.errors import DataError
from facepgm.face.facs import EMOTIONS, parse_codes

TRUTHS = {"yes": "1", "no": "0", "true": "1", "false": "0", "present": "1", "absent": "0"}
GRADES = {grade: str(level) for level, grade in enumerate("abcde", 1)}
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")


@lru_cache(4096)
def label_name(text: str) -> str:
    """Label names are in lower case, except that action units read AU1, AU12 and so on."""
    unit = re.fullmatch(r"au[\s_-]?0*([0-9]{1,2})", text, re.IGNORECASE)
    return f"AU{unit[1]}" if unit else _plain(text)


def _plain(text: str) -> str:
    """Without what differs between typings of one word: case, spacing, width and a full stop."""
    spaced = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    return spaced.removesuffix(".") or spaced


def is_unit(name: str) -> bool:
    return bool(re.fullmatch("AU[0-9]+", name))


def one_spelling(texts: Sequence[str]) -> list[str]:
    """Texts that are typings of the same word, all spelt in their commonest way."""
    counts, usual = Counter(texts), dict[str, str]()
    for text in sorted(counts, key=lambda text: (counts[text], text), reverse=True):
        usual.setdefault(_plain(text), " ".join(text.split()))
    spellings = {text: usual[_plain(text)] for text in counts}
    return [spellings[text] for text in texts]


def subjects_in(table: Table, rows: Sequence[int], texts: Sequence[str]) -> list[str]:
    """Each row's subject, as text; all are empty if the column is."""
    missing = set(filter(is_missing, set(texts)))
    if missing == set(texts):
        return [""] * len(texts)
    if missing:
        row = rows[min(map(texts.index, missing))]
        raise table.fault(row, "the subject is missing, though other rows have one")
    return one_spelling(texts)


def column_values(
    table: Table, rows: Sequence[int], column: int, texts: Sequence[str], label: str, graded: bool
) -> Floats | list[str | None]:
    """Numbers with NaN, where the whole column is numbers or yes and no; else texts with None.

    A word among mostly numbers is a slip if they are 0 and 1, have decimals, or are `graded`.
    """
    name, unit = table.names[column], is_unit(label)
    words = TRUTHS | GRADES if unit else TRUTHS
    narrow = {text: unicodedata.normalize("NFKC", text) for text in set(texts)}
    spelt = {text: words.get(n.casefold(), n) for text, n in narrow.items() if not is_missing(text)}
    # A leading zero marks a code, such as 007, and no quantity.
    wordy = {text for text, n in spelt.items() if not is_number(n) or re.match("0[0-9]", n)}
    if unit or not wordy:
        plain = all(text == spelt.get(text) for text in narrow)
        values = table.numbers_in(
            rows, column, texts if plain else [spelt.get(t, "") for t in texts]
        )
        for index in np.flatnonzero(unit & ((values < 0) | (values > 5)))[:1]:
            problem = f"{name} is {texts[index]}, and intensities run from 0 to 5"
            raise table.fault(rows[index], problem)
        return values
    numbers = {spelt[text] for text in spelt.keys() - wordy if is_number(text)}
    amounts = graded or numbers <= {"0", "1"} or any(re.search("[.,]", n) for n in numbers)
    counts = Counter(text in wordy for text in texts if text in spelt)
    slip = numbers == {"0", "1"} or (numbers and amounts and counts[False] > counts[True])
    for row, text in zip(rows, texts, strict=True):
        if text in wordy and _SPREADSHEET_ERROR.fullmatch(text):
            raise table.fault(row, f"{name} holds the spreadsheet error {text}")
        if slip and text in wordy:
            raise table.fault(row, f"{text!r} in column {name!r} is no plain number, as others are")
    return [
        None if is_missing(text) else label_name(text) if label_name(text) in EMOTIONS else text
        for text in one_spelling(texts)
    ]


def clip_labels(
    table: Table, rows: Sequence[int], column: int, texts: Sequence[str]
) -> list[Label | None]:
    """A label for each row. An action unit of any intensity above 0 is present."""
    label = label_name(table.names[column])
    values = column_values(table, rows, column, texts, label, graded=False)
    if isinstance(values, list):
        return list(values)
    if is_unit(label):
        values = np.sign(values)
    return [None if np.isnan(v) else int(v) if v.is_integer() else v for v in values.tolist()]


def codes_in(table: Table, row: int, text: str) -> frozenset[str] | None:
    """The action units in a cell of FACS codes; None if it was not coded."""
    if is_missing(text):
        return None
    try:
        # A spreadsheet turns a lone code into a number, which may come back as 12.0.
        return parse_codes(re.sub(r"^([0-9]+)[.,]0$", r"\1", text))
    except DataError as error:
        raise table.fault(row, error) from None
