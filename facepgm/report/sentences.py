"""A study's results as a report reads them, and its answer in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from facepgm.data.summary import counted
from facepgm.face.facs import PAPER_AUS
from facepgm.recognition.contract import BINARY
from facepgm.report.page import MISSING
from facepgm.study.designs import BASELINES, OVER_BASELINE
from facepgm.study.results import Results
from facepgm.study.scores import headline

METRICS = {
    "accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "f1": "F1", "auc": "AUC",
    "icc": "ICC", "kappa": "kappa", "event_f1": "event F1", "onset_error": "onset error, s",
    "offset_error": "offset error, s", "time_ratio": "time ratio",
}  # fmt: skip
OF_EVENTS = ("event_f1", "onset_error", "offset_error", "time_ratio", "kappa")
PERCENTAGES = ("accuracy", "balanced_accuracy")
_ONE_MODEL = {"hmm", "state-dbn"}


@dataclass(frozen=True)
class Summary:
    """What the text, tables and plots of a report ask of a study's results."""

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
        """Those of clips or frames that are defined, with the headline first."""
        shown = [metric for metric in self.defined if metric not in OF_EVENTS]
        return sorted(shown, key=lambda metric: metric != self.headline)

    @cached_property
    def defined(self) -> list[str]:
        scored = set(self.means["value"].dropna().index.get_level_values("metric"))
        return [metric for metric in METRICS if metric in scored]

    @cached_property
    def headline(self) -> str:
        usual = headline(self.classes, self.per_frame)
        return usual if usual in self.defined else "accuracy"

    def at_chance(self, arm: str) -> bool:
        """Whether the arm shows no sign of having learned. F1 and accuracy reward mere guessing."""
        metric = "auc" if self.binary else "balanced_accuracy"
        chance = np.mean([1 / len(classes) for classes in self.classes.values()])
        value, low, _ = self.mean(arm, metric)
        return bool(np.fmin(value, low) <= chance + 1e-9)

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


def answer(results: Results) -> str:
    """The best arm beside the baselines, then the verdict on each factor that the study varied."""
    summary = Summary(results)
    if not summary.ranked:
        return "No arm gave a result."
    parts = [_best(summary), _against_baseline(summary)]
    if not summary.is_evaluation:
        parts += [_factors(summary), _at_chance(summary), _family(summary)]
    failed = [arm for arm in summary.arms if arm not in summary.ranked]
    unscored = f"Failed fits leave {_listed(failed)} without a score." * bool(failed)
    text = " ".join(filter(None, [unscored, *parts]))
    if results.run["data"].get("simulated"):
        text = "On simulated data: " + text
    return text


def _score(summary: Summary, arm: str, metric: str) -> str:
    return number(summary.mean(arm, metric)[0], metric) + "%" * (metric in PERCENTAGES)


def _gap(value: float, metric: str) -> str:
    return number(abs(value), metric) + " points" * (metric in PERCENTAGES)


def _headline_effects(summary: Summary) -> pd.DataFrame:
    effects = summary.effects
    return effects[(effects["metric"] == summary.headline) & effects["value"].notna()]


def _family(summary: Summary) -> str:
    effects, metric = _headline_effects(summary), summary.headline
    for effect in effects[effects["factor"] == "family"].head(1).itertuples():
        pair = f"{effect.first} and {effect.second}"
        if _same_predictions(summary.results.predictions, effect.first, effect.second):
            models = {summary.results.run["conditions"][arm]["model"] for arm in effect[2:4]}
            check = ": they are one model, so this checks the engine" * (models == _ONE_MODEL)
            return f"Under matched conditions, {pair} make the very same predictions{check}."
        gap = f"{_gap(effect.value, metric)} of {METRICS[metric]}"
        ahead = effect.second if effect.value > 0 else effect.first
        verdict = (
            f"{ahead} is clearly ahead" if _clear(effect.low, effect.high) else "within chance"
        )
        if pd.isna(effect.low):
            verdict = "too few subjects to tell that from chance"
        return f"Under matched conditions, {pair} differ by {gap}: {verdict}."
    return ""


def _same_predictions(predictions: pd.DataFrame, first: str, second: str) -> bool:
    keys = [key for key in ("target", "clip", "frame") if key in predictions]
    one, other = (
        predictions.loc[predictions["arm"] == arm, [*keys, "predicted"]].sort_values(keys)
        for arm in (first, second)
    )
    return bool(one.reset_index(drop=True).equals(other.reset_index(drop=True)))


