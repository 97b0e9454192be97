"""python studies/hmm_vs_dbn.py [DATA] --out DIR"""

from facepgm.cli.scripts import Run, script
from facepgm.study import Conditions, compare


def main(run: Run, folds: str = "10") -> None:
    """The controlled study of HMMs against DBNs. Edit the conditions to run it another way."""
    conditions = Conditions(states=3, mixtures=4, features="velocity", scoring="forward")
    run.finish(run.study(compare, run.corpus(), conditions, folds=folds))


if __name__ == "__main__":
    script(main)
