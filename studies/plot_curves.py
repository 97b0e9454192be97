"""python studies/plot_curves.py OUT.svg TITLE=DIR…

The learned DBN's lead in several runs of `facepgm compare`, side by side, as in the README.
"""

import sys
from pathlib import Path

import pandas as pd

from facepgm.report.figures import panels
from facepgm.report.structure import differences_panel
from facepgm.report.style import save_figure, styled
from facepgm.study import Curves


@styled()
def main(out: str, *runs: str) -> None:
    figure, axes = panels(len(runs), 3, (2.45, 2.2), (0.7, 0.65, 0.2, 0.55), (0.55, 0.9))
    for index, (panel, run) in enumerate(zip(axes, runs, strict=True)):
        title, _, folder = run.partition("=")
        effects = pd.read_csv(Path(folder, "tables", "structure-effects.csv"))
        differences_panel(
            panel, Curves(pd.DataFrame(), effects, pd.DataFrame(), pd.DataFrame(), {})
        )
        panel.set(title=title, ylabel=panel.get_ylabel() * (index % 3 == 0))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="upper center", ncols=2)
    save_figure(figure, out)


if __name__ == "__main__":
    main(*sys.argv[1:])
