"""Corpora whose recordings have unlike frame rates. Transitions are per frame, so that matters."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low

from facepgm.data.corpus import Corpus
from facepgm.data.resampling import resample
from facepgm.recognition.contract import Target

UNLIKE_RATES = 1.5


def at_like_rates(corpus: Corpus, targets: Sequence[Target]) -> tuple[Corpus, list[str]]:
    """The corpus with clips far from the median rate brought to it, and a note if there are any.

    Clips with frame targets keep their frames, since each labelled frame is scored.
    """
    rates = {clip: clip.rate for clip in corpus if clip.timed and len(clip) > 1}
    usual = median_low(rates.values() or [1.0])
    odd = {clip for clip, rate in rates.items() if max(rate / usual, usual / rate) > UNLIKE_RATES}
    if not odd:
        return corpus, []
    found = f"{len(odd)} of the clips are far from the usual {usual:.3g} frames a second"
    if any(target.per_frame for target in targets):
        return corpus, [f"{found}; their labelled frames are scored as they are."]
    clips = [resample(clip, usual) if clip in odd else clip for clip in corpus]
    return replace(corpus, clips=clips), [f"{found}, and were resampled to that."]
