"""Drawings of networks, plots, and the HTML report of a study."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from facepgm.report.page import Report
    from facepgm.report.studies import study_report, write_report

__all__ = ["Report", "study_report", "write_report"]


def __getattr__(name: str) -> Any:
    # Drawing a network should not have to import pandas and the study layer.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'page' if name == 'Report' else 'studies'}"), name)
