"""A study's frame predictions, read as events."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from facepgm.arrays import Floats
from facepgm.classifiers.phases import runs
from facepgm.data.corpus import Corpus
from facepgm.recognition.contract import BINARY
from facepgm.recognition.timelines import Timeline
from facepgm.study.results import Results


def held_out_timelines(
    results: Results, corpus: Corpus, arm: str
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


def event_scores(results: Results, corpus: Corpus) -> pd.DataFrame:
    """A row an arm, over all targets of 0 and 1.

    A labelled event is matched if it shares more than half of their joint span with a predicted
    one, which pairs them one to one. Errors are median absolute seconds over the matches.
    """
    rows = []
    for arm in results.predictions["arm"].unique():
        labelled = predicted = 0
        errors = [np.empty((0, 2))]
        for timeline, labels in held_out_timelines(results, corpus, arm):
            truth = timeline.edges[np.array(runs((labels > 0).astype(np.intp)), int).reshape(-1, 2)]
            found = np.reshape([(e.onset, e.offset) for e in timeline.events], (-1, 2))
            labelled, predicted = labelled + len(truth), predicted + len(found)
            errors.append(matched_errors(truth, found))
        apart = pd.DataFrame(np.concatenate(errors)).abs()
        counts = {"labelled": labelled, "predicted": predicted, "matched": len(apart)}
        f1 = 2 * len(apart) / max(labelled + predicted, 1)
        timing = dict(zip(("onset_error", "offset_error"), apart.median(), strict=True))
        rows.append({"arm": arm, **counts, "f1": f1, **timing})
    return pd.DataFrame(rows)


def matched_errors(truth: Floats, found: Floats) -> Floats:
    """(matches, 2) found less true ends, from (events, 2) spans in order."""
    if not len(found):
        return np.empty((0, 2))
    # A span that covers more than half of another covers its middle.
    nearest = found[np.maximum(found[:, 0].searchsorted(truth.mean(axis=1), "right") - 1, 0)]
    inner = np.minimum(truth[:, 1], nearest[:, 1]) - np.maximum(truth[:, 0], nearest[:, 0])
    outer = np.maximum(truth[:, 1], nearest[:, 1]) - np.minimum(truth[:, 0], nearest[:, 0])
    return np.asarray((nearest - truth)[inner > outer / 2])
