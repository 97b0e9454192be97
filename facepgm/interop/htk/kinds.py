"""HTK's names for kinds of features, such as MFCC_0_D, and their numbers in a file's header."""

from facepgm.errors import ModelError

BASES = (
    "WAVEFORM", "LPC", "LPREFC", "LPCEPSTRA", "LPDELCEP", "IREFC", "MFCC", "FBANK", "MELSPEC",
    "USER", "DISCRETE", "PLP",
)  # fmt: skip
QUALIFIERS = {letter: 64 << bit for bit, letter in enumerate("ENDACZK0VT")}


def kind_code(kind: str) -> int:
    base, *letters = kind.upper().split("_")
    if base not in BASES or not QUALIFIERS.keys() >= set(letters):
        raise ModelError(f"{kind!r} is no HTK parameter kind, as USER or MFCC_0_D are")
    return BASES.index(base) + sum(QUALIFIERS[letter] for letter in set(letters))


def kind_name(code: int) -> str:
    return "_".join([BASES[code % 64], *(q for q, bit in QUALIFIERS.items() if code & bit)])