def _clear(low: float, high: float) -> bool:
    return low > 0 or high < 0


def _factors(summary: Summary) -> str:
    """The largest effect that holds for each kind of features tried, among arms that learned."""
    effects, metric = _headline_effects(summary), summary.headline
    effects = effects[~effects["factor"].isin(["family", OVER_BASELINE]) & effects["low"].notna()]
    if effects.empty:
        return ""
    conditions = summary.results.run["conditions"]

    def but_for_features(arm: str) -> str:
        return repr({name: v for name, v in conditions[arm].items() if name != "features"})

    pairs = [effects[side].map(but_for_features) for side in ("first", "second")]
    holding, idle = [], False
    for _, group in effects.groupby(["factor", *pairs], sort=False):
        if group[["first", "second"]].map(summary.at_chance).any(axis=None):
            idle = True
        elif (group["low"] > 0).all() or (group["high"] < 0).all():
            holding.append((group.loc[group["value"].abs().idxmin()], len(group)))
    among = " among arms that learned" * idle
    if not holding:
        return f"No factor clearly changes {METRICS[metric]}{among}."
    top, kinds = max(holding, key=lambda found: abs(found[0]["value"]))
    ahead, behind = (top["second"], top["first"])[:: 1 if top["value"] > 0 else -1]
    used = {conditions[arm].get("features") for arm in (ahead, behind)}
    scope = ", and it holds for each kind of features" * (kinds > 1)
    if kinds == 1 and len(used) == 1 and None not in used and top["factor"] != "points":
        scope = f", with {used.pop()} features, the only kind tried"
    return (
        f"The largest clear effect on {METRICS[metric]}{among} is that of {top['factor']}: "
        f"{ahead} is {_gap(top['value'], metric)} above {behind}{scope}."
    )


def _at_chance(summary: Summary) -> str:
    models = [arm for arm in summary.ranked if not summary.is_baseline(arm)]
    idle = [arm for arm in models[1:] if summary.at_chance(arm)]
    names = _listed(idle) if len(idle) < 4 else f"{len(idle)} other arms"
    return f"{names} learned nothing that can be told from chance." * bool(idle)


def _best(summary: Summary) -> str:
    best, metric = summary.ranked[0], summary.headline
    models = [arm for arm in summary.ranked if not summary.is_baseline(arm)]
    subject = f"The best of {len(models)} models, {best}," if len(models) > 1 else best
    targets = list(summary.classes)
    scope = f"on {targets[0]}"
    if len(targets) > 1:
        noun = "action unit" if summary.paper_aus else "target"
        scope = f"on average over {counted(len(targets), noun)}"
    others = [
        f"{METRICS[other]} {_score(summary, best, other)}"
        for other in summary.metrics
        if other not in (metric, "balanced_accuracy")
    ]
    baselines = [
        f"{_score(summary, arm, metric)} for the {arm} baseline"
        for arm in summary.ranked[1:]
        if summary.is_baseline(arm)
    ]
    level = "frame " * summary.per_frame
    return (
        f"{subject} reaches {_score(summary, best, metric)} {level}{METRICS[metric]} {scope}"
        + f" ({', '.join(others)})" * bool(others)
        + f", against {_listed(baselines)}" * bool(baselines)
        + "."
    )


def _against_baseline(summary: Summary) -> str:
    """Said outright, since a reader expects the model to have won."""
    best, metric = summary.ranked[0], summary.headline
    if summary.at_chance(best) and not summary.is_baseline(best):
        return "It learned nothing that can be told from chance."
    strongest = next(filter(summary.is_baseline, summary.ranked), best)
    gain = summary.mean(best, metric)[0] - summary.mean(strongest, metric)[0]
    effects = _headline_effects(summary)
    paired = effects[(effects["first"] == strongest) & (effects["second"] == best)].dropna(
        subset="low"
    )
    for effect in paired.itertuples():
        if not _clear(effect.low, effect.high):
            return f"Its difference from the {strongest} baseline is within chance."
        return f"It is clearly {'ahead of' if gain > 0 else 'behind'} the {strongest} baseline."
    return f"So the {strongest} baseline scores highest." if gain < 0 else ""


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
