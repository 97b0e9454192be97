"""python studies/regions.py [DATA] --out DIR"""

from dataclasses import asdict

import pandas as pd

from facepgm.cli.scripts import Run, script
from facepgm.features.flow import learn_regions
from facepgm.study import Contrast
from facepgm.video import Extractor
from front_ends import compare_front_ends, filmed_corpus

SCHEMES = {"grid": "grid", "8 large": "large", "13 fixed": "landmarks", "13 learned": "learned"}


def main(run: Run, folds: str = "10", mixtures: int = 1, subjects: int = 10) -> None:
    """Which regions suit action units: a grid, 8 large ones or 13 small ones (Popa et al., Fig. 2).

    Learned regions are fitted anew to the training clips of each fold. Without DATA, this many
    simulated subjects are filmed.
    """
    run.will_write("learned_regions.zip", "learned_regions.csv")
    corpus, flow = filmed_corpus(run, subjects), run.flow or "lucas-kanade"
    results = compare_front_ends(
        run,
        corpus,
        {arm: (flow, regions) for arm, regions in SCHEMES.items()},
        {"mixtures": mixtures},
        folds=folds,
        title="Regions of interest",
        contrasts=[
            Contrast("grid or landmarks", "grid", "13 fixed"),
            Contrast("large or small", "8 large", "13 fixed"),
            Contrast("learning", "13 fixed", "13 learned"),
        ],
    )
    layout = learn_regions(corpus, Extractor(flow=flow), track=True)
    layout.save(run.out / "learned_regions.zip")
    boxes = pd.DataFrame(map(asdict, layout.regions)).drop(columns="points").round(3)
    run.table("learned_regions", boxes, "Regions learned from all clips, for use on other data")
    run.finish(results)


if __name__ == "__main__":
    script(main)
