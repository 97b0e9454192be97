"""python studies/optical_flow.py [DATA] --out DIR"""

import pandas as pd

from facepgm.cli.scripts import Run, script
from facepgm.features.flow import with_flow
from facepgm.report import study_report
from facepgm.study import Contrast
from facepgm.video import Extractor
from facepgm.video.flow import FLOWS
from front_ends import compare_front_ends, filmed_corpus
from known_motion import agreement, error_table, flow_errors, known_pairs

ERRORS = "Region-mean error in pixels on simulated faces with known motion, and time a pair"
AGREEMENT = "Correlation of summed flow with the movement of the corpus's landmarks"


def main(run: Run, folds: str = "10", mixtures: int = 1, subjects: int = 10) -> None:
    """Error, speed and action-unit accuracy of each optical flow, or of --flow and Lucas-Kanade.

    Without DATA, this many simulated subjects are filmed.
    """
    run.will_write("flow_errors.csv", "flow_agreement.csv")
    methods = list(dict.fromkeys(["lucas-kanade", *([run.flow] if run.flow else FLOWS)]))
    extractors = {method: Extractor(flow=method) for method in methods}
    corpus = filmed_corpus(run, subjects)
    results = compare_front_ends(
        run,
        corpus,
        {method: (method, "landmarks") for method in methods},
        {"mixtures": mixtures},
        folds=folds,
        title="Optical flow methods",
        contrasts=[Contrast(f"{method} flow", methods[0], method) for method in methods[1:]],
    )
    pairs = list(known_pairs(faces=12, seed=run.seed))
    errors = error_table(flow_errors(pairs, {method: FLOWS[method] for method in methods}))
    agreements = pd.DataFrame(
        {
            method: agreement(with_flow(corpus, extractor, track=True).clips, corpus.clips)
            for method, extractor in extractors.items()
        }
    )

    report = study_report(results)
    section = report.section("The flow itself", "These do not depend on any classifier.")
    for name, table, caption in (
        ("flow_errors", errors, ERRORS),
        ("flow_agreement", agreements.round(3).reset_index(), AGREEMENT),
    ):
        run.table(name, table, caption)
        section.table(name, table, f"{caption}.")
    run.finish(results, report=report)


if __name__ == "__main__":
    script(main)
