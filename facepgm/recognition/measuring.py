"""Measuring a video as the training clips were measured.

A record is `name=value` words, as `Extractor.record` gives them. One that leaves a word out means
its default. The video code is imported only when there are pictures to measure.
"""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from facepgm.data import Clip, Corpus

if TYPE_CHECKING:
    from facepgm.video import Extractor

FIRST_RELEASE = "landmarker=mesh"
"""How facepgm 0.1 measured; its tables and recognisers have no record."""


def words_of(record: str) -> dict[str, str]:
    return dict(word.partition("=")[::2] for word in record.split())


def usual_record(clips: Sequence[Clip]) -> str:
    """How most of the clips were measured; empty if by another program."""
    unrecorded = (FIRST_RELEASE * bool(clip.flow and not clip.source) for clip in clips)
    records = (clip.measured_with or other for clip, other in zip(clips, unrecorded, strict=True))
    return Counter(records).most_common(1)[0][0]


def differences(record: str, other: str, names: Sequence[str]) -> list[str]:
    """Those `names` to which both records give a value of ours, and not the same."""
    ours, theirs = words_of(record), words_of(other)
    return [name for name in names if len({ours.get(name), theirs.get(name)} - {None, "own"}) > 1]


def extractor_of(record: str, **changes: Any) -> "Extractor":
    """The extractor with this record, but for `changes`."""
    from facepgm.video import Extractor

    usual = Extractor(landmarker="mesh" if record == FIRST_RELEASE else "attention")
    return Extractor.from_record(f"{usual.record} {record}", **changes)


def measure_flow(corpus: Corpus, extractor: "Extractor | None", track: bool = False) -> Corpus:
    """`with_flow`."""
    from facepgm.features.flow import with_flow

    return with_flow(corpus, extractor, track)
