"""python studies/hankel_emotion.py [DATA] --out DIR"""

from facepgm.cli.scripts import Run, script
from facepgm.report.hankel import emotion_report, in_percent
from facepgm.study.hankel_emotion import arms, confusions, table


def main(run: Run, repeats: int = 10, folds: str = "loso") -> None:
    """Table 1 of Lo Presti and La Cascia, beside the published figures.

    DATA is CK+, or any corpus with the label "emotion"; without it, simulated faces.
    """
    settings = {"target": "emotion", "folds": folds, "title": "Emotions from Hankel dynamics"}
    results = run.cross_validate(run.corpus(), arms(repeats, run.seed), **settings)
    results.save(run.out)
    run.failed += len(results.failures)
    recalls = table(results)
    run.table("table1", in_percent(recalls), "Recall in percent")
    report = emotion_report(results, recalls, confusions(results))
    print(f"\n{report.answer}\nReport: {report.write(run.out)}")


if __name__ == "__main__":
    script(main)
