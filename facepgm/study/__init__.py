"""Controlled comparisons: arms on shared folds, with paired intervals over subjects."""

from facepgm.recognition.conditions import Conditions
from facepgm.study.designs import compare, evaluate, factorial
from facepgm.study.jobs import Arm, Contrast
from facepgm.study.results import Results
from facepgm.study.topology_search import Search, search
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
