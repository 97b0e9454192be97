"""Clips, corpora, the readers of every supported layout, and the simulator."""

from facepgm.data.clip import Clip
from facepgm.data.corpus import Corpus, Omission

__all__ = ["Clip", "Corpus", "Omission"]
