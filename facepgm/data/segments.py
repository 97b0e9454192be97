"""Cutting long recordings into labelled clips."""

from dataclasses import replace

import numpy as np

from facepgm.data.corpus import Corpus, Omission
from facepgm.errors import DataError


def cut_into_clips(corpus: Corpus, frames: int = 15) -> Corpus:
    """Consecutive clips of `frames` frames, each labelled as its last frame is.

    The cuts ignore the labels and all clips are equally long, so neither gives a label away. Only
    frame labels of 0 and 1 become clip labels; the clips keep their frame labels too.
    """
    if frames < 2:
        raise DataError(f"a clip needs at least 2 frames, not {frames}")
    graded = {
        name
        for recording in corpus
        for name, marks in recording.frame_labels.items()
        if not np.isin(marks[~np.isnan(marks)], (0, 1)).all()
    }
    clips, left_out = [], list(corpus.left_out)
    for recording in corpus:
        for stop in range(frames, len(recording) + 1, frames):
            clip = recording.cut(stop - frames, stop, f"{recording.name}@{stop - frames}")
            last = {
                name: int(marks[-1])
                for name, marks in clip.frame_labels.items()
                if name not in graded and not np.isnan(marks[-1])
            }
            clips.append(replace(clip, labels={**clip.labels, **last}))
        if rest := len(recording) % frames:
            item = f"the last {rest} of {len(recording)} frames of {recording.name}"
            left_out.append(Omission(item, f"too few for a clip of {frames}"))
    rule = (
        f"Recordings were cut into consecutive clips of {frames} frames, without regard to their "
        "labels; each clip has the label of its last frame."
    )
    return replace(corpus, clips=clips, left_out=left_out, notes=[*corpus.notes, rule])
