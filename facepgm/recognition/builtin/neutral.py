"""The ways in which a user may say what a face at rest looks like."""

import os
import re
from numbers import Real
from pathlib import Path
from typing import TypeAlias

import numpy as np

from facepgm.data import Clip
from facepgm.errors import DataError
from facepgm.face.rest import half_faces, resting_face
from facepgm.features.base import landmarks_of
from facepgm.features.rest import Neutral
from facepgm.recognition.inputs import InputForm

Stated: TypeAlias = str | os.PathLike[str] | tuple[float, float] | Clip | None

_SECONDS = re.compile(r"(\d*\.?\d+)\s*-\s*(\d*\.?\d+)")


def neutral_of(stated: Stated, form: InputForm) -> Neutral:
    """`stated` as `FromRest` takes it; a picture or a recording is measured in this form."""
    if stated is None or (isinstance(stated, str) and stated == "first"):
        return None if stated is None else "first"
    if isinstance(stated, str) and (match := _SECONDS.fullmatch(stated.strip())):
        stated = float(match[1]), float(match[2])
    if isinstance(stated, tuple | list) and [isinstance(s, Real) for s in stated] == [True, True]:
        start, end = map(float, stated)
        if not start <= end:
            raise DataError(f"the neutral seconds end at {end:g}, before they start at {start:g}")
        return start, end
    if not (
        isinstance(stated, Clip)
        or (isinstance(stated, str | os.PathLike) and Path(stated).exists())
    ):
        raise DataError(
            f"the neutral face is first, START-END in seconds, or a picture; {str(stated)!r} is "
            "none of these"
        )
    clips = form.read(stated)
    if len(clips) > 1:
        raise DataError(f"{stated} holds {len(clips)} recordings, and the neutral face takes one")
    faces = half_faces(landmarks_of(form.conform(clips[0])))
    faces = faces[~np.isnan(faces).any(axis=(1, 2))]
    if not len(faces):
        raise DataError(f"{clips[0].name} has no whole face that is turned to the camera")
    return resting_face(faces)
