"""python studies/frame_detection.py [DATA] --out DIR"""

from dataclasses import replace

import numpy as np

from facepgm.cli.scripts import Run, script
from facepgm.data import Corpus, simulate_pain
from facepgm.report import study_report
from facepgm.report.timeline import timeline_plot
from facepgm.study import Arm, Contrast
from facepgm.study.events import held_out_timelines

SHOWN = 10


def main(
    run: Run, target: str = "frames", folds: str = "loso", lag: int = 5, exclusive: bool = False
) -> None:
    """Events in long recordings, such as GFE's: what the chain of phases adds, and what
    answering live costs. Without DATA, on simulated pain. With --exclusive, a recording that
    lacks a label is taken never to show it, as where each holds one expression.
    """
    corpus = run.corpus(lambda: simulated(run.seed))
    if exclusive:
        names = corpus.frame_label_names
        clips = [
            replace(c, frame_labels={name: np.zeros(len(c)) for name in names} | {**c.frame_labels})
            for c in corpus
        ]
        corpus = replace(corpus, clips=clips)
    lagged = f"online-lag-{lag}"
    arms = [
        "phase-hmm",
        Arm(lagged, "phase-hmm", {"lag": lag}),
        Arm("online", "phase-hmm", {"lag": 0}),
        "frame-by-frame",
        "static",
        "majority",
    ]
    contrasts = [
        Contrast("chain", "frame-by-frame", "phase-hmm", "The features are the same."),
        Contrast("chain, live", "frame-by-frame", "online", "Neither uses a later frame."),
        Contrast("waiting", "online", lagged, f"Each answer comes {lag} frames late."),
    ]
    title = f"Detecting events in {corpus.name}"
    results = run.cross_validate(
        corpus, arms, target=target, folds=folds, contrasts=contrasts, title=title
    )

    report = study_report(results)
    if shown := list(held_out_timelines(results, corpus, "phase-hmm"))[:SHOWN]:
        section = report.section("Timelines", "An event is a run of frames predicted as present.")
        timelines, labels = zip(*shown, strict=True)
        figure = timeline_plot(timelines, labels)
        section.figure("timelines", figure, "The phase HMM on recordings that were held out.")
    run.finish(results, report=report)


def simulated(seed: int) -> Corpus:
    """Pain or none, without its intensity."""
    corpus = simulate_pain(subjects=8, clips=24, frames=12_000, seed=seed)
    clips = [replace(c, frame_labels={"pain": c.frame_labels["pain"]}) for c in corpus]
    return replace(corpus, clips=clips)


if __name__ == "__main__":
    script(main)
