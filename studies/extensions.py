"""python studies/extensions.py [DATA] --out DIR"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.figure import Figure

from facepgm import Network
from facepgm.cli.scripts import Run, script
from facepgm.data import Clip, Corpus
from facepgm.face.schemes import LOWER_FACE, REGIONS, UPPER_FACE
from facepgm.features.course import Course
from facepgm.recognition.catalogue import build
from facepgm.recognition.clips import ClipModel
from facepgm.recognition.contract import Target, recognises
from facepgm.report import study_report
from facepgm.report.figures import new_figure, shortened
from facepgm.report.style import MUTED, styled
from facepgm.study import Arm, Contrast, Results
from facepgm.study.damage import Damage, damaged
from facepgm.study.scores import MEAN


class LastFrame(Course):
    def describe(self, clip: Clip) -> np.ndarray:
        """Every step is the last frame, which is still measured from the first."""
        frames = Course(**self.get_params() | {"steps": None}).describe(clip)
        return np.tile(frames[-1], (self.steps, 1))


@recognises("clips", jointly=True)
def ends_only(targets: tuple[Target, ...], seed: int = 0) -> ClipModel:
    """The AU network on the first and last frames alone."""
    model = build("au-network", targets, seed=seed)
    return model.set_params(features=LastFrame(**model.features.get_params()))


HALVES = Arm("two streams", "au-network", {"streams": "halves"})
# Each differs from au-network in one thing.
VARIANTS = [
    Arm("first and last frame", ends_only),
    Arm("one step", "au-network", {"steps": 1}),
    Arm("equal steps", "au-network", {"taper": False}),
    Arm("no shape", "au-network", {"shape": False}),
    Arm("no mirror", "au-network", {"mirror": False}),
    Arm("seen combinations", "au-network", {"unseen": False}),
    Arm("refined", "au-network", {"refinements": 5}),
    HALVES,
    Arm("emotion layer", "expression-dbn"),
]
# Each differs in one thing from the HMM on the whole face.
CHAINS = [
    Arm("diagonal", "minimum-duration-hmm", {"minimum": 1, "covariance": "diagonal"}),
    Arm("velocities", "minimum-duration-hmm", {"minimum": 1, "features": "velocity"}),
    Arm("refined", "minimum-duration-hmm", {"minimum": 1, "refinements": 5}),
    Arm("minimum-duration-hmm"),
    Arm("explicit-duration-hmm"),
    Arm("factorial-hmm"),
    Arm("autoregressive-hmm"),
    Arm("stream-hmm"),
]
DAMAGES = {
    "whole": Damage(),
    "brows hidden": Damage(tuple(region for region in REGIONS if "brow" in region)),
    "upper face hidden": Damage(UPPER_FACE),
    "lower face hidden": Damage(LOWER_FACE),
    "left side hidden": Damage(tuple(region for region in REGIONS if "left" in region)),
    "25% of frames lost": Damage(lost=0.25),
    "50% of frames lost": Damage(lost=0.5),
    "75% of frames lost": Damage(lost=0.75),
}


def units(run: Run, corpus: Corpus, folds: str) -> None:
    """Each variant against the AU network, and that against a graph of separate AUs."""

    variants = [
        arm for arm in VARIANTS if "emotion" in corpus.label_names or arm.model != "expression-dbn"
    ]
    apart = Arm("independent AUs", "au-relations", {"most_parents": 0})
    contrasts = [Contrast(arm.name, "au-network", arm.name) for arm in variants] + [
        Contrast("relations", apart.name, "au-relations"),
        Contrast("one face model", "au-relations", "au-network"),
        Contrast("over static", "static", "au-network"),
    ]
    arms = ["au-network", *variants, "au-relations", apart, "static", "majority"]
    title = "What each part of the AU network gives"
    results = run.cross_validate(corpus, arms, folds=folds, contrasts=contrasts, title=title)
    report = study_report(results)
    if "au-relations" in results.networks:
        network = results.networks["au-relations"].network
        graph = Network("Relations between AUs", [v for v in network.variables if v.static])
        caption = "Learned from the first fold's training labels. An arrow is no cause."
        report.section("Relations between AUs").figure("relations", graph.draw(), caption)
    run.finish(results, "units", report)


def emotions(run: Run, corpus: Corpus, folds: str) -> None:
    """Each richer chain against a plain HMM, and the AU layer against none."""

    plain = Arm("plain HMM", "minimum-duration-hmm", {"minimum": 1})
    weighted = Arm("weighted streams", "stream-hmm", {"upper": 0.5})
    direct = Arm("no AU layer", "au-network")
    contrasts = [Contrast(arm.name, plain.name, arm.name) for arm in CHAINS] + [
        Contrast("upper face at half weight", "stream-hmm", weighted.name),
        Contrast("coupled-hmm", "stream-hmm", "coupled-hmm"),
        Contrast("AU layer", direct.name, "expression-dbn"),
    ]
    arms = ["expression-dbn", direct, plain, *CHAINS, weighted, "coupled-hmm", "static", "majority"]
    options = {"target": "emotion", "title": "Emotions: an AU layer, streams, chains and durations"}
    results = run.cross_validate(corpus, arms, folds=folds, contrasts=contrasts, **options)
    run.finish(results, "emotions")


def damage(run: Run, corpus: Corpus, folds: str) -> None:
    """Models trained on whole clips, and tested under each of DAMAGES."""

    arms = [damaged(arm, DAMAGES) for arm in ("au-network", HALVES, "hmm")]
    arms.append(damaged("static", DAMAGES, still=True))
    contrasts = [
        Contrast(name, f"static, {name}", f"au-network, {name}", "au-network less static")
        for name in DAMAGES
    ]
    results = run.cross_validate(
        corpus,
        [*arms, "majority"],
        folds=folds,
        contrasts=contrasts,
        title="Hidden regions and lost frames",
        notes=["Training clips are whole. For static, a hidden point rests where it began."],
    )
    report = study_report(results)
    figure = damage_plot(results, [arm.name for arm in arms], list(DAMAGES))
    report.section("Accuracy under damage").figure("damage", figure, "With 95% intervals.")
    run.finish(results, "damage", report)


@styled()
def damage_plot(results: Results, arms: Sequence[str], damages: Sequence[str]) -> Figure:
    """Mean accuracy, with its interval, of arms made by `study.damage.damaged`."""
    table = results.results
    rows = table[(table["target"] == MEAN) & (table["metric"] == "accuracy")].set_index("arm")
    scores = 100 * rows[["value", "low", "high"]]
    figure, axes = new_figure(7.2, 1.2 + 0.45 * len(damages))
    for arm, shift in zip(arms, np.linspace(-0.25, 0.25, len(arms)), strict=True):
        value, low, high = scores.reindex([f"{arm}, {name}" for name in damages]).to_numpy().T
        places = np.arange(len(damages)) + shift
        (dots,) = axes.plot(value, places, "o", markersize=4, label=shortened(arm))
        axes.hlines(places, low, high, color=dots.get_color(), linewidth=1)
    if "majority" in scores.index:
        axes.axvline(scores.at["majority", "value"], color=MUTED, linestyle=":", label="majority")
    axes.set_yticks(range(len(damages)), map(shortened, damages))
    axes.invert_yaxis()
    axes.set_xlabel("Mean accuracy (%)")
    figure.legend(loc="outside upper center", ncols=len(arms) + 1)
    return figure


def main(
    run: Run, part: Literal["all", "units", "emotions", "damage"] = "all", folds: str = "10"
) -> None:
    """What each extension gives or costs, and accuracy as regions are hidden or frames lost."""
    studies = [study for study in (units, emotions, damage) if part in ("all", study.__name__)]
    run.will_write(*(study.__name__ for study in studies))
    corpus = run.corpus()
    for study in studies:
        if part != "all" or study is not emotions or "emotion" in corpus.label_names:
            study(run, corpus, folds)


if __name__ == "__main__":
    script(main)
