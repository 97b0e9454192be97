"""Frame predictions, read as events and matched with the labelled ones."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.corpus import Corpus
from facepgm.recognition.contract import BINARY
from facepgm.recognition.timelines import Timeline

if TYPE_CHECKING:
    from facepgm.study.results import Results


def held_out_timelines(
    results: "Results", corpus: Corpus, arm: str
) -> Iterator[tuple[Timeline, Floats]]:
    """For each recording and target of 0 and 1, the arm's held-out timeline and the labels.

    A frame that was not scored counts as lost.
    """
    clips = {clip.name: clip for clip in corpus}
    rows = results.predictions[results.predictions["arm"] == arm]
    for (target, name), own in rows.groupby(["target", "clip"], sort=False, observed=True):
        if tuple(results.run["targets"][target]) == BINARY:
            clip, scores = clips[name], np.full(len(clips[name]), np.nan)
            scores[own["frame"].to_numpy(int)] = own["score"]
            lost, present = clip.lost | np.isnan(scores), np.nan_to_num(scores)
            chances = np.column_stack([1 - present, present])
            timeline = Timeline(name, target, BINARY, clip.times, chances, lost)
            yield timeline, clip.frame_labels[target]


def event_totals(timeline: Timeline, truth: Ints) -> Floats:
    """Events labelled, predicted and matched, then the matches' absolute seconds off at each end.

    truth: (frames,) class indices, or -1. An event matches one of its own class.
    """
    labelled = timeline.runs_of(truth)
    found = np.reshape([(event.onset, event.offset) for event in timeline.events], (-1, 2))
    kinds = timeline.predicted[timeline.times.searchsorted(found[:, 0])]
    errors = [np.empty((0, 2))]
    for kind in np.unique(kinds):
        own = timeline.seconds(labelled[truth[labelled[:, 0]] == kind])
        errors.append(matched_errors(own, found[kinds == kind]))
    apart = abs(np.concatenate(errors))
    return np.array([len(labelled), len(found), len(apart), *apart.sum(axis=0)])


def matched_errors(truth: Floats, found: Floats) -> Floats:
    """(matches, 2) found less true ends, from (events, 2) spans in order.

    Two events match if they share more than half of their joint span, which pairs them one to one.
    """
    if not len(found):
        return np.empty((0, 2))
    # A span that covers more than half of another covers its middle.
    nearest = found[np.maximum(found[:, 0].searchsorted(truth.mean(axis=1), "right") - 1, 0)]
    inner = np.minimum(truth[:, 1], nearest[:, 1]) - np.maximum(truth[:, 0], nearest[:, 0])
    outer = np.maximum(truth[:, 1], nearest[:, 1]) - np.minimum(truth[:, 0], nearest[:, 0])
    return np.asarray((nearest - truth)[inner > outer / 2])
