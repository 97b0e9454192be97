"""The Facial Action Coding System: action units (AUs), their regions, codes and pain scores."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from facepgm.arrays import Floats
from facepgm.errors import DataError
from facepgm.face.schemes import REGIONS

PAPER_AUS = tuple(f"AU{n}" for n in (1, 2, 4, 5, 7, 9, 10, 12, 15, 16, 17, 20, 23, 24, 25, 26, 27))
"""The 17 that Popa et al. recognise."""

EMOTIONS = ("anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
"""In the order of CK+'s codes 1 to 7."""

BLINK = "AU45"
"""Eyes that stay shut are AU43, which looks the same in any one frame."""

LOOKS = {
    "AU1": "inner brows up", "AU2": "outer brows up", "AU4": "brows down", "AU5": "upper lids up",
    "AU6": "cheeks up", "AU7": "lids tight", "AU9": "nose wrinkled", "AU10": "upper lip up",
    "AU12": "lip corners up", "AU14": "dimples", "AU15": "lip corners down",
    "AU16": "lower lip down", "AU17": "chin up", "AU20": "lips stretched", "AU23": "lips tight",
    "AU24": "lips pressed", "AU25": "lips parted", "AU26": "jaw dropped", "AU27": "mouth wide",
    "AU43": "eyes shut", BLINK: "blink",
}  # fmt: skip

PAIN_AUS = ("AU4", "AU6", "AU7", "AU9", "AU10", "AU43")
HIGHEST_CODE = 99

# First what each muscle pulls on, then the neighbouring parts that are dragged along.
_MOVED = {
    "AU1": "inner_brow outer_brow eye",  # frontalis, medial part
    "AU2": "outer_brow inner_brow eye",  # frontalis, lateral part
    "AU4": "inner_brow outer_brow eye nose_wing",  # corrugator, procerus, depressor supercilii
    "AU5": "eye outer_brow inner_brow",  # levator palpebrae superioris
    "AU6": "eye nose_wing lip_corner",  # orbicularis oculi, orbital part
    "AU7": "eye inner_brow outer_brow nose_wing",  # orbicularis oculi, palpebral part
    "AU9": "nose_wing upper_lip inner_brow eye outer_brow",  # levator labii alaeque nasi
    "AU10": "upper_lip nose_wing lip_corner lower_lip",  # levator labii superioris
    "AU12": "lip_corner upper_lip nose_wing lower_lip eye",  # zygomaticus major
    "AU14": "lip_corner",  # buccinator
    "AU15": "lip_corner lower_lip chin upper_lip",  # depressor anguli oris
    "AU16": "lower_lip lip_corner chin upper_lip",  # depressor labii inferioris
    "AU17": "chin lower_lip upper_lip lip_corner",  # mentalis
    "AU20": "lip_corner lower_lip chin upper_lip",  # risorius, platysma
    "AU23": "upper_lip lower_lip lip_corner chin",  # orbicularis oris, tightening
    "AU24": "upper_lip lower_lip lip_corner chin",  # orbicularis oris, pressing
    "AU25": "upper_lip lower_lip chin lip_corner",  # the lips part
    "AU26": "chin lower_lip lip_corner upper_lip",  # the masseter relaxes
    "AU27": "chin lower_lip lip_corner upper_lip",  # pterygoids, digastric
    "AU43": "eye",  # the levator palpebrae relaxes
}
AU_REGIONS = {
    unit: tuple(region for region in REGIONS if region.endswith(tuple(parts.split())))
    for unit, parts in _MOVED.items()
}

# Side (left, right, unilateral, asymmetric, top, bottom), number, and intensity A to E.
_CODE = re.compile(r"[LRUATB]?(?:A[UD])?[LRUATB]?0*([0-9]{1,2})(?:[LR]?[A-E]?|[A-E][LR])")


def regions_of(target: str, main: bool = False) -> tuple[str, ...]:
    """The regions that an AU moves.

    target: an AU such as "AU12"; any other target gets all 13 regions.
    main: only the one that its muscle pulls on, on each side.
    """
    if main and target in _MOVED:
        return tuple(region for region in REGIONS if region.endswith(_MOVED[target].split()[0]))
    return AU_REGIONS.get(target, REGIONS)


def parse_codes(text: str) -> frozenset[str]:
    """The AUs in a coder's note such as "1+2+5", "4+7e+17d" or "R12"; "0" or "neutral" has none."""
    if text.strip().casefold() in ("neutral", "none"):
        return frozenset()
    units = set()
    joined = re.sub(r"\b(A[UD])[\s_-]+", r"\1", text.upper())
    for code in re.findall(r"[^\s+,;&]+", joined) or [text]:
        match = _CODE.fullmatch(code)
        if not match:
            raise DataError(
                f"{code!r} is not a FACS code; write codes as in 1+2+5, 7e, R12 or AU12"
            )
        units.add(f"AU{match[1]}")
    return frozenset(units - {"AU0"})


def coded_units(codings: Iterable[Iterable[str]]) -> list[str]:
    """The AUs that a set of codings speaks of: the paper's, and any that one of them names."""
    return sorted(set(PAPER_AUS).union(*codings), key=lambda unit: int(unit[2:]))


def pspi(intensities: Mapping[str, ArrayLike]) -> Floats:
    """Prkachin and Solomon's pain intensity, 0 to 16, from AU intensities of 0 to 5.

    An AU left out counts as 0, and closed eyes (AU43) as 1 whatever their intensity.
    """
    brow, cheek, lids, nose, lip, closed = (
        np.asarray(intensities.get(unit, 0), np.float64) for unit in PAIN_AUS
    )
    return np.asarray(brow + np.maximum(cheek, lids) + np.maximum(nose, lip) + np.sign(closed))
