"""Controlled comparisons: arms on shared folds, with paired intervals over subjects."""

from facepgm.recognition.conditions import Conditions
from facepgm.study.comparison import compare
from facepgm.study.designs import evaluate, factorial
from facepgm.study.jobs import Arm, Contrast
from facepgm.study.results import Curves, Results
from facepgm.study.structure import compare_structures
from facepgm.study.topology_search import Search, search
from facepgm.study.validation import cross_validate

__all__ = [
    "Arm",
    "Conditions",
    "Contrast",
    "Curves",
    "Results",
    "Search",
    "compare",
    "compare_structures",
    "cross_validate",
    "evaluate",
    "factorial",
    "search",
]
