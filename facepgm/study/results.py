"""What a study gives: its tables, a fitted network of each arm, and the record of the run."""

import html
import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facepgm.classifiers.folds import ENOUGH_SUBJECTS
from facepgm.data.clip import Clip
from facepgm.data.corpus import Corpus
from facepgm.errors import ModelError, suggestion
from facepgm.features.motion import motion_source
from facepgm.files import remove_leftovers, replacing, write_csv
from facepgm.recognition.catalogue import describe, find, name_of, options_of
from facepgm.recognition.contract import UNLABELLED
from facepgm.recognition.targets import is_labelled
from facepgm.study.cache import Outcome, package_digest, versions
from facepgm.study.folds import Folds
from facepgm.study.jobs import Arm, Bench, Job
from facepgm.study.scores import MEAN, Rows

METRICS = (
    "accuracy", "balanced_accuracy", "f1", "auc", "icc",
    "kappa", "event_f1", "onset_error", "offset_error", "time_ratio",
)  # fmt: skip
_TABLES = ("predictions", "results", "effects", "timings", "failures", "histories")


@dataclass(frozen=True, eq=False, repr=False)
class Curves:
    """What the structure study gives, in nats a held-out frame; `frames` counts training frames.

    curves: for each arm and amount, its likelihood, its gain over the baseline, and its costs.
    effects: the `second` arm's likelihood less the `first`'s.
    edges: for each amount, the learned edges: in how many folds, and their mean strength.
    """

    curves: pd.DataFrame
    effects: pd.DataFrame
    edges: pd.DataFrame
    failures: pd.DataFrame
    run: dict[str, Any]

    def __repr__(self) -> str:
        return f"Nats a frame above the baseline. {self.run['protocol']}\n{self.summary().round(3)}"

    def _repr_html_(self) -> str:
        heading = html.escape(repr(self).partition("\n")[0])
        return f"<p>{heading}{self.summary().round(3).to_html()}"

    def summary(self) -> pd.DataFrame:
        """A row an arm and a column an amount of training data: the gain over the baseline."""
        table = self.curves.pivot(index="arm", columns="frames", values="gain")
        return table.loc[self.curves["arm"].unique()]

    def difference(self, first: str, second: str) -> pd.DataFrame:
        """value, low and high of one of the `effects`, by training frames."""
        rows = self.effects[(self.effects["first"] == first) & (self.effects["second"] == second)]
        return rows.set_index("frames")[["value", "low", "high"]]

    def usual_edges(self) -> dict[tuple[str, str], float]:
        """The strength of each edge (from, to) that most folds learn from the most frames."""
        rows = self.edges[self.edges["frames"] == self.curves["frames"].max()]
        rows = rows[2 * rows["folds"] > self.run["folds"]]
        return {(row.source, row.target): row.strength for row in rows.itertuples()}


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The tables are those of the CSV files of the same names; scores are fractions of 1.

    `histories` hold the first fold of each target, and `networks` each arm's first fit. `example`
    is one clip of the data, without labels. `structure` is that part of `compare`; if it ran alone,
    the other tables are empty.
    """

    predictions: pd.DataFrame
    results: pd.DataFrame
    effects: pd.DataFrame
    timings: pd.DataFrame
    failures: pd.DataFrame
    histories: pd.DataFrame
    networks: Mapping[str, Any]
    run: dict[str, Any]
    example: Clip
    structure: Curves | None = None

    @classmethod
    def without_labels(cls, corpus: Corpus, title: str, seed: int) -> "Results":
        """A study that recognised nothing, to which `with_structure` adds."""
        run = {"title": title, "targets": {}, "notes": list(corpus.notes), **_sources(corpus, seed)}
        tables = dict.fromkeys(_TABLES, pd.DataFrame())
        return cls(**tables, networks={}, run=run, example=corpus[0].unlabelled())

    def with_structure(self, found: Curves) -> "Results":
        failures = pd.concat([self.failures, found.failures], ignore_index=True)
        run = self.run | {"structure": found.run}
        return replace(self, failures=failures, run=run, structure=found)

    def __repr__(self) -> str:
        if not self.run["targets"]:
            return f"{self.run['title']}. {self.structure!r}"
        text = f"{self.run['title']}. {self.run['protocol']}\n{self.summary().round(3)}"
        return text + f"\n\n{self.structure!r}" * bool(self.structure)

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        curves = self.structure._repr_html_() if self.structure else ""
        if not self.run["targets"]:
            return curves
        title, protocol = (html.escape(self.run[key]) for key in ("title", "protocol"))
        parts = [f"<p><b>{title}.</b> {protocol}</p>"]
        effects = self.effects[self.effects["target"] == MEAN].drop(columns=["target", "note"])
        parts.append(self.summary().round(3).to_html())
        if len(effects):
            table = effects.round(3).to_html(index=False)
            parts.append(f"<details><summary>Effects, second less first</summary>{table}</details>")
        return "".join(
            [*parts, curves] + [f"<p>{html.escape(note)}</p>" for note in self.run["notes"]]
        )

    def summary(self, target: str = MEAN) -> pd.DataFrame:
        """A row an arm and a column a metric, for one target or for their mean."""
        if self.structure and not self.run["targets"]:
            return self.structure.summary()
        rows = self._rows("target", target)
        table = rows.pivot(index="arm", columns="metric", values="value")
        return table.loc[rows["arm"].unique(), [name for name in METRICS if name in table]]

    def by_target(self, metric: str = "accuracy") -> pd.DataFrame:
        """A row a target, then their mean, and a column an arm."""
        rows = self._rows("metric", metric)
        table = rows.pivot(index="target", columns="arm", values="value")
        return table.loc[rows["target"].unique(), rows["arm"].unique()]

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {name: getattr(self, name) for name in _TABLES}
        tables = {name: table for name, table in tables.items() if len(table.columns)}
        return tables | ({"structure": self.structure.curves} if self.structure else {})

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write each table as CSV, and the record as run.json; an earlier run's other tables go."""
        tables = {f"{name}.csv": table for name, table in self.tables().items()}
        for name, table in tables.items():
            write_csv(table, Path(folder, name))
        remove_leftovers(Path(folder, ".result-files"), Path(folder).glob("*.csv"), list(tables))
        with replacing(Path(folder, "run.json")) as draft:
            text = json.dumps(self.run, indent=2, ensure_ascii=False, default=repr)
            draft.write_text(text + "\n", encoding="utf-8")

    def _rows(self, column: str, value: str) -> pd.DataFrame:
        if not self.run["targets"]:
            raise ModelError("this study recognised no labels; its results are in `structure`")
        known = list(self.results[column].unique())
        if value not in known:
            raise ModelError(f"the results have no {column} {value!r}; {suggestion(value, known)}")
        return self.results[self.results[column] == value]


