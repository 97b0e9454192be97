"""What is measured in one recording."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.face.alignment import HEAD_POSE
from facepgm.face.pose import ANGLES
from facepgm.video.regions import Layout

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Extraction:
    """A row a frame. Velocities lead into their frame, and NaN marks what is unknown.

    numbers: (frames,) from 0 in a video; in a folder, those in the pictures' names.
    times: (frames,) seconds, as a player shows them.
    landmarks: (frames, 68, 2) pixels of the upright picture.
    layout: the regions; None if no flow was measured.
    velocities: (frames, regions, 2) in eye distances a second, without the head's motion.
    head: (frames, 4) that motion a second: x and y in eye distances, clockwise roll in radians,
        and the log of the size.
    faces: the most that were seen at once.
    angles: (frames, 3) the head's yaw, pitch and roll in degrees, also where it is turned too far.
    cuts: (frames,) true in the first frame of a new shot that has a face.
    record: how this was measured; see `Extractor.record`.
    """

    numbers: Ints
    times: Floats
    landmarks: Floats
    layout: Layout | None
    velocities: Floats
    head: Floats
    faces: int
    angles: Floats = field(default_factory=lambda: np.full(3, np.nan))
    cuts: Bools = field(default_factory=lambda: np.zeros((), bool))
    record: str = ""

    def __post_init__(self) -> None:
        vars(self)["angles"] = np.broadcast_to(self.angles, (len(self), 3))
        vars(self)["cuts"] = np.broadcast_to(self.cuts, len(self))

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        return f"Extraction({len(self)} frames, {len(self.flow)} regions)"

    @property
    def flow(self) -> dict[str, Floats]:
        """{region: (frames, 2)} velocities."""
        names = self.layout.names if self.layout else ()
        return dict(zip(names, self.velocities.swapaxes(0, 1), strict=True))

    @property
    def success(self) -> Bools:
        """(frames,) true where there is a face."""
        return np.asarray(~np.isnan(self.landmarks).any(axis=(1, 2)))

    @property
    def turned(self) -> Bools:
        """(frames,) true where a face was seen, but is turned too far to be measured."""
        return np.asarray(~self.success & ~np.isnan(self.angles[:, 0]))

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should be told."""
        notes = []
        if self.faces > 1:
            notes.append(f"{self.faces} faces were seen; the one that was largest at first is used")
        if lost := np.count_nonzero(~self.success & ~self.turned):
            notes.append(f"no face in {lost} of {len(self)} frames, whose values are missing")
        if turned := np.count_nonzero(self.turned):
            notes.append(f"the face is turned too far in {turned} frames, whose values are missing")
        if cuts := np.count_nonzero(self.cuts):
            notes.append(f"{cuts + 1} shots; nothing is measured across their cuts")
        return tuple(notes)

    def table(self, polar: bool = False) -> "pd.DataFrame":
        """What `facepgm extract` writes. `polar` adds each region's angle and length."""
        import pandas as pd

        columns = {"frame": self.numbers, "timestamp": self.times, "success": self.success * 1}
        for axis, places in zip("xy", self.landmarks.T, strict=True):
            columns |= {f"{axis}_{point}": values for point, values in enumerate(places)}
        for region, velocity in self.flow.items():
            columns[f"{region}_vx"], columns[f"{region}_vy"] = velocity.T
            if polar:
                columns[f"{region}_angle"], columns[f"{region}_length"] = as_polar(velocity).T
        if self.layout:
            columns |= {f"head_d{name}": self.head[:, i] for i, name in enumerate(HEAD_POSE)}
        columns |= dict(zip(ANGLES, self.angles.T, strict=True))
        return pd.DataFrame(columns | {"cut": self.cuts * 1, "measured_with": self.record})


def as_polar(vectors: Floats) -> Floats:
    """(..., 2) x and y as the angle, in radians clockwise from the right, and the length."""
    x, y = vectors[..., 0], vectors[..., 1]
    return np.stack([np.arctan2(y + 0.0, x + 0.0), np.hypot(x, y)], axis=-1)
