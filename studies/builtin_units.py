"""How well the built-in recogniser finds action units that people coded, beside a baseline.

DATA has a clip label for each unit, which speaks of the clip's last frame, as CK+ has. Without it
the faces are simulated. Subjects are dealt alternately into two halves: on CK+, the recogniser's
design was chosen on the first, and the second was only scored.
"""

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from sklearn.metrics import f1_score, roc_auc_score

from facepgm import Recogniser
from facepgm.arrays import Floats
from facepgm.cli.scripts import Run, script
from facepgm.data import Clip
from facepgm.face.alignment import align
from facepgm.face.deformation import ACTION_UNITS, DISPLACEMENTS
from facepgm.face.facs import PAPER_AUS
from facepgm.features.base import landmarks_of

_SHOWN = 0.25


def least_squares(clip: Clip) -> Floats:
    """The baseline: the strengths of the schematic units that best add up to the face's change."""
    first, last = align(landmarks_of(clip)[~clip.lost][[0, -1]])
    return np.asarray(
        nnls(DISPLACEMENTS.reshape(len(ACTION_UNITS), -1).T, (last - first).ravel())[0]
    )


def scored(truth: pd.Series, scores: pd.Series, threshold: float) -> dict[str, float]:
    """A unit or a clip without an answer counts as absent: an AUC of 0.5 and an F1 of 0."""
    scores = scores.fillna(0)
    return {"AUC": roc_auc_score(truth, scores), "F1": f1_score(truth, scores > threshold)}


def main(run: Run) -> None:
    """Score the built-in recogniser on clips that are coded at their last frame."""
    run.will_write("units.csv")
    corpus, recogniser = run.corpus().labelled("AU1"), Recogniser.builtin()
    truth = pd.DataFrame([clip.labels for clip in corpus], [clip.name for clip in corpus])
    units = [unit for unit in truth if unit in PAPER_AUS or unit in recogniser.classes]
    answers = recogniser.predict(corpus).groupby(["clip", "target"])["score"].last().unstack()
    answers = answers.reindex(index=truth.index, columns=units)
    baseline = pd.DataFrame(map(least_squares, corpus), truth.index, ACTION_UNITS)
    first = np.isin([clip.subject for clip in corpus], corpus.subjects[::2])
    tables = {}
    for half, own in {"first": first, "second": ~first, "all": slice(None)}.items():
        rows = {}
        for unit in units:
            if (coded := truth[unit][own].fillna(0)).nunique() == 2:
                simple = scored(coded, baseline.reindex(columns=units)[unit][own], _SHOWN)
                rows[unit] = {"present": coded.sum()} | scored(coded, answers[unit][own], 0.5)
                rows[unit] |= {f"baseline {name}": score for name, score in simple.items()}
        tables[half] = table = pd.DataFrame(rows).T
        table.loc["the paper's 17"] = table.reindex(PAPER_AUS).mean()
    run.table("units", pd.concat(tables, names=["half", "unit"]))


if __name__ == "__main__":
    script(main)
