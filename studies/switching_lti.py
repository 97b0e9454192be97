"""python studies/switching_lti.py --out DIR"""

import numpy as np
import pandas as pd

from facepgm import DataError
from facepgm.cli.scripts import Run, script
from facepgm.report import Report
from facepgm.report.hankel import in_percent
from facepgm.report.switching import regimes_plot
from facepgm.study.switching import decoded_regimes, simulate

NOISES = (0.1, 0.5, 1.0)


def main(run: Run, states: int = 3, recordings: int = 10, frames: int = 600) -> None:
    """Decode simulated switching linear systems by a Hankel HMM, an autoregression and an HMM."""
    if run.data is not None:
        raise DataError("this study simulates its own data, and takes no DATA")
    report = Report("Regimes of switching linear systems")
    report.subtitle = (
        f"Simulated: {recordings} recordings of {frames} frames for training, and as many for "
        "testing. Three regimes differ only in how fast the state turns."
    )
    scores, pictures = report.section("Scores"), report.section("True and decoded regimes")
    rng, accuracy = np.random.default_rng(run.seed), {}
    for noise in NOISES:
        training, test = (simulate(recordings, frames, noise, rng) for _ in range(2))
        decoded = decoded_regimes(training, test, states, run.seed)
        right = {name: 100 * np.mean(paths == test.regimes) for name, paths in decoded.items()}
        accuracy[f"noise {noise:g}"] = right
        first = {name: paths[0] for name, paths in {"Truth": test.regimes, **decoded}.items()}
        figure = regimes_plot(test.outputs[0, :, 0], first)
        pictures.figure(
            f"noise-{noise:g}", figure, f"The first test recording, at noise {noise:g}."
        )

    table = pd.DataFrame(accuracy).rename_axis("model")
    caption = "Test frames given their true regime, in percent. The signal's deviation is near 1."
    scores.table("accuracy", table, caption, shown=in_percent(table))
    run.table("accuracy", in_percent(table), "Frames right, in percent")
    means = table.mean(axis="columns")
    report.answer = "Frames right, on average: " + "; ".join(
        f"{m} {v:.0f}%" for m, v in means.items()
    )
    print(f"\n{report.answer}\nReport: {report.write(run.out)}")


if __name__ == "__main__":
    script(main)
