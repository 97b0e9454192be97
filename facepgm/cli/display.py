"""Progress and tables in the terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

if TYPE_CHECKING:
    from facepgm.study import Results

_HEADINGS = {
    "accuracy": "Accuracy %", "balanced_accuracy": "Balanced %", "f1": "F1", "auc": "AUC",
    "icc": "ICC", "kappa": "Kappa", "event_f1": "Event F1", "onset_error": "Onset s",
    "offset_error": "Offset s", "time_ratio": "Time ratio",
}  # fmt: skip
_MOST_ROWS = 30
_QUICK_SECONDS = 5


@contextmanager
def progress_bar(
    things: str = "fits", often_quick: bool = False
) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (things done, total). A log file gets a line at each tenth.

    often_quick: a log is spared the first few seconds.
    """
    logged_from = time.monotonic() + _QUICK_SECONDS * often_quick
    console = Console(stderr=True)
    tenths: set[int] = set()

    def advance(done: int, total: int) -> None:
        if not (total and (console.is_terminal or time.monotonic() >= logged_from)):
            return
        if done and not tenths and things == "fits":
            print(f"{done} of {total} fits are kept from an earlier run", file=sys.stderr)
        if console.is_terminal:
            bar.update(task, completed=done, total=total, visible=True)
        elif 10 * done // total not in tenths:
            print(f"{things}: {done}/{total}", file=sys.stderr)
        tenths.add(10 * done // total)

    title = TextColumn("{task.description}", markup=False)
    columns = (title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console, transient=True)
    with bar if console.is_terminal else nullcontext():
        task = bar.add_task(things[0].upper() + things[1:], visible=False)
        yield advance


def show_table(table: pd.DataFrame, title: str = "") -> None:
    """Columns that hold words are set left, and the others right."""
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    cells = table.astype(object).map(_cell)
    for name, column in cells.items():
        words = any(text.lstrip("-")[:1].isalpha() for text in column)
        grid.add_column(str(name), justify="left" if words else "right", overflow="fold")
    for row in cells.itertuples(index=False):
        grid.add_row(*row)
    # Names come from users' files, so none of it is read as markup.
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 160
    console.print(f"\n{title}", style="bold")
    console.print(grid)


def show_results(results: "Results") -> None:
    """The scores, any learning curves, and whatever qualifies them."""
    from facepgm.report.structure import gains_table

    if results.run["targets"]:
        _show_scores(results)
    if found := results.structure:
        title = "Held-out nats a frame above no-chain, by training frames, with 95% intervals"
        show_table(gains_table(found), title)
        streams = (f"{name}={','.join(own)}" for name, own in found.run["streams"].items())
        print(f"Streams: {';'.join(streams)}\n{found.run['protocol']}")
    print()
    for note in results.run["notes"]:
        print(f"Note: {note}")
    for failure in results.failures.drop_duplicates(["arm", "error"]).head(5).itertuples():
        print(f"Failed: {failure.arm}, {failure.target}, fold {failure.fold}: {failure.error}")


def _show_scores(results: "Results") -> None:
    """By target and on average, and the effects."""
    from facepgm.report.sentences import Summary

    run, summary, lead = results.run, results.summary(), Summary(results).headline
    summary = summary[sorted(summary, key=lambda metric: metric != lead)]
    targets, data = len(run["targets"]), run["data"]
    simulated = "simulated " * data["simulated"]
    print(f"{run['title']}: {data['clips']} {simulated}clips. {run['protocol']}")
    if targets > 1 and len(summary) <= 12:
        by_target = results.by_target(lead).map(lambda value: _score(value, lead))
        by_target.columns = [name.replace("-", "-\n") for name in by_target.columns]
        show_table(by_target.reset_index(), f"{_HEADINGS[lead]} by target")

    table = pd.DataFrame(
        {_HEADINGS[name]: [_score(v, name) for v in values] for name, values in summary.items()},
        index=summary.index,
    )
    seconds = results.timings.groupby("arm")["train_seconds"].sum()
    table["Training s"] = seconds.map("{:.1f}".format)
    scope = f"Mean over {targets} targets" if targets > 1 else next(iter(run["targets"]))
    show_table(table.reset_index(), scope)

    effects = results.effects[results.effects["target"] == "mean"]
    if 0 < len(effects) <= _MOST_ROWS * len(summary.columns):
        shown = dict.fromkeys([lead, "event_f1" if "event_f1" in summary else "accuracy", "auc"])
        effects = pd.concat([effects[effects["metric"] == metric] for metric in shown])
        show_table(_effects(effects), "Effects: second less first, with 95% intervals by subject")


def _effects(effects: pd.DataFrame) -> pd.DataFrame:
    rows: dict[tuple[str, str, str], dict[str, str]] = {}
    for effect in effects.itertuples():
        value, low, high = (
            _score(number, effect.metric, "+") for number in (effect.value, effect.low, effect.high)
        )
        names = {"factor": effect.factor, "first": effect.first, "second": effect.second}
        row = rows.setdefault((effect.factor, effect.first, effect.second), names)
        row[_HEADINGS[effect.metric]] = value if pd.isna(effect.low) else f"{value} [{low}, {high}]"
    return pd.DataFrame(rows.values())


def _score(value: float, metric: str, sign: str = "") -> str:
    if pd.isna(value):
        return "-"
    return f"{100 * value:{sign}z.1f}" if "accuracy" in metric else f"{value:{sign}z.3f}"


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "-"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
