"""The facial states that recur in recordings without labels, and how groups differ in them."""

from facepgm.study.states.analysis import States, find_states

__all__ = ["States", "find_states"]
