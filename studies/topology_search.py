"""python studies/topology_search.py [DATA] --out DIR"""

from facepgm.cli.scripts import Run, script
from facepgm.report.search import readable, search_report
from facepgm.study import search
from facepgm.study.topology_search import MIXTURES, STATES


def main(
    run: Run,
    states: str = STATES,
    mixtures: str = MIXTURES,
    nested: bool = True,
    target: str | None = None,
    folds: str = "10",
) -> None:
    """Search each action unit's HMM over states and mixtures: Table 3 and Figure 7 of Popa et al.

    The headline figure is nested; the paper's way of choosing stands beside it.
    """
    run.will_write("table3.csv")
    grid = {"states": states, "mixtures": mixtures, "nested": nested}
    found = run.study(search, run.corpus(), **grid, target=target, folds=folds)
    run.table("table3", readable(found.best()), "The best setting for each target")
    run.finish(found.results, report=search_report(found), shown=found.headline())


if __name__ == "__main__":
    script(main)
