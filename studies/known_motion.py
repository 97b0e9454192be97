"""How well optical flow recovers motion that is known."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from facepgm.arrays import Floats
from facepgm.data.clip import Clip
from facepgm.data.rendering import Portrait
from facepgm.face.alignment import as_complex, as_points, region_centres
from facepgm.face.deformation import ACTION_UNITS, deform, random_face
from facepgm.face.schemes import REGIONS
from facepgm.features.base import landmarks_of
from facepgm.features.motion import RegionMotion
from facepgm.video.flow import FLOWS, Flow
from facepgm.video.images import Field, Grey, grey
from facepgm.video.normalisation import pose_of
from facepgm.video.regions import LANDMARKS, BoxMeans

SIZES = (0.3, 1.0, 2.0, 5.0)
_SIDE, _EYE_DISTANCE = 256, 72
_EXPRESSIONS = (("AU1", "AU2", "AU12"), ("AU4", "AU15", "AU17"), ("AU1", "AU20", "AU26"))


@dataclass(frozen=True)
class Pair:
    """Two simulated 256 × 256 pictures, and the true flow between them, of up to `size` pixels."""

    kind: str
    size: float
    before: Grey
    after: Grey
    landmarks: Floats
    truth: Field

    def error(self, flow: Field) -> float:
        """Pixels by which a region's mean flow is wrong, on average over the 13 regions."""
        pose = pose_of(self.landmarks)
        corners = LANDMARKS.boxes(pose.undo(as_complex(self.landmarks)))
        wrong = BoxMeans(np.asarray(flow - self.truth, np.float32), -0.5 - 0.5j, 1)
        return float(abs(wrong(*map(pose, corners))[1]).mean())


def known_pairs(faces: int = 6, sizes: Sequence[float] = SIZES, seed: int = 0) -> Iterator[Pair]:
    """For each simulated face and size, a shift of the head and a change of expression."""
    for number, rng in enumerate(np.random.default_rng(seed).spawn(faces)):
        portrait, face = Portrait(seed * 1000 + number, (_SIDE, _SIDE)), random_face(rng)
        shown = np.isin(ACTION_UNITS, _EXPRESSIONS[number % len(_EXPRESSIONS)]).astype(np.float64)
        start, end = (deform(face, strength * shown) * _EYE_DISTANCE for strength in (0.2, 0.6))
        change = (end - start) / abs(as_complex(end - start)).max()
        start += (_SIDE / 2, _SIDE / 3)
        for size in sizes:
            direction = as_points(np.exp(2j * np.pi * rng.random(1)))
            for kind, moves in (("shift", direction), ("expression", change)):
                end = start + size * moves
                before, after = grey(portrait.picture(start)), grey(portrait.picture(end))
                yield Pair(kind, size, before, after, start, portrait.flow(start, end))


def flow_errors(pairs: Sequence[Pair], methods: Mapping[str, Flow] = FLOWS) -> pd.DataFrame:
    """A row for each method and pair: method, kind, size, error (pixels) and milliseconds."""
    for method in methods.values():
        method(pairs[0].before, pairs[0].after, None)
    rows = []
    for pair in pairs:
        for name, method in methods.items():
            started = time.perf_counter()
            flow = method(pair.before, pair.after, None)
            taken = 1000 * (time.perf_counter() - started)
            rows.append((name, pair.kind, pair.size, pair.error(flow), taken))
    return pd.DataFrame(rows, columns=["method", "kind", "size", "error", "milliseconds"])


def error_table(errors: pd.DataFrame) -> pd.DataFrame:
    """`flow_errors` with a row a method: its mean error by kind and size, and its median time."""
    table = errors.pivot_table("error", "method", ["kind", "size"], sort=False).sort_index(axis=1)
    table.columns = [f"{kind} {size:g} px" for kind, size in table.columns]
    table["milliseconds"] = errors.groupby("method")["milliseconds"].median().round(1)
    return table.round(3).reset_index()


def agreement(flowing: Sequence[Clip], marked: Sequence[Clip]) -> "pd.Series[float]":
    """Pearson's r, over clips, between summed flow and the movement of other landmarks.

    Both lists hold the same clips. Each region has a value for x, for y, and for both pooled.
    """
    summed = RegionMotion(REGIONS, "displacement", source="flow").transform(flowing)
    flow = np.array([rows[-1] for rows in summed]).reshape(-1, len(REGIONS), 2)
    ends = [region_centres(landmarks_of(clip)[[0, -1]]) for clip in marked]
    moved = np.diff(ends, axis=1)[:, 0]
    values = {}
    for name, axes in (("y", [1]), ("x", [0]), ("both", [0, 1])):
        for index, region in enumerate(REGIONS):
            first, second = (pd.Series(moves[:, index, axes].ravel()) for moves in (flow, moved))
            values[name, region] = first.corr(second)
    return pd.Series(values).rename_axis(["axis", "region"])
