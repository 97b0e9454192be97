"""Ready-made studies: one model beside its baselines, HMMs against DBNs, and factorials."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import combinations, product
from typing import Any

import pandas as pd

from facepgm.data.corpus import Corpus
from facepgm.data.resampling import cut_into_clips
from facepgm.errors import DataError, ModelError, suggestion
from facepgm.face.facs import PAPER_AUS
from facepgm.recognition.catalogue import build, find, name_of
from facepgm.recognition.conditions import Conditions, UndefinedConditions
from facepgm.recognition.contract import Builder, abilities
from facepgm.recognition.models.popa import PINNED, has_own_frame_labels
from facepgm.recognition.models.tied import FIXED
from facepgm.recognition.targets import select_targets
from facepgm.study.jobs import Arm, Contrast
from facepgm.study.results import Results
from facepgm.study.scores import MEAN, headline
from facepgm.study.validation import cross_validate

BASELINES = ("majority", "static", "order-free")
TOOLBOX = "hmm-pomegranate"
PAPER_ARMS = (
    "hmm", "hmm-fixed", "state-dbn", "state-dbn-fixed", "state-dbn-random", "state-dbn-regions",
    "causal-dbn", "causal-dbn-apex",
)  # fmt: skip
# From the paper's state DBN to the best DBN, one change at a time.
LADDER = ("state-dbn-displacement", "state-dbn-tied", "state-dbn-points", "joint-dbn")
ARMS = (*PAPER_ARMS, *LADDER)
OVER_BASELINE = "baseline"
CONTRASTS = (
    Contrast("family", "hmm", "state-dbn", "A check of the engine: one model as two graphs."),
    Contrast("sampling", "hmm", "hmm-fixed", "All frames, then a fixed number."),
    Contrast("start", "state-dbn-fixed", "state-dbn-random", "A flat start, then a random one."),
    Contrast("labelling", "causal-dbn", "causal-dbn-apex", "Every frame, then the last only."),
    Contrast(
        "mixture structure", "state-dbn", "state-dbn-regions", "One mixture, then one a region."
    ),
    Contrast(
        "labelling and graph",
        "causal-dbn",
        "state-dbn",
        "The paper's own test of labelling. It changes the graph too, so it isolates neither.",
    ),
    Contrast("toolbox", "hmm", TOOLBOX, "EM in facepgm, then in pomegranate, from the same start."),
    Contrast("features", "state-dbn", LADDER[0], "Each region's velocity, then its displacement."),
    Contrast("covariance", *LADDER[:2], "Diagonal mixtures, then one tied, shrunk covariance."),
    Contrast("points", *LADDER[1:3], "Regions, then every point and its position, in five steps."),
    Contrast(
        "joint model", *LADDER[2:], "A network a label, then one for all that favours rare AUs."
    ),
    *(
        Contrast(OVER_BASELINE, baseline, arm, "Models with no chain, then the strongest DBNs.")
        for arm in LADDER[2:]
        for baseline in BASELINES[1:]
    ),
)
# The factorial study's.
MODELS = ("hmm", "state-dbn", "causal-dbn")
FACTORS = {"labelling": ("clip", "frame"), "init": ("flat", "random"), "sampling": ("all", "fixed")}


def compare_recognition(
    corpus: Corpus,
    conditions: Conditions,
    target: str | Sequence[str] | None,
    names: Sequence[str],
    own: Sequence[tuple[Arm, Arm]],
    **settings: Any,
) -> Results:
    """The part of `compare` that needs labels. `own` pairs users' arms with their flat HMMs."""
    for factor in ("init", "labelling", "sampling"):
        if getattr(conditions, factor) != getattr(Conditions(), factor):
            raise ModelError(f"the study varies {factor} itself, so it cannot be set for all arms")
    names = [*names, *["hmm"] * (TOOLBOX in names)]  # against which the toolbox is measured
    chosen = [_arm(name, conditions) for name in (*ARMS, TOOLBOX) if name in names]
    contrasts = [c for c in CONTRASTS if {c.first, c.second} <= {*names, *BASELINES}]
    for arm, flat in own:
        chosen += [arm, flat]
        contrasts.append(Contrast("flattening", arm.name, flat.name, "Then on its joint states."))
    corpus, target = as_labelled_clips(corpus, target)
    notes = []
    if {"hmm", "state-dbn"} <= set(names):
        notes.append(
            "hmm and state-dbn are one model written as two graphs, and trained separately. "
            "Their agreement is a check of the engine, and says nothing about HMMs or DBNs."
        )
    if "causal-dbn" in names:
        notes.append(frame_label_note(corpus, target))
    if set(PAPER_ARMS) <= set(names):
        metric = headline({t.name: t.classes for t in select_targets(corpus, target)}, False)
        settings["follow_up"] = partial(_with_other_features, conditions, names, metric)
    return cross_validate(
        corpus,
        [*chosen, *BASELINES],
        target=target,
        contrasts=contrasts,
        notes=notes,
        **settings,
    )


