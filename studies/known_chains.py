"""The structure study where the answer is known: on simulated chains that are a DBN."""

from facepgm.cli.scripts import Run, script
from facepgm.data.simulation.chains import simulate_chains
from facepgm.study import compare


def main(run: Run) -> None:
    """Learning curves on three simulated chains, each of which leads the next."""
    corpus = run.corpus(lambda: simulate_chains(subjects=45, seed=run.seed))
    run.finish(run.study(compare, corpus, arms="structure"))


if __name__ == "__main__":
    script(main)
