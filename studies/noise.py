"""python studies/noise.py --out DIR"""

from itertools import cycle, islice, product

import numpy as np
import pandas as pd

from facepgm.cli.scripts import Run, script
from facepgm.data import Clip, Corpus
from facepgm.data.clip import frame_times
from facepgm.report.sentences import Summary, answer
from facepgm.study import Conditions, evaluate

# People, clips a person, the classes' shares, and whether a person has one label.
DESIGNS = {
    "12 + 12 people": (24, 1, (1, 1), True),
    "7 + 14 people, 2 clips each": (21, 2, (1, 2), True),
    "3 groups of 8 people": (24, 1, (1, 1, 1), True),
    "12 people, 5 clips each, mixed labels": (12, 5, (1, 1), False),
    "16 people, 4 clips each, a rare label": (16, 4, (3, 1), False),
}
FOLDS = ("loso", "10", "5", "3")


def main(run: Run, studies: int = 200, model: str = "hmm") -> None:
    """How often a study of pure noise claims an effect. DATA is not used."""
    run.will_write("claims.csv")
    small = Conditions(states=2, mixtures=1, iterations=2) if model == "hmm" else None
    rows = []
    for index, (design, folds) in enumerate(islice(cycle(product(DESIGNS, FOLDS)), studies)):
        seed = run.seed + index
        corpus = noise(*DESIGNS[design], np.random.default_rng(seed))
        results = evaluate(corpus, model, small, target="label", folds=folds, seed=seed, workers=1)
        summary = Summary(results)
        effects = summary.effects[summary.effects["metric"] == summary.headline]
        clear = (effects["low"] > 0) | (effects["high"] < 0)
        rows.append(
            {"design": design, "folds": folds}
            | dict(zip("against " + effects["first"], clear, strict=True))
            | {"in words": "clearly" in answer(results), "auc": summary.mean(model, "auc")[0]}
        )
    table = pd.DataFrame(rows)
    groups = [table.groupby(key, sort=False).mean(numeric_only=True) for key in ("design", "folds")]
    shares = pd.concat([*groups, table.mean(numeric_only=True).to_frame("all").T])
    run.table("claims", shares.rename_axis("studies").round(3), "Shares of studies with a claim")


def noise(
    people: int, each: int, shares: tuple[int, ...], personal: bool, rng: np.random.Generator
) -> Corpus:
    """Clips of 20 frames and 3 columns, in which people differ and labels mean nothing."""
    labels = rng.permutation(np.resize(np.repeat(range(len(shares)), shares), people * each))
    if personal:
        labels = np.resize(np.repeat(range(len(shares)), shares), people).repeat(each)
    offsets = rng.normal(0, 0.3, (people, 3))
    clips = [
        Clip(
            f"clip {index}",
            frame_times(20),
            f"person {index // each}",
            values=rng.normal(offsets[index // each], size=(20, 3)),
            labels={"label": int(label)},
        )
        for index, label in enumerate(labels)
    ]
    return Corpus(clips, "noise", simulated=True)


if __name__ == "__main__":
    script(main)
