"""The controlled study of HMMs against DBNs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from facepgm.data.corpus import Corpus
from facepgm.data.segments import cut_into_clips
from facepgm.errors import DataError, ModelError, suggestion
from facepgm.face.facs import PAPER_AUS
from facepgm.recognition.conditions import Conditions
from facepgm.recognition.paper import has_own_frame_labels
from facepgm.recognition.targets import select_targets
from facepgm.study.arms import Arm, Contrast
from facepgm.study.results import Results
from facepgm.study.validation import cross_validate

BASELINES = ("majority", "static")
TOOLBOX = "hmm-pomegranate"
# What each arm changes in the study's conditions.
ARMS: dict[str, dict[str, Any]] = {
    "hmm": {},
    "hmm-fixed": {"sampling": "fixed"},
    "state-dbn": {},
    "state-dbn-fixed": {"sampling": "fixed"},
    "state-dbn-random": {"sampling": "fixed", "init": "random"},
    "state-dbn-regions": {},
    "causal-dbn": {"labelling": "frame"},
    "causal-dbn-apex": {"labelling": "clip"},
}
CONTRASTS = (
    Contrast("family", "hmm", "state-dbn", "One model written as two graphs, trained separately."),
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
)


def compare(
    corpus: Corpus,
    conditions: Conditions | None = None,
    *,
    target: str | Sequence[str] | None = None,
    arms: Sequence[str] | None = None,
    **settings: Any,
) -> Results:
    """Run the study's arms and baselines under shared `conditions`, and measure each factor.

    `arms` picks arms by name, and may name "hmm-pomegranate", which is too slow to be run unasked
    and brings "hmm" with it. Other keywords are those of `cross_validate`.
    """
    conditions = conditions or Conditions()
    for factor in ("init", "labelling", "sampling"):
        if getattr(conditions, factor) != getattr(Conditions(), factor):
            raise ModelError(f"the study varies {factor} itself, so it cannot be set for all arms")
    known: dict[str, dict[str, Any]] = ARMS | {TOOLBOX: {}}
    names = list(ARMS) if arms is None else [arms] if isinstance(arms, str) else list(arms)
    for name in names:
        if name not in known and name not in BASELINES:
            raise ModelError(f"the study has no arm {name!r}; {suggestion(name, known)}")
    if TOOLBOX in names:
        names.append("hmm")  # the arm against which the toolbox is measured
    chosen = [
        Arm(name, options=replace(conditions, **changes))
        for name, changes in known.items()
        if name in names
    ]
    corpus, target = as_labelled_clips(corpus, target)
    notes = []
    if {"hmm", "state-dbn"} <= set(names):
        notes.append(
            "hmm and state-dbn are the same model written as two graphs. They are trained "
            "separately, so their agreement is a result and not an assumption."
        )
    if "causal-dbn" in names:
        notes.append(frame_label_note(corpus, target))
    settings.setdefault("title", f"HMM against DBN on {corpus.name}")
    return cross_validate(
        corpus,
        [*chosen, *BASELINES],
        target=target,
        contrasts=[c for c in CONTRASTS if c.first in names and c.second in names],
        notes=notes,
        **settings,
    )


def as_labelled_clips(
    corpus: Corpus, target: str | Sequence[str] | None
) -> tuple[Corpus, str | Sequence[str]]:
    """The corpus and target for models of whole clips; labelled frames are cut into clips.

    The default target is the action units or, without any, every label.
    """
    if target is None:
        has_aus = set(PAPER_AUS) & set(corpus.label_names)
        target = "au" if has_aus else corpus.label_names or corpus.frame_label_names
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
