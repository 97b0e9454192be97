"""The search for each target's best HMM, scored honestly and as Popa et al. scored it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from facepgm.data.corpus import Corpus
from facepgm.recognition.conditions import Conditions
from facepgm.recognition.contract import whole_numbers
from facepgm.recognition.models.popa import hmm_growing
from facepgm.study.designs import BASELINES, as_labelled_clips
from facepgm.study.jobs import Arm, Contrast
from facepgm.study.results import METRICS, Results
from facepgm.study.scores import MEAN
from facepgm.study.validation import cross_validate

STATES = "1-10"
MIXTURES = "1,2,4,8,16,24,32,50"
NESTED = "hmm-nested"
_GROWN = "grown from "
_VARIATIONS: dict[str, tuple[str, dict[str, Any], str]] = {
    "topology": ("hmm-ergodic", {"topology": "ergodic"}, "Left to right, then ergodic."),
    "fewer regions": ("hmm-main-regions", {"regions": "main"}, "The main regions alone."),
    "more regions": ("hmm-whole-face", {"regions": "face"}, "All regions of the face."),
}


@dataclass(frozen=True, eq=False)
class Search:
    """`results` has every setting as an arm; `settings` is their arm, states and mixtures."""

    results: Results
    settings: pd.DataFrame

    def grid(self) -> pd.DataFrame:
        """The paper's Figure 7: a row for each target and setting, with its scores."""
        scores = self.results.results.pivot(index=["arm", "target"], columns="metric")["value"]
        scores = scores[[metric for metric in METRICS if metric in scores]].reset_index()
        return self.settings.merge(scores, on="arm")

    def best(self) -> pd.DataFrame:
        """The paper's Table 3: each target's most accurate setting, and the mean over targets.

        The `optimistic_` scores are that setting's, on the very folds that chose it. The `nested_`
        scores beside them are what choosing inside the training folds gives.
        """
        grid = self.grid().dropna(subset="accuracy")
        metrics = [metric for metric in METRICS if metric in grid]
        winners = grid.loc[grid[grid["target"] != MEAN].groupby("target")["accuracy"].idxmax()]
        table = winners.set_index("target").reindex([*self.results.run["targets"], MEAN])
        table.loc[MEAN, metrics] = table[metrics].mean()
        table = (
            table[["states", "mixtures"]]
            .astype("Int64")
            .join(table[metrics].add_prefix("optimistic_"))
        )
        if NESTED in self.results.run["conditions"]:
            for metric in metrics:
                table[f"nested_{metric}"] = self.results.by_target(metric)[NESTED]
        table["majority_accuracy"] = self.results.by_target("accuracy")["majority"]
        return table.rename_axis(index="target", columns=None).reset_index()

    def headline(self) -> Results:
        """The results without the grid's own arms."""
        grid, full = set(self.settings["arm"]), self.results
        tables = {
            name: table[~table["arm"].isin(grid) & ~table["arm"].str.startswith(_GROWN)]
            for name, table in full.tables().items()
            if name not in ("effects", "failures")
        }
        kept = {
            key: {arm: value for arm, value in full.run[key].items() if arm not in grid}
            for key in ("conditions", "descriptions")
        }
        networks = {arm: model for arm, model in full.networks.items() if arm in kept["conditions"]}
        return replace(full, **tables, networks=networks, run=full.run | kept)


def search(
    corpus: Corpus,
    conditions: Conditions | None = None,
    *,
    states: str | Iterable[int] = STATES,
    mixtures: str | Iterable[int] = MIXTURES,
    nested: bool = True,
    nested_states: str | Iterable[int] = "1,3,5",
    nested_mixtures: str | Iterable[int] = "1,4,16",
    inner_folds: int = 3,
    target: str | Sequence[str] | None = None,
    **settings: Any,
) -> Search:
    """Score every number of `states` and `mixtures`, and a choice made inside the training folds.

    conditions: what all arms share. Topology and regions are varied one at a time, at their size.
    states, mixtures: the grid, as numbers or as text such as "1-4,8".
    nested: also choose among `nested_states` and `nested_mixtures`, in `inner_folds` folds of each
        training set.
    target: as for `cross_validate`; by default the AUs, or else every label.
    Other keywords are those of `cross_validate`.
    """
    conditions = conditions or Conditions()
    shared = conditions.as_options(())
    counts, sizes = whole_numbers(states), whole_numbers(mixtures)
    grid = pd.DataFrame(
        [(f"hmm {count}x{size}", count, size) for count in counts for size in sizes],
        columns=["arm", "states", "mixtures"],
    )
    arms = [Arm("hmm", options=conditions)]
    contrasts = []
    if nested:
        choices = {"state_choices": nested_states, "mixture_choices": nested_mixtures}
        listed = {name: whole_numbers(numbers) for name, numbers in choices.items()}
        arms.insert(0, Arm(NESTED, options=shared | listed | {"inner_folds": inner_folds}))
        contrasts.append(
            Contrast("search", "hmm", NESTED, "One size for all, then a nested choice.")
        )
    for factor, (name, change, note) in _VARIATIONS.items():
        if (varied := replace(conditions, **change)) != conditions:
            arms.append(Arm(name, "hmm", varied))
            contrasts.append(Contrast(factor, "hmm", name, note))
    arms += [Arm(name) for name in BASELINES]
    for count, stages in grid.groupby("states")["arm"]:
        options = shared | {"states": count, "sizes": sizes}
        arms.append(Arm(f"{_GROWN}hmm {count}x1", hmm_growing, options, tuple(stages)))

    corpus, target = as_labelled_clips(corpus, target)
    settings.setdefault("title", f"Topology search on {corpus.name}")
    results = cross_validate(corpus, arms, target=target, contrasts=contrasts, **settings)
    for arm, _, size in grid.itertuples(index=False):
        results.run["conditions"][arm]["mixtures"] = size
    return Search(results, grid)
