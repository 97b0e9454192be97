"""Clips, corpora, the readers of every supported layout, and the simulator."""

from facepgm.data.clip import Clip
from facepgm.data.corpus import Corpus, Omission
from facepgm.data.layouts import read_clip, read_clips, read_corpus
from facepgm.data.pain_simulation import simulate_pain
from facepgm.data.resampling import at_rate, resample
from facepgm.data.segments import cut_into_clips
from facepgm.data.simulation import simulate

__all__ = [
    "Clip",
    "Corpus",
    "Omission",
    "at_rate",
    "cut_into_clips",
    "read_clip",
    "read_clips",
    "read_corpus",
    "resample",
    "simulate",
    "simulate_pain",
]
