"""Controlled comparisons: arms on shared folds, with paired intervals over subjects."""

from facepgm.recognition.conditions import Conditions
from facepgm.study.arms import Arm, Contrast
from facepgm.study.comparison import compare
from facepgm.study.crossed import factorial
from facepgm.study.evaluation import evaluate
from facepgm.study.results import Results
from facepgm.study.topologies import Search, search
from facepgm.study.validation import cross_validate

__all__ = [
    "Arm",
    "Conditions",
    "Contrast",
    "Results",
    "Search",
    "compare",
    "cross_validate",
    "evaluate",
    "factorial",
    "search",
]
