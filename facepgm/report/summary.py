"""What kind of study a result is, and how its numbers are worded."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from facepgm.face.facs import PAPER_AUS
from facepgm.recognition.contract import BINARY
from facepgm.report.tables import MISSING
from facepgm.study.comparison import BASELINES
from facepgm.study.results import Results

METRICS = {
    "accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "f1": "F1", "auc": "AUC",
}  # fmt: skip
PERCENTAGES = ("accuracy", "balanced_accuracy")


@dataclass(frozen=True)
class Summary:
    results: Results

    @cached_property
    def classes(self) -> dict[str, tuple[str, ...]]:
        return {name: tuple(classes) for name, classes in self.results.run["targets"].items()}

    @cached_property
    def binary(self) -> bool:
        return all(classes == BINARY for classes in self.classes.values())

    @property
    def per_frame(self) -> bool:
        return "frame" in self.results.predictions

    @property
    def paper_aus(self) -> bool:
        return set(self.classes) == set(PAPER_AUS) and not self.per_frame

    @cached_property
    def means(self) -> pd.DataFrame:
        """value, low and high of the mean over targets, by (arm, metric)."""
        table = self.results.results
        return table[table["target"] == "mean"].set_index(["arm", "metric"]).sort_index()

    @cached_property
    def arms(self) -> list[str]:
        return list(self.results.run["conditions"])

    @cached_property
    def metrics(self) -> list[str]:
        defined = set(self.means["value"].dropna().index.get_level_values("metric"))
        return [metric for metric in METRICS if metric in defined]

    @cached_property
    def headline(self) -> str:
        """The measure that the field quotes for this kind of target."""
        usual = "balanced_accuracy" if not self.binary else "auc" if self.per_frame else "accuracy"
        return usual if usual in self.metrics else "accuracy"

    def mean(self, arm: str, metric: str) -> tuple[float, float, float]:
        if (arm, metric) not in self.means.index:
            return (float("nan"),) * 3
        row = self.means.loc[arm, metric]
        return row["value"], row["low"], row["high"]

    def is_baseline(self, arm: str) -> bool:
        model = self.results.run["conditions"][arm].get("model", arm)
        return model in BASELINES or (self.is_evaluation and arm in set(self.effects["first"]))

    @cached_property
    def is_evaluation(self) -> bool:
        """Whether it sets one model against baselines, and varies no factor."""
        effects = self.effects
        return set(effects["factor"]) == {"model"} and bool(
            effects["second"].nunique() == 1 and set(effects["first"]) & set(BASELINES)
        )

    @cached_property
    def ranked(self) -> list[str]:
        """The arms that have a score: models from the best down, and then baselines."""
        scores = {arm: self.mean(arm, self.headline)[0] for arm in self.arms}
        scored = [arm for arm in self.arms if pd.notna(scores[arm])]
        return sorted(scored, key=lambda arm: (self.is_baseline(arm), -scores[arm]))

    def leading(self, count: int) -> list[str]:
        """At most `count` arms that are worth a plot, in the study's own order."""
        conditions = self.results.run["conditions"]
        best = [arm for arm in self.ranked if conditions[arm].get("model", arm) != "majority"]
        return [arm for arm in self.arms if arm in (best or self.ranked)[:count]]

    @cached_property
    def effects(self) -> pd.DataFrame:
        table = self.results.effects
        return table[(table["target"] == "mean") & table["metric"].isin(self.metrics)]


def number(value: float, metric: str, signed: bool = False) -> str:
    """Accuracies in percent, without the sign for it; F1 and AUC as fractions."""
    if pd.isna(value):
        return MISSING
    shown = f"{100 * value:z.1f}" if metric in PERCENTAGES else f"{value:z.3f}"
    return ("+" * (signed and float(shown) > 0) + shown).replace("-", "−")


def with_interval(values: Sequence[float], metric: str, signed: bool = False) -> str:
    value, low, high = (number(value, metric, signed) for value in values)
    return value if MISSING in (value, low) else f"{value} ({low} to {high})"


def heading(metric: str, unit: str = "%") -> str:
    name = METRICS[metric]
    return name[0].upper() + name[1:] + f",\N{NO-BREAK SPACE}{unit}" * (metric in PERCENTAGES)
