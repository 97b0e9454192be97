"""The report on the states that `find_states` found."""

from facepgm.report.states.sections import states_report

__all__ = ["states_report"]
