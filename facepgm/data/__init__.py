"""Clips, corpora, the readers of every supported layout, and the simulator."""

from facepgm.data.clip import Clip
from facepgm.data.corpus import Corpus, Omission
from facepgm.data.layouts import read_corpus
from facepgm.data.pain_simulation import simulate_pain
from facepgm.data.simulation import simulate

__all__ = ["Clip", "Corpus", "Omission", "read_corpus", "simulate", "simulate_pain"]
