"""Every combination of some models with some conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from itertools import combinations, product
from typing import Any

from facepgm.data.corpus import Corpus
from facepgm.errors import ModelError, suggestion
from facepgm.recognition.catalogue import build
from facepgm.recognition.conditions import Conditions, UndefinedConditions
from facepgm.recognition.contract import Builder
from facepgm.recognition.targets import select_targets
from facepgm.study.arms import Arm, Contrast
from facepgm.study.comparison import BASELINES, as_labelled_clips, frame_label_note
from facepgm.study.results import Results
from facepgm.study.validation import cross_validate

MODELS = ("hmm", "state-dbn", "causal-dbn")
FACTORS = {"labelling": ("clip", "frame"), "init": ("flat", "random"), "sampling": ("all", "fixed")}


def factorial(
    corpus: Corpus,
    models: Sequence[str] | Mapping[str, str | Builder] = MODELS,
    factors: Mapping[str, Sequence[Any]] = FACTORS,
    conditions: Conditions | None = None,
    *,
    target: str | Sequence[str] | None = None,
    **settings: Any,
) -> Results:
    """Cross-validate each model at each combination of the `factors`, fields of `Conditions`.

    Every two cells that differ in one thing give an effect. A cell that has no meaning is not run,
    and `run["undefined"]` says why. Other keywords are those of `cross_validate`.
    """
    known = [field.name for field in fields(Conditions)]
    for factor in factors:
        if factor not in known:
            raise ModelError(f"no condition is called {factor!r}; {suggestion(factor, known)}")
    builders = dict(models) if isinstance(models, Mapping) else {name: name for name in models}
    corpus, target = as_labelled_clips(corpus, target)
    example = select_targets(corpus, target)[:1]
    arms, undefined = {}, {}
    for cell in product(builders, *factors.values()):
        levels = dict(zip(factors, cell[1:], strict=True))
        name = " ".join([cell[0], *(f"{factor}={level}" for factor, level in levels.items())])
        arm = Arm(name, builders[cell[0]], replace(conditions or Conditions(), **levels))
        try:
            build(builders[cell[0]], example, arm.options)
            arms[cell] = arm
        except UndefinedConditions as reason:
            undefined[name] = str(reason)
        except ModelError as error:
            raise ModelError(f"{name}: {error}") from error.__cause__

    contrasts = []
    for first, second in combinations(arms, 2):
        changed = [f for f, a, b in zip(["model", *factors], first, second, strict=True) if a != b]
        if len(changed) == 1:
            contrasts.append(Contrast(changed[0], arms[first].name, arms[second].name))
    notes = [
        f"Undefined, since {reason}: {'; '.join(n for n in undefined if undefined[n] == reason)}."
        for reason in dict.fromkeys(undefined.values())
    ]
    if any("labelling=frame" in arm.name for arm in arms.values()):
        notes.append(frame_label_note(corpus, target))
    settings.setdefault("title", f"Factorial study on {corpus.name}")
    results = cross_validate(
        corpus,
        [*arms.values(), *BASELINES],
        target=target,
        contrasts=contrasts,
        notes=notes,
        **settings,
    )
    return replace(results, run=results.run | {"undefined": undefined})
