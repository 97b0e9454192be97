"""Clips, corpora, the readers of every supported layout, and the simulator."""

from facepgm.data.clip import Clip
from facepgm.data.codings import Coding, read_labels
from facepgm.data.corpus import Corpus, Omission
from facepgm.data.reading import read_clip, read_clips, read_corpus
from facepgm.data.resampling import at_rate, cut_into_clips, resample
from facepgm.data.simulation.faces import simulate
from facepgm.data.simulation.pain import simulate_pain
from facepgm.data.simulation.states import simulate_states

__all__ = [
    "Clip",
    "Coding",
    "Corpus",
    "Omission",
    "at_rate",
    "cut_into_clips",
    "read_clip",
    "read_clips",
    "read_corpus",
    "read_labels",
    "resample",
    "simulate",
    "simulate_pain",
    "simulate_states",
]
