"""python studies/switching_lti.py --out DIR"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

import facepgm as fp
from facepgm.architectures.hankel import hankel_hmm
from facepgm.arrays import Floats, Ints
from facepgm.classifiers.hankel import HankelWindows
from facepgm.cli.scripts import Run, script
from facepgm.errors import check_count
from facepgm.graph.variables import Reference
from facepgm.report import Report
from facepgm.report.figures import PAGE_WIDTH
from facepgm.report.page import in_percent
from facepgm.report.style import INK, PALETTE, styled

# Standard deviations, against a signal of 1.
NOISES = (0.1, 0.5, 1.0)
# Radians a frame. The regimes differ in nothing else, so no single frame tells them apart.
TURNS = (0.2, 0.6, 1.1)
_DECAY = 0.98
_MEAN_STAY = 80
_OUTPUTS = np.array([[1.0, 0.0], [0.0, 1.0], [0.7, -0.7]])

_WINDOWS = HankelWindows(window=16, order=8, centring="none")
# The autoregression spans as many frames as a column of a Hankel matrix.
_LAGS = _WINDOWS.order - 1
_ITERATIONS = 40


def main(run: Run, states: int = 3, recordings: int = 10, frames: int = 600) -> None:
    """Decode simulated switching linear systems by a Hankel HMM, an autoregression and an HMM."""
    run.will_write("accuracy.csv")
    if run.data is not None:
        raise fp.DataError("this study simulates its own data, and takes no DATA")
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


@dataclass(frozen=True, eq=False)
class Recordings:
    """`outputs` are (recordings, frames, 3), and `regimes` (recordings, frames) index TURNS."""

    outputs: Floats
    regimes: Ints


def simulate(count: int, frames: int, noise: float, rng: np.random.Generator) -> Recordings:
    """x ← A·x + w and y = C·x + v, where A is a damped rotation that switches now and then.

    Each output has a variance near 1, before noise of standard deviation `noise` is added.
    """
    check_count("the number of recordings", count)
    check_count("frames", frames, least=_WINDOWS.window)
    jumps = rng.integers(1, len(TURNS), (count, frames))
    jumps *= rng.random((count, frames)) < 1 / _MEAN_STAY
    regimes = (rng.integers(len(TURNS), size=(count, 1)) + jumps.cumsum(axis=1)) % len(TURNS)
    factors = _DECAY * np.exp(1j * np.array(TURNS))[regimes]
    # As a complex number, the state is rotated by a product.
    state = rng.normal(size=(count, frames, 2)) @ [1, 1j]
    for t in range(1, frames):
        state[:, t] = factors[:, t] * state[:, t - 1] + np.sqrt(1 - _DECAY**2) * state[:, t]
    outputs = np.dstack([state.real, state.imag]) @ _OUTPUTS.T
    return Recordings(outputs + rng.normal(0, noise, outputs.shape), regimes)


def decoded_regimes(
    training: Recordings, test: Recordings, states: int = len(TURNS), seed: int = 0
) -> dict[str, Ints]:
    """Each model's (recordings, frames) regimes for `test`.

    Models are fitted to the training outputs alone. The true training regimes then name the states:
    each is the regime in which it was decoded most often.
    """
    outputs, known = np.concatenate([training.outputs, test.outputs]), len(training.outputs)
    paths = {
        "Hankel HMM": _hankel_paths(outputs, known, states, seed),
        "Switching autoregression": _gaussian_paths(outputs, known, states, seed, _LAGS),
        "Gaussian HMM": _gaussian_paths(outputs, known, states, seed, 0),
        "Commonest regime": np.zeros(outputs.shape[:2], np.intp),
    }
    regimes = {}
    for name, path in paths.items():
        counts = np.zeros((states, len(TURNS)))
        np.add.at(counts, (path[:known], training.regimes), 1)
        regimes[name] = counts.argmax(axis=1)[path[known:]]
    return regimes


def _hankel_paths(outputs: Floats, known: int, states: int, seed: int) -> Ints:
    net = hankel_hmm(_WINDOWS.end_to_end(outputs[:known])[0], states, tied=True, seed=seed)
    clips = [{"H": windows.observations()} for windows in _WINDOWS.transform(outputs)]
    model = fp.train(net, clips[:known], iterations=_ITERATIONS, tolerance=1e-4).model
    paths = np.array([path["S"] for path in model.decode(clips)])
    # A window speaks for its middle frame, and the first and last ones for the ends.
    margins = _WINDOWS.window // 2, (_WINDOWS.window - 1) // 2
    return np.pad(paths, ((0, 0), margins), mode="edge")


def _gaussian_paths(outputs: Floats, known: int, states: int, seed: int, lags: int) -> Ints:
    net = fp.Network()
    # From uniform transitions, EM often ends with two regimes in one state.
    lasting = fp.Table(0.97 * np.eye(states) + 0.03 / states, start=np.full(states, 1 / states))
    state = net.discrete("S", states, given=[fp.previous("S")], initial=lasting)
    parents: list[Reference] = [state, fp.previous("X")] if lags else [state]
    net.gaussian("X", outputs.shape[2], given=parents, covariance="full", order=max(lags, 1))
    clips = [{"X": frames} for frames in outputs]
    model = fp.train(
        net,
        clips[:known],
        init="random",
        seed=seed,
        restarts=3,
        iterations=_ITERATIONS,
        tolerance=1e-4,
    ).model
    return np.array([path["S"] for path in model.decode(clips)])


@styled()
def regimes_plot(output: Floats, regimes: Mapping[str, Ints]) -> Figure:
    """One (frames,) output, and a band coloured by regime for each (frames,) path."""
    figure = Figure(figsize=(PAGE_WIDTH, 1.8 + 0.3 * len(regimes)), layout="constrained")
    top, bands = figure.subplots(2, sharex=True, height_ratios=[1.2, 0.3 * len(regimes)])
    top.plot(output, color=INK, linewidth=0.8)
    top.set_ylabel("Output")
    paths = np.array(list(regimes.values()))
    colours = ListedColormap(PALETTE[: paths.max() + 1])
    bands.imshow(paths, cmap=colours, vmin=0, aspect="auto", interpolation="none")
    bands.hlines(np.arange(1, len(paths)) - 0.5, -0.5, len(output) - 0.5, "white", linewidth=4)
    bands.set_yticks(range(len(paths)), list(regimes))
    bands.set_xlabel("Frame")
    bands.grid(visible=False)
    return figure


if __name__ == "__main__":
    script(main)