def _arm(name: str, conditions: Conditions) -> Arm:
    if name == "joint-dbn":
        return Arm(name, "au-network")
    if name == "state-dbn-displacement":
        return Arm(name, "state-dbn", replace(conditions, features="displacement"))
    return Arm(
        name, options=replace(conditions, **FIXED if name in LADDER else PINNED.get(name, {}))
    )


def _with_other_features(
    conditions: Conditions, names: Sequence[str], metric: str, effects: pd.DataFrame
) -> tuple[list[Arm], list[Contrast]]:
    """Each clear effect among the paper's arms once more, on the other kind of features."""
    other: Any = "displacement" if conditions.features == "velocity" else "velocity"
    rows = effects[(effects["target"] == MEAN) & (effects["metric"] == metric)]
    clear = set(rows.loc[(rows["low"] > 0) | (rows["high"] < 0), "factor"])
    again = [c for c in CONTRASTS if c.factor in clear and {c.first, c.second} <= set(PAPER_ARMS)]
    arms = [
        Arm(f"{name}-{other}", name, replace(conditions, features=other, **PINNED.get(name, {})))
        for name in PAPER_ARMS
        if any(name in (c.first, c.second) for c in again) and f"{name}-{other}" not in names
    ]
    return arms, [
        replace(c, first=f"{c.first}-{other}", second=f"{c.second}-{other}") for c in again
    ]


def as_labelled_clips(
    corpus: Corpus, target: str | Sequence[str] | None
) -> tuple[Corpus, str | Sequence[str]]:
    """The corpus and target for models of whole clips; labelled frames are cut into clips.

    The default target is the action units or, without any, every label.
    """
    if target is None:
        has_aus = set(PAPER_AUS) & set(corpus.label_names)
        target = "au" if has_aus else corpus.label_names
        target = target or ("frames" if corpus.frame_label_names else ())
    if not target:
        raise DataError(f"{corpus.name} has no labels, so there is nothing to recognise")
    targets = select_targets(corpus, target)
    if not targets[0].per_frame:
        return corpus, target
    names = [one.name for one in targets if one.binary]
    if not names:
        raise DataError(f"{corpus.name}: only frame labels of 0 and 1 can be cut into clips")
    return cut_into_clips(corpus), names


def frame_label_note(corpus: Corpus, target: str | Sequence[str]) -> str:
    """Where the causal DBN's frame labels come from."""
    own = {
        one.binary and has_own_frame_labels(clip, one.name)
        for one in select_targets(corpus, target)
        for clip in corpus
        if one.name in clip.labels
    }
    rule = "rule-derived: a clip's class is active once half of its motion has passed."
    if own == {True}:
        return "The causal DBN's frame labels are the corpus's own."
    if own == {False}:
        return f"The causal DBN's frame labels are {rule}"
    return f"The causal DBN's frame labels are the corpus's own or, where it has none, {rule}"


def evaluate(
    corpus: Corpus,
    model: str | Builder,
    options: Mapping[str, object] | Conditions | None = None,
    **settings: Any,
) -> Results:
    """Cross-validate `model`, with its paired gain over each baseline.

    model: a catalogue name, "file.py:function" or a function.
    options: the model's, as `facepgm models NAME` lists them.
    Other keywords are those of `cross_validate`.
    """
    name = name_of(model)
    per_frame = select_targets(corpus, settings.get("target", "au"))[0].per_frame
    baselines = [
        baseline
        for baseline in (*abilities(find(model)).baselines, *BASELINES)
        if baseline != name and (not per_frame or "frames" in abilities(find(baseline)).levels)
    ]
    settings.setdefault("title", f"{name} on {corpus.name}")
    return cross_validate(
        corpus,
        [Arm(name, model, options or {}), *baselines],
        contrasts=[Contrast("model", baseline, name) for baseline in baselines],
        **settings,
    )


def factorial(
    corpus: Corpus,
    models: Sequence[str] | Mapping[str, str | Builder] = MODELS,
    factors: Mapping[str, Sequence[Any]] = FACTORS,
    conditions: Conditions | None = None,
    *,
    target: str | Sequence[str] | None = None,
    **settings: Any,
) -> Results:
    """Cross-validate each model at each combination of the factors.

    Every two cells that differ in one thing give an effect. A cell that has no meaning is not run,
    and `run["undefined"]` says why.

    models: names, or {name: model}.
    factors: {field of `Conditions`: its levels}.
    conditions: what all cells share.
    target: as for `cross_validate`; by default the AUs, or else every label.
    Other keywords are those of `cross_validate`.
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
