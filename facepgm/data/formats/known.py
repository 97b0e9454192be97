"""The table of known formats of recordings, and what a user may state that a file does not."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from facepgm.data.formats.columns import FRAME, SUBJECT, matching
from facepgm.data.formats.labels import GRADES
from facepgm.data.tables.clock import CLOCKS
from facepgm.data.tables.table import Table

if TYPE_CHECKING:
    from facepgm.video import Extraction

Measure: TypeAlias = "Callable[[Path], Extraction]"

VIDEO = ("input", "video", "video_id", "video_name", "clip", "clip_id", "clip_name", "recording")
FILE = ("file", "file_name", "path", "file_path", "image", "image_name", "image_path", "picture")
"""Columns that name each row's video, or else its own picture."""


@dataclass(frozen=True)
class Statements:
    """columns: names or patterns of the measurements. label_names: columns of frame labels.

    rate: frames a second, in place of the clock. per_second: the clock's units in a second.
    size: the picture's width and height. measure: gives the `Extraction` of pictures.
    """

    columns: tuple[str, ...] = ()
    label_names: Collection[str] = ()
    rate: float | None = None
    per_second: float | None = None
    size: tuple[float, float] | None = None
    measure: "Measure | None" = None


@dataclass(frozen=True)
class Format:
    """How one program writes a row a frame. Of a list of names, the first that occurs counts.

    signs: patterns that all match some column.
    frame, time: the counter and the clock. first: the number of a video's first frame, if known.
    units: the clock's units in a second; of several, the one that gives a camera's rate.
    whole_seconds: a clock too coarse to time frames, from which the rate follows.
    tracked: is 0 or empty where the face was lost. words: cells that stand for numbers.
    cut: is 1 in the first frame of a new shot. record: says how our tracker measured.
    subject, video, face: part the rows into clips. box: tells faces apart where no column does.
    source: a column, and what it holds in the face's rows, where other sensors have rows too.
    measures: patterns; None leaves landmarks, or else every column of numbers.
    ignored: patterns that are no measurements.
    needs: "rate" or "columns", and why the file cannot be read unless that is stated.
    """

    name: str
    signs: Sequence[str]
    frame: Sequence[str] = FRAME
    first: int | None = None
    time: Sequence[str] = CLOCKS
    units: Sequence[float] = (1,)
    whole_seconds: Sequence[str] = ()
    tracked: Sequence[str] = ("success", "face_detected", "face_found", "has_face")
    cut: Sequence[str] = ()
    record: Sequence[str] = ()
    words: Mapping[str, str] = field(default_factory=dict)
    subject: Sequence[str] = SUBJECT
    video: Sequence[str] = (*VIDEO, *FILE)
    face: Sequence[str] = ("face_id",)
    box: Sequence[str] = ()
    source: tuple[str, str] | None = None
    measures: Sequence[str] | None = None
    ignored: Sequence[str] = ()
    needs: Mapping[str, str] = field(default_factory=dict)


_EITHER = (1, 1000)
_GRADES = {"NotActive": "0"} | {grade.upper(): level for grade, level in GRADES.items()}
_PY_FEAT = ("FaceRectX", "FaceRectY", "FaceRectWidth")

FORMATS = (
    Format(
        "iMotions",
        ["EventSource", "NoOfFaces"],
        time=["FrameTime", "MediaTime", "Timestamp"],
        units=[1000],
        tracked=["NoOfFaces"],
        subject=["Name"],
        video=["StimulusName"],
        source=("EventSource", "facet|affdex|affectiva"),
        measures=[
            "FaceRect *",
            "* Evidence",
            "* Intensity",
            "* Probability",
            "* Degrees",
            "* X",
            "* Y",
        ],
    ),
    Format(
        "iMotions",
        ["EventSource", "Timestamp"],
        units=[1000],
        needs={"columns": "the face's columns cannot be told from those of other sensors"},
    ),
    Format(
        "FaceReader",
        ["Video Time", "Neutral|Happy|Valence|Action Unit*"],
        words={"FIND_FAILED": "", "FIT_FAILED": "", "MISSING": "", "Unknown": "", **_GRADES},
        subject=["Participant Name"],
        video=["Analysis Index"],
        ignored=["Stimulus", "Event Marker"],
    ),
    Format(
        "py-feat",
        ["FaceRectX", "FaceScore|FaceRectWidth"],
        first=0,
        whole_seconds=["approx_time"],
        box=_PY_FEAT,
        ignored=["Identity*", "FrameWidth", "FrameHeight"],
    ),
    Format(
        "LibreFace",
        ["frame_idx", "frame_time_in_ms"],
        first=0,
        time=["frame_time_in_ms"],
        units=_EITHER,
        measures=["au*", "pitch", "yaw", "roll", "gaze*"],
    ),
    Format(
        "OpenSeeFace",
        ["Landmark[0].X", "Landmark[65].Confidence"],
        time=[],
        ignored=["Time", "Face", "Width", "Height"],
        needs={
            "columns": "its 66 points are numbered in a way of their own",
            "rate": "its clock is the computer's, not the video's",
        },
    ),
    Format(
        "Live Link Face",
        ["Timecode", "BlendShapeCount"],
        time=[],
        ignored=["Timecode", "BlendShapeCount"],
        needs={"rate": "its timecode counts frames at a rate that the file does not give"},
    ),
    Format("OpenFace", ["frame", "timestamp", "confidence", "success"], first=1),
    Format("OpenFace on a picture", ["face", "confidence", "x_0|AU01_r|pose_Tx"], face=["face"]),
    Format("MediaPipe mesh", ["*x_467|*x467|*467_x|*467x"], units=_EITHER),
    Format("MediaPipe blendshapes", ["_neutral|browInnerUp|jawOpen"], units=_EITHER),
    Format("dlib", ["part_0_x"]),
    Format(
        "facepgm extract",
        ["timestamp", "success", "measured_with|*_vx"],
        first=0,
        cut=["cut"],
        record=["measured_with"],
    ),
    Format("table", []),
)


def has_signs(table: Table, signs: Sequence[str]) -> bool:
    """Whether each sign matches a column; a sign may list alternatives with | between them."""
    return all(any(matching(table.names, one) for one in sign.split("|")) for sign in signs)


def format_of(table: Table) -> Format:
    return next(known for known in FORMATS if has_signs(table, known.signs))
