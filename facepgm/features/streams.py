"""Recordings as named measurements, parted into streams such as the upper and the lower face."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from facepgm.arrays import Floats
from facepgm.data.clip import Clip
from facepgm.data.formats.columns import listed, places_of
from facepgm.errors import DataError
from facepgm.face.alignment import HEAD_POSE, align, head_pose, region_centres
from facepgm.face.pose import ANGLES, facing, has_pose, head_angles
from facepgm.face.schemes import REGIONS, scheme_of

# 'brows=AU01*,AU02*;mouth=AU12*', or {name: its columns' names and patterns}.
Streams: TypeAlias = str | Mapping[str, str | Sequence[str]]

_HEAD = re.compile(r"pose_R[xyz]|(head.?)?(yaw|pitch|roll)|head_.*", re.IGNORECASE)
_PARTS = {
    "upper": re.compile(r"AU0?([1-9]|4[1-6])(_[rc])?|.*(brow|eye|nose|cheek).*", re.IGNORECASE),
    "lower": re.compile(r"AU(1\d|2[0-8])(_[rc])?|.*(lip|mouth|jaw|chin).*", re.IGNORECASE),
    "head": _HEAD,
}
_MOST_GROUPS = 4


def measurements(clips: Sequence[Clip]) -> list[Clip]:
    """The clips as plain tables with the same columns: what the face does, and any own values.

    A face's shape and the head's pose are measured from the subject's median or, without subjects,
    from the recording's.
    """
    tables = [_table(clip) for clip in clips]
    names = list(tables[0])
    for clip, table in zip(clips, tables, strict=True):
        if not (names := [name for name in names if name in table]):
            raise DataError(f"{clip.name} shares no measurement with the recordings before it")
    personal = [n not in clips[0].columns or bool(_HEAD.fullmatch(n)) for n in names]
    values = [np.column_stack([table[name] for name in names]) for table in tables]
    people = defaultdict(list)
    for clip, own in zip(clips, values, strict=True):
        people[clip.subject or clip].append(own)
    medians = {who: pd.DataFrame(np.vstack(own)).median().fillna(0) for who, own in people.items()}
    return [
        replace(
            clip.unlabelled(),
            landmarks=None,
            flow={},
            values=own - medians[clip.subject or clip].to_numpy() * personal,
            columns=tuple(names),
        )
        for clip, own in zip(clips, values, strict=True)
    ]


def _table(clip: Clip) -> dict[str, Floats]:
    found = {} if clip.values is None else dict(zip(clip.columns, clip.values.T, strict=True))
    if clip.landmarks is not None:
        return _face(clip.landmarks) | found
    for region, flow in clip.flow.items():
        found |= {f"{region}_vx": flow[:, 0], f"{region}_vy": flow[:, 1]}
    return found


def _face(landmarks: Floats) -> dict[str, Floats]:
    """Few and far from redundant, since a diagonal Gaussian counts a repeated number twice."""
    if has_pose(landmarks):
        head = dict(zip(ANGLES, head_angles(landmarks).T, strict=True))
        landmarks = facing(landmarks)
    else:
        head = dict(zip(HEAD_POSE[:3], head_pose(landmarks).T, strict=False))
    x, y = (dict(zip(REGIONS, each, strict=True)) for each in region_centres(landmarks).T)
    scheme = scheme_of(landmarks.shape[1])
    lids = np.r_[scheme.regions["left_eye"], scheme.regions["right_eye"]]
    below = np.sign(scheme.neutral[lids, 1])

    def height(region: str) -> Floats:
        return np.asarray((y[f"left_{region}"] + y[f"right_{region}"]) / -2)

    return {
        "brow_inner": height("inner_brow"),
        "brow_outer": height("outer_brow"),
        "brow_gap": x["left_inner_brow"] - x["right_inner_brow"],
        "eye_opening": 2 * (align(landmarks)[:, lids, 1] * below).mean(axis=1),
        "mouth_width": x["left_lip_corner"] - x["right_lip_corner"],
        "mouth_corners": height("lip_corner") + y["upper_lip"],
        "mouth_opening": y["lower_lip"] - y["upper_lip"],
        "lip_upper": -y["upper_lip"],
        "chin": y["chin"] - y["lower_lip"],
    } | {f"head_{name}": each for name, each in head.items()}


def patterns_of(streams: Streams) -> dict[str, tuple[str, ...]]:
    """Each stream's names and patterns."""
    if isinstance(streams, str):
        pairs = [part.partition("=")[::2] for part in streams.split(";") if part.strip()]
    else:
        pairs = list(streams.items())  # type: ignore[arg-type]
    found = {str(name).strip(): listed(patterns) for name, patterns in pairs}
    if len(found) < max(len(pairs), 2) or not all([*found, *found.values()]):
        raise DataError(
            "give two or more streams, each with its own name and its columns, as in "
            f"'brows=AU01*,AU02*;mouth=AU12*,AU25*', not {streams!r}"
        )
    return found


def streams_of(columns: Sequence[str], streams: Streams | None, where: str) -> dict[str, list[str]]:
    """Each stream's columns.

    By default, they are the upper face, the lower face and the head, as far as names tell. Other
    columns are grouped by the words that they begin with or, failing that, cut into three runs.
    """
    if streams is None:
        return _default(columns, where)
    found = {
        name: [columns[place] for place in places_of(columns, patterns, where)]
        for name, patterns in patterns_of(streams).items()
    }
    for column in columns:
        if len(owners := [name for name in found if column in found[name]]) > 1:
            raise DataError(f"the column {column!r} is in two streams: {owners[0]} and {owners[1]}")
    return found


def _default(columns: Sequence[str], where: str) -> dict[str, list[str]]:
    if len(columns) < 2:
        raise DataError(f"{where} has fewer than two measurements that vary, so it has no streams")
    # OpenFace's marks of presence only repeat its intensities.
    graded = any(name.endswith("_r") for name in columns)
    parts: dict[str, list[str]] = {part: [] for part in _PARTS}
    stems = defaultdict(list)
    for name in columns:
        fitting = [part for part, pattern in _PARTS.items() if pattern.fullmatch(name)]
        if fitting and not (graded and name.endswith("_c")):
            parts[fitting[0]].append(name)
        stems[re.split(r"[\W_]|\d+$", name)[0]].append(name)
    if len(found := {part: own for part, own in parts.items() if own}) > 1:
        return found
    if 1 < len(stems) <= _MOST_GROUPS and "" not in stems:
        return dict(stems)
    runs = [run.tolist() for run in np.array_split(np.array(columns), min(len(columns), 3))]
    return {" to ".join(dict.fromkeys([run[0], run[-1]])): run for run in runs}
