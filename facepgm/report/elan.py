"""Events as an annotation file of ELAN, in its format EAF 3.0."""

import mimetypes
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, ParseError, SubElement, indent, parse

from facepgm.errors import DataError
from facepgm.files import replacing
from facepgm.recognition.timelines import Timeline
from facepgm.report.style import printable

_AUTHOR = "facepgm"
_Span = tuple[float, float, str]


def write_elan(
    timelines: Sequence[Timeline], path: str | os.PathLike[str], video: Path | None = None
) -> None:
    """Write an ELAN file with a tier of events for each timeline, and one of any phases.

    timelines: of one recording, from `Recogniser.timelines`.
    path: ends in .eaf. A file with tiers by anyone else is never replaced.
    video: ELAN opens it beside the tiers.
    """
    if Path(path).suffix.lower() != ".eaf":
        raise DataError(f"{path}: the name of an ELAN file must end in .eaf")
    if len({timeline.clip for timeline in timelines}) != 1:
        raise DataError(f"{path}: an ELAN file holds the timelines of exactly one recording")
    if _holds_other_work(Path(path)):
        raise DataError(f"{path} holds annotations that are not facepgm's; choose another name")
    date = datetime.now(UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", AUTHOR=_AUTHOR, DATE=date, FORMAT="3.0", VERSION="3.0")
    root.set("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance")
    root.set("xsi:noNamespaceSchemaLocation", "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if video is not None and video.is_file():
        kind = mimetypes.guess_type(video)[0] or "video/*"
        SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=video.resolve().as_uri(), MIME_TYPE=kind)

    tiers = _tiers(timelines)
    # Each annotation has slots of its own, so that moving one in ELAN moves no other.
    times = [time for spans in tiers.values() for span in spans for time in span[:2]]
    ranks = sorted(range(len(times)), key=times.__getitem__)
    slots = {place: f"ts{rank}" for rank, place in enumerate(ranks, 1)}
    order = SubElement(root, "TIME_ORDER")
    for place, slot in slots.items():
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(times[place]))
    count = 0
    for name, spans in tiers.items():
        tier = SubElement(
            root, "TIER", ANNOTATOR=_AUTHOR, LINGUISTIC_TYPE_REF="event", TIER_ID=name
        )
        for *_, text in spans:
            ends = {"TIME_SLOT_REF1": slots[2 * count], "TIME_SLOT_REF2": slots[2 * count + 1]}
            count += 1
            annotation = SubElement(
                SubElement(tier, "ANNOTATION"),
                "ALIGNABLE_ANNOTATION",
                ends,
                ANNOTATION_ID=f"a{count}",
            )
            SubElement(annotation, "ANNOTATION_VALUE").text = text
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(count)
    kind_of_tier = {"LINGUISTIC_TYPE_ID": "event", "TIME_ALIGNABLE": "true"}
    SubElement(root, "LINGUISTIC_TYPE", kind_of_tier, GRAPHIC_REFERENCES="false")
    indent(root)
    with replacing(path) as draft:
        ElementTree(root).write(draft, encoding="UTF-8", xml_declaration=True)


def _holds_other_work(path: Path) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return False
    try:
        return any(tier.get("ANNOTATOR") != _AUTHOR for tier in parse(path).iter("TIER"))
    except ParseError:
        return True


def _tiers(timelines: Sequence[Timeline]) -> dict[str, list[tuple[int, int, str]]]:
    """(start, end, text) in milliseconds, by tier."""
    tiers: dict[str, list[tuple[int, int, str]]] = {}
    for timeline in timelines:
        # ELAN counts from the start of the video; a clock's times would lie far past its end.
        first = timeline.times[0]
        zero = first if not 0 <= first < 24 * 3600 else 0.0
        spans: dict[str, list[_Span]] = {
            timeline.target: [(each.onset, each.offset, each.label) for each in timeline.events]
        }
        if timeline.phases is not None:
            spans[f"{timeline.target} phase"] = [
                span
                for each in timeline.events
                for span in (
                    (each.onset, each.apex_start, "onset"),
                    (each.apex_start, each.apex_end, "apex"),
                    (each.apex_end, each.offset, "offset"),
                )
            ]
        for name, own in spans.items():
            name = printable(name)
            while name in tiers:
                name += "'"
            rounded = [(round(1000 * (a - zero)), round(1000 * (b - zero)), t) for a, b, t in own]
            tiers[name] = [(a, b, printable(text)) for a, b, text in rounded if a < b]
    return tiers
