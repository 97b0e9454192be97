"""From a video or a folder of frames to landmarks and the optical flow of face regions."""

from facepgm.video.extraction import Extraction
from facepgm.video.extractor import Extractor
from facepgm.video.frames import read_frames
from facepgm.video.normalisation import Normaliser
from facepgm.video.overlay import write_overlay
from facepgm.video.regions import Layout, Region, grid

__all__ = [
    "Extraction",
    "Extractor",
    "Layout",
    "Normaliser",
    "Region",
    "grid",
    "read_frames",
    "write_overlay",
]
