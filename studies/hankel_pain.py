"""python studies/hankel_pain.py [DATA] --out DIR"""

from facepgm.cli.scripts import Run, script
from facepgm.data import simulate_pain
from facepgm.report.hankel import detection_report, in_percent
from facepgm.study.hankel_pain import arms, table, with_pain_windows


def main(run: Run, folds: str = "loso", alignment: str = "all", centring: str = "running") -> None:
    """Table 2 of Lo Presti and La Cascia: pain in windows of 10 frames, at five thresholds.

    DATA is UNBC-McMaster; without it, simulated recordings of that size. A corpus without PSPI,
    such as GFE, is scored on its own frame labels.
    """
    corpus = run.corpus(lambda: simulate_pain(seed=run.seed))
    if "PSPI" in corpus.frame_label_names:
        corpus = with_pain_windows(corpus)
    detectors = arms(alignment=alignment, centring=centring)
    title = f"Hankel window detectors on {corpus.name}"
    results = run.cross_validate(corpus, detectors, target="frames", folds=folds, title=title)
    rates = table(results)
    run.table("table2", in_percent(rates), "Detection rates in percent")
    run.finish(results, report=detection_report(results, rates))


if __name__ == "__main__":
    script(main)
