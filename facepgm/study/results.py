"""What a study gives: its tables, its record, and a fitted network of each arm."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from facepgm.data.clip import Clip
from facepgm.errors import ModelError, suggestion
from facepgm.files import replacing
from facepgm.tables import write_csv

METRICS = ("accuracy", "balanced_accuracy", "f1", "auc")
MEAN = "mean"


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The tables are those of the CSV files of the same names; scores are fractions of 1.

    `histories` hold the first fold of each target, and `networks` each arm's first fit. `example`
    is one clip of the data, without labels.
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

    def __repr__(self) -> str:
        return f"{self.run['title']}. {self.run['protocol']}\n{self.summary().round(3)}"

    def summary(self, target: str = MEAN) -> pd.DataFrame:
        """A row an arm and a column a metric, for one target or for their mean."""
        rows = self._rows("target", target)
        table = rows.pivot(index="arm", columns="metric", values="value")
        return table.loc[rows["arm"].unique(), [name for name in METRICS if name in table]]

    def by_target(self, metric: str = "accuracy") -> pd.DataFrame:
        """A row a target, then their mean, and a column an arm."""
        rows = self._rows("metric", metric)
        table = rows.pivot(index="target", columns="arm", values="value")
        return table.loc[rows["target"].unique(), rows["arm"].unique()]

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("predictions", "results", "effects", "timings", "failures", "histories")
        return {name: getattr(self, name) for name in names}

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write each table as CSV, and the record as run.json."""
        for name, table in self.tables().items():
            write_csv(table, Path(folder, f"{name}.csv"))
        with replacing(Path(folder, "run.json")) as draft:
            text = json.dumps(self.run, indent=2, ensure_ascii=False, default=repr)
            draft.write_text(text + "\n", encoding="utf-8")

    def _rows(self, column: str, value: str) -> pd.DataFrame:
        known = list(self.results[column].unique())
        if value not in known:
            raise ModelError(f"the results have no {column} {value!r}; {suggestion(value, known)}")
        return self.results[self.results[column] == value]
