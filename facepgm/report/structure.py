"""The structure study in a report: its answer in words, its learning curves and its edges."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from facepgm.report.drawing import draw_couplings
from facepgm.report.figures import PAGE_WIDTH, panels, shortened
from facepgm.report.page import MISSING, Section
from facepgm.report.style import MUTED, PALETTE, styled
from facepgm.study.contenders import BASELINE, FLAT, INDEPENDENT, LEARNED, SHUFFLED, SMALL
from facepgm.study.results import Curves

_COLOURS = {LEARNED: PALETTE[0], FLAT: PALETTE[1], SMALL: PALETTE[4], BASELINE: MUTED}


def structure_answer(found: Curves) -> str:
    """When the DBN wins. Only a difference whose interval leaves out 0 is called one."""
    order = found.difference(SHUFFLED, LEARNED).iloc[-1]
    if pd.isna(order["low"]):
        return "The structure study has too few results for a verdict."
    if order["low"] <= 0:
        return (
            "No structure in time is found: held-out frames are not clearly more likely in their "
            "own order than shuffled, so neither a DBN nor an HMM wins."
        )
    sentences = [
        _verdict(found.difference(FLAT, LEARNED), "The learned DBN", "its flat HMM"),
        _verdict(found.difference(SMALL, LEARNED), "It", "an HMM with as many parameters"),
        _couplings(found),
    ]
    for flat, own in found.effects[["first", "second"]].drop_duplicates().to_numpy():
        if own != LEARNED:
            sentences.append(_verdict(found.difference(flat, own), own, "its own flat HMM"))
    return " ".join(sentences)


def _verdict(difference: pd.DataFrame, subject: str, rival: str) -> str:
    if difference["value"].isna().any():
        return f"{subject} cannot be set against {rival}, since fits failed."
    sizes, values = difference.index.to_numpy(), difference["value"].to_numpy()
    wins, losses = difference["low"].to_numpy() > 0, difference["high"].to_numpy() < 0
    if wins.any() and losses.any() and sizes[wins].max() < sizes[losses].min():
        last = np.flatnonzero(values[: losses.argmax()] > 0)[-1]
        share = values[last] / (values[last] - values[last + 1])
        crossing = float(f"{sizes[last] * (sizes[last + 1] / sizes[last]) ** share:.2g}")
        return (
            f"{subject} beats {rival} below about {crossing:,.0f} training frames: it clearly wins "
            f"{_at(sizes, wins)}, and loses {_at(sizes, losses)}."
        )
    if wins.any():
        rest = f", and loses {_at(sizes, losses)}" if losses.any() else ""
        rest = rest or "; elsewhere neither is clearly better" * (not wins.all())
        return f"{subject} beats {rival} {_at(sizes, wins, ' training frames')}{rest}."
    if losses.any():
        return f"{subject} never clearly beats {rival}, and loses {_at(sizes, losses, ' frames')}."
    return f"{subject} does not clearly differ from {rival} at any amount of training data."


def _at(sizes: np.ndarray, chosen: np.ndarray, unit: str = "") -> str:
    names, count = [f"{size:,}" for size in sizes[chosen]], int(chosen.sum())
    if chosen.all() and count > 1:
        return f"throughout, from {names[0]} to {names[-1]}{unit}"
    if count > 1 and (chosen[:count].all() or chosen[-count:].all()):
        return f"up to {names[-1]}{unit}" if chosen[0] else f"from {names[0]}{unit} on"
    return f"at {' and '.join(names)}{unit}"


def _couplings(found: Curves) -> str:
    gain, edges = found.difference(INDEPENDENT, LEARNED).iloc[-1], found.usual_edges()
    if not (edges and gain["low"] > 0):
        return "Lagged edges between the streams add nothing clear."
    names = ", ".join(f"{source} → {target}" for source, target in edges)
    return f"Its edges ({names}) add {gain['value']:.2g} nats a frame to independent chains."


def gains_table(found: Curves) -> pd.DataFrame:
    """A row an arm and a column an amount: the gain over the baseline, with its interval."""
    rows = found.curves[found.curves["arm"] != BASELINE]
    return _wide(rows, "arm", _cells(rows[["gain", "gain_low", "gain_high"]]))


def _cells(values: pd.DataFrame) -> list[str]:
    texts = values.map(lambda v: MISSING if pd.isna(v) else f"{v:z.2f}".replace("-", "−"))
    return [v if low == MISSING else f"{v} ({low} to {high})" for v, low, high in texts.to_numpy()]


def _wide(rows: pd.DataFrame, key: str, cells: Sequence[str]) -> pd.DataFrame:
    table = rows.assign(cell=cells).pivot(index=key, columns="frames", values="cell")
    table = table.loc[rows[key].unique()].rename(columns="{:,}".format)
    return table.rename_axis(index=key.capitalize(), columns=None).reset_index()


def add_structure(section: Section, found: Curves) -> None:
    curves, run = found.curves, found.run
    section.text(
        f"Each stream has a hidden chain of {run['states']} states. All arms share folds, samples "
        "and stopping rule, and each chooses the strength of its prior on frames set aside. They "
        f"are scored by the likelihood of held-out recordings; no label is used. {run['protocol']}"
    )
    caption = (
        f"Left: held-out log-likelihood above that of {BASELINE}. Right: {LEARNED} less each HMM; "
        "above 0, the DBN is better. Bands are 95% intervals."
    )
    section.figure("learning-curves", curves_plot(found), caption)
    section.terms(run["descriptions"])
    section.terms({f"Stream {name}": ", ".join(own) for name, own in run["streams"].items()})
    caption = f"Nats a held-out frame above {BASELINE}, by training frames, with 95% intervals."
    section.table("structure", curves, caption, shown=gains_table(found))
    effects = found.effects
    pairs = effects.assign(difference=effects["second"] + " less " + effects["first"])
    shown = _wide(pairs, "difference", _cells(effects[["value", "low", "high"]]))
    caption = f"Paired differences. “{SHUFFLED}” is {LEARNED} on the same frames in a random order."
    section.table("structure-effects", effects, caption, shown=shown)
    for column, form, caption in (
        ("parameters", ",.0f", "Free parameters."),
        ("train_seconds", ".2f", "Processor seconds to train, with any fit that it starts from."),
    ):
        cells = [MISSING if pd.isna(each) else format(each, form) for each in curves[column]]
        section.table(f"structure-{column}", _wide(curves, "arm", cells), caption)
    caption = f"The edges that most folds learn from {curves['frames'].max():,} frames."
    section.figure("edges", draw_couplings(list(run["streams"]), found.usual_edges()), caption)
    if len(found.edges):
        caption = f"Every learned edge: in how many of the {run['folds']} folds, and its strength."
        section.table("edges", found.edges, caption, folded=True)


@styled()
def curves_plot(found: Curves) -> Figure:
    size = (PAGE_WIDTH / 2 - 0.95, 2.7)
    arms = found.curves.groupby("arm", sort=False)
    margins = (0.75, 0.35 + 0.2 * -(-len(arms) // 6), 0.35, 0.55)
    figure, (left, right) = panels(2, 2, size, margins, (0.8, 0))
    spare = [colour for colour in PALETTE if colour not in _COLOURS.values()]
    for index, (arm, rows) in enumerate(arms):
        values = rows.set_index("frames")[["gain", "gain_low", "gain_high"]]
        _band(left, values, arm, _COLOURS.get(arm, spare[index % len(spare)]))
    left.set_ylabel(f"Nats a frame above {BASELINE}")
    figure.legend(loc="upper center", ncols=6, columnspacing=1.2)
    differences_panel(right, found)
    return figure


def differences_panel(panel: Axes, found: Curves) -> None:
    """The learned DBN less each HMM, against the training frames."""
    panel.axhline(0, color=MUTED, lw=0.8)
    for arm in (FLAT, SMALL):
        _band(panel, found.difference(arm, LEARNED), f"against {arm}", _COLOURS[arm])
    panel.set_ylabel("The DBN's lead, nats a frame")


def _band(panel: Axes, values: pd.DataFrame, label: str, colour: str) -> None:
    frames, (value, low, high) = values.index.to_numpy(), values.to_numpy().T
    # Dots keep a DBN in sight where it lies on another.
    look: dict[str, Any] = {"ls": "-"} if colour in _COLOURS.values() else {"ls": ":", "zorder": 3}
    panel.fill_between(frames, low, high, color=colour, alpha=0.13, lw=0)
    panel.plot(frames, value, marker="o", color=colour, ms=3, label=shortened(label), **look)
    panel.set(xscale="log", xticks=frames, xlabel="Training frames")
    panel.xaxis.set_minor_locator(NullLocator())
    panel.xaxis.set_major_formatter(
        FuncFormatter(lambda n, _: f"{n / 1000:g}k" if n > 999 else f"{n:g}")
    )
