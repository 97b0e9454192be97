"""Writing simulated corpora in the layouts of the real ones."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from facepgm.arrays import Floats
from facepgm.data.formats import ckplus, unbc
from facepgm.data.simulation.faces import CODED_UNITS, simulate
from facepgm.data.simulation.pain import SUBJECTS, pain_recordings
from facepgm.errors import DataError
from facepgm.face.facs import EMOTIONS

SIMULATED_MARK = "SIMULATED.txt"
"""Everything in or below a folder that holds this file is read as simulated."""


@contextmanager
def simulated_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft folder, marked as simulated, that becomes `path` if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise DataError(f"{path} is there already; choose a new or an empty folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        draft = Path(scratch)
        _write(draft / SIMULATED_MARK, "facepgm simulated these faces. No real person is here.\n")
        yield draft
        # An existing folder stays itself, for it may be a shell's working directory. The mark
        # goes first, so that the faces are never there without it.
        target.mkdir(exist_ok=True)
        for entry in sorted(draft.iterdir(), key=lambda entry: entry.name != SIMULATED_MARK):
            entry.rename(target / entry.name)


def write_simulated_faces(
    path: str | os.PathLike[str], subjects: int = 40, clips_per_subject: int = 6, seed: int = 0
) -> None:
    """`simulate(...)` in the CK+ layout."""
    with simulated_folder(path) as root:
        for clip in simulate(subjects, clips_per_subject, seed):
            assert clip.landmarks is not None
            take = Path(*clip.name.split("_"))
            for number, points in enumerate(clip.landmarks, 1):
                stem = f"{clip.name}_{number:08}"
                _write(root / ckplus.LANDMARKS / take / f"{stem}_landmarks.txt", _lines(points))
            codes = "".join(f"{unit[2:]} 0\n" for unit in CODED_UNITS if clip.labels[unit])
            _write(root / ckplus.FACS / take / f"{stem}_facs.txt", codes)
            emotion = EMOTIONS.index(str(clip.labels["emotion"])) + 1
            _write(root / ckplus.EMOTION / take / f"{stem}_emotion.txt", f"{emotion}\n")


def write_simulated_pain(
    path: str | os.PathLike[str],
    subjects: int = SUBJECTS,
    clips: int | None = None,
    frames: int | None = None,
    seed: int = 0,
) -> None:
    """`simulate_pain(...)` in the UNBC-McMaster layout: three files a frame."""
    with simulated_folder(path) as root:
        for clip, intensities in pain_recordings(subjects, clips, frames, seed):
            assert clip.landmarks is not None
            take = Path(str(clip.subject), clip.name)
            landmarks = root / unbc.LANDMARKS / take
            scores, codes = (root / unbc.LABELS / kind / take for kind in ("PSPI", "FACS"))
            for frame, points in enumerate(clip.landmarks):
                stem = f"{clip.name}{frame + 1:03}"
                _write(landmarks / f"{stem}_aam.txt", _lines(points))
                _write(scores / f"{stem}_facs.txt", f"{clip.frame_labels['PSPI'][frame]:g}\n")
                shown = (f"{u[2:]} {v[frame]:g}\n" for u, v in intensities.items() if v[frame])
                _write(codes / f"{stem}_facs.txt", "".join(shown))


def _lines(points: Floats) -> str:
    return ("%.3f %.3f\n" * len(points)) % tuple(points.ravel().tolist())


def _write(path: Path, text: str) -> None:
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True)
    path.write_text(text, "utf-8")
