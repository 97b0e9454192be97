"""One model beside the baselines."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from facepgm.data.corpus import Corpus
from facepgm.recognition.catalogue import find
from facepgm.recognition.conditions import Conditions
from facepgm.recognition.contract import Builder, abilities
from facepgm.study.arms import Arm, Contrast
from facepgm.study.comparison import BASELINES
from facepgm.study.results import Results
from facepgm.study.validation import cross_validate


def evaluate(
    corpus: Corpus,
    model: str | Builder,
    options: Mapping[str, object] | Conditions | None = None,
    **settings: Any,
) -> Results:
    """Cross-validate `model`, with its paired gain over each baseline.

    Other keywords are those of `cross_validate`.
    """
    name = PurePath(model).name if isinstance(model, str) else getattr(model, "__name__", "model")
    baselines = [
        baseline for baseline in (*abilities(find(model)).baselines, *BASELINES) if baseline != name
    ]
    settings.setdefault("title", f"{name} on {corpus.name}")
    return cross_validate(
        corpus,
        [Arm(name, model, options or {}), *baselines],
        contrasts=[Contrast("model", baseline, name) for baseline in baselines],
        **settings,
    )