def record(
    corpus: Corpus, bench: Bench, arms: Sequence[Arm], folds: Folds, seed: int
) -> dict[str, Any]:
    """What a reader needs in order to repeat the study."""
    conditions, descriptions = {}, {}
    for arm in arms:
        model = arm.model or arm.name
        builder = find(model)
        label = model if isinstance(model, str) else name_of(model)
        for name in arm.reported_names:
            conditions[name] = {"model": label} | options_of(builder, arm.options, seed)
            descriptions[name] = describe(builder)
    return {
        **_sources(corpus, seed),
        "targets": {target.name: list(target.classes) for target in bench.targets},
        "folds": folds.count,
        "subject_independent": folds.subject_independent,
        "protocol": folds.protocol,
        "conditions": conditions,
        "descriptions": descriptions,
    }


def _sources(corpus: Corpus, seed: int) -> dict[str, Any]:
    return {
        "format": 1,
        "seed": seed,
        "data": {
            "name": corpus.name,
            "clips": len(corpus),
            "subjects": len(corpus.subjects),
            "frames": corpus.frames,
            "simulated": corpus.simulated,
            "motion": " and ".join(sorted({motion_source(clip) for clip in corpus})),
            "digest": corpus.digest,
        },
        "versions": versions() | {"source": package_digest()},
    }


def job_tables(bench: Bench, done: Mapping[Job, Outcome]) -> dict[str, pd.DataFrame]:
    """Timings, failures and EM histories. A fit that serves several targets is listed as "all"."""
    timings, failures, histories = [], [], []
    for job, outcome in done.items():
        first = bench.targets[job.targets[0]]
        where = (job.arm, first.name if len(job.targets) == 1 else "all", job.fold)
        if outcome.error is None:
            timings.append((*where, outcome.train_seconds, outcome.predict_seconds))
        else:
            failures.append((*where, outcome.error))
        classes = {str(index): name for index, name in enumerate(first.classes)}
        for label, history in outcome.histories.items():
            histories += [(*where, classes.get(label, label), *step) for step in enumerate(history)]
    place = ["arm", "target", "fold"]
    return {
        "timings": pd.DataFrame(timings, columns=[*place, "train_seconds", "predict_seconds"]),
        "failures": pd.DataFrame(failures, columns=[*place, "error"]),
        "histories": pd.DataFrame(histories, columns=[*place, "label", "step", "objective"]),
    }


def caveats(bench: Bench, folds: Folds, done: Mapping[Job, Outcome]) -> list[str]:
    """Sentences on whatever limits the meaning of the scores."""
    notes = []
    if not folds.subject_independent:
        notes.append(
            "The same person may be in training and test clips, so these scores do not tell how "
            "the models do on new people, and they have no intervals."
        )
    elif len({clip.subject for clip in bench.clips}) < ENOUGH_SUBJECTS:
        notes.append(f"With fewer than {ENOUGH_SUBJECTS} subjects there are no intervals.")
    if unseen := _classes_in_one_fold(bench, folds):
        notes.append(
            "Every example of these classes lies in one fold, whose models never saw the class "
            f"and cannot predict it: {', '.join(unseen)}."
        )
    if any(_spares(bench, job) for job in done):
        notes.append(
            "The label is one of people, and some folds test only one group. So that this tells a "
            "model nothing, all folds train on the same number of people from each group."
        )
    if failed := sum(outcome.error is not None for outcome in done.values()):
        notes.append(
            f"{failed} of {len(done)} fits failed, as listed in failures.csv. Their arms have no "
            "score for those targets, and no mean."
        )
    warned = Counter((job.arm, text) for job, outcome in done.items() for text in outcome.warnings)
    notes += [
        f"{arm} warned in {count} of its fits: {text.strip().splitlines()[0]}"
        for (arm, text), count in warned.most_common(5)
        if text.strip()
    ]
    return notes


def _spares(bench: Bench, job: Job) -> bool:
    """Whether the job left out labelled clips of other folds."""
    if len(job.targets) > 1 or len(job.train) + len(job.test) == len(bench.clips):
        return False
    labelled = sum(is_labelled(clip, bench.targets[job.targets[0]]) for clip in bench.clips)
    return len(job.train) + len(job.test) < labelled


def _classes_in_one_fold(bench: Bench, folds: Folds) -> list[str]:
    found = []
    for target in bench.targets:
        rows = Rows.of(bench, target)
        for index in np.setdiff1d(rows.truth, UNLABELLED):
            if np.ptp(folds.of_clip[rows.clip[rows.truth == index]]) == 0:
                found.append(f"{target.name} = {target.classes[index]}")
    return found
