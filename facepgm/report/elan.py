"""Events as tiers of an ELAN file (EAF 3.0), beside whatever a coder has done there.

The XML is changed in place, since pympi drops what it does not know, such as an annotation's link
to its vocabulary. ELAN and pympi renumber a file when they save it, so the header keeps a digest of
what each tier says, and not of its bytes.
"""

import hashlib
import json
import mimetypes
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import accumulate, count
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, ParseError, SubElement, indent, parse

from facepgm.data.formats.spans import DAY
from facepgm.errors import DataError
from facepgm.files import replacing
from facepgm.recognition.timelines import Timeline
from facepgm.report.style import printable

_AUTHOR = "facepgm"
_KIND = "facepgm event"
_WROTE, _COPIED = "facepgm wrote ", "facepgm copied "
_LAST_ID = "lastUsedAnnotationId"
_Span = tuple[float, float, str]


def write_elan(
    timelines: Sequence[Timeline],
    path: str | os.PathLike[str],
    video: Path | None = None,
    beside: str | os.PathLike[str] | None = None,
) -> None:
    """Write an ELAN file with a tier of events for each timeline, and one of any phases.

    timelines: of one recording, from `Recogniser.timelines`.
    path: ends in .eaf. A file in which anyone has added or changed a tier is never replaced.
    video: ELAN opens it beside the tiers.
    beside: a coder's ELAN file, all of which is kept; the new tiers are "NAME (facepgm)". It may
        be `path` itself.
    """
    path, source = Path(path), None if beside is None else Path(beside)
    check_elan(path, source)
    if len({timeline.clip for timeline in timelines}) != 1:
        raise DataError(f"{path}: an ELAN file holds the timelines of exactly one recording")
    root = _read(source or path) if source or _holds_anything(path) else _new_document()
    untouched = _untouched(root, _WROTE)
    all_ours = untouched == _names(root) == _recorded(root, _WROTE).keys()
    if source and not _same(source, path):
        _note_copy(root, source.parent, path.parent, _names(root) - untouched)
    if all_ours:
        _remove(root, untouched)
    _link(root, video, all_ours)
    # A coder may have synchronised the video, so that the tiers begin some way into it.
    media = root.find("HEADER/MEDIA_DESCRIPTOR")
    origin = 0 if media is None else int(media.get("TIME_ORIGIN", 0))
    for target, spans in _tiers(timelines).items():
        name = target if all_ours else _make_room(root, target)
        _add(root, name, [(max(a - origin, 0), b - origin, t) for a, b, t in spans if b > origin])
    indent(root)
    with replacing(path) as draft:
        ElementTree(root).write(draft, encoding="UTF-8", xml_declaration=True)


def check_elan(path: Path, beside: Path | None = None) -> None:
    """Refuse what `write_elan` would: a wrong name, or a file with work that would be lost."""
    if path.suffix.lower() != ".eaf":
        raise DataError(f"{path}: the name of an ELAN file must end in .eaf")
    if beside:
        _read(beside)
    if not _holds_anything(path) or (beside and _same(beside, path)):
        return
    root = _read(path)
    known = {*_names(root), *_recorded(root, _WROTE)}
    if edited := sorted(known - _untouched(root, _WROTE) - _untouched(root, _COPIED)):
        remedy = "" if beside else ", or keep that work and add new tiers with --overwrite"
        raise DataError(
            f"{path} holds a coder's work (tier {edited[0]!r}), which is never erased; "
            f"choose another name{remedy}"
        )


def _holds_anything(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _same(one: Path, other: Path) -> bool:
    return other.exists() and one.samefile(other)


def _read(path: Path) -> Element:
    try:
        root = parse(path).getroot()
        if root.find("HEADER") is None or root.find("TIME_ORDER") is None:
            raise ValueError("it has no header or no times")
        if (units := root.findall("HEADER")[0].get("TIME_UNITS", "milliseconds"))[:5] != "milli":
            raise ValueError(f"its times are {units}")
        for time in root.iterfind("*/*"):
            int(time.get("TIME_VALUE", time.get("TIME_ORIGIN", "0")))
    except (ParseError, ValueError, LookupError) as error:
        raise DataError(f"{path} cannot be read as an ELAN file, and is kept: {error}") from None
    return root


def _new_document() -> Element:
    date = datetime.now(UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", AUTHOR=_AUTHOR, DATE=date, FORMAT="3.0", VERSION="3.0")
    root.set("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance")
    root.set("xsi:noNamespaceSchemaLocation", "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
    SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    SubElement(root, "TIME_ORDER")
    return root


def _names(root: Element) -> set[str]:
    return {tier.get("TIER_ID", "") for tier in root.iter("TIER")}


def _digests(root: Element) -> dict[str, str]:
    """By tier, a digest of its owner and of its annotations' times and texts."""
    times = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")}
    digests = {}
    for tier in root.iter("TIER"):
        said = [
            json.dumps([
                *(times.get(each.get(f"TIME_SLOT_REF{end}")) for end in "12"),
                each.get("ANNOTATION_REF"),
                each.findtext("ANNOTATION_VALUE"),
            ])
            for each in tier.iterfind("ANNOTATION/*")
        ]  # fmt: skip
        owners = [tier.get(key, "") for key in ("ANNOTATOR", "PARTICIPANT", "LINGUISTIC_TYPE_REF")]
        text = json.dumps([owners, sorted(said)])
        digests[tier.get("TIER_ID", "")] = hashlib.sha256(text.encode()).hexdigest()
    return digests


def _recorded(root: Element, prefix: str) -> dict[str, str | None]:
    """The header's properties whose names begin with `prefix`, by the rest of their names."""
    named = ((each.get("NAME", ""), each.text) for each in root.iterfind("HEADER/PROPERTY"))
    return {name.removeprefix(prefix): text for name, text in named if name.startswith(prefix)}


def _record(root: Element, name: str, text: str | None) -> None:
    """Set a property of the header; None removes it."""
    header = root.findall("HEADER")[0]
    header[:] = [each for each in header if (each.tag, each.get("NAME")) != ("PROPERTY", name)]
    if text is not None:
        SubElement(header, "PROPERTY", NAME=name).text = text


def _untouched(root: Element, prefix: str) -> set[str]:
    """The tiers that are as they were recorded, and on which nothing else was built."""
    same = {name for name, _ in _digests(root).items() & _recorded(root, prefix).items()}
    if prefix == _COPIED:
        return same
    if root.find("REF_LINK_SET") is not None:
        return set()
    return same - {tier.get("PARENT_REF", "") for tier in root.iter("TIER")}


def _note_copy(root: Element, old: Path, new: Path, copied: set[str]) -> None:
    """Record the tiers whose originals are elsewhere, and keep the way to the media."""
    for name, digest in _digests(root).items():
        _record(root, _COPIED + name, digest if name in copied else None)
    for media in root.iterfind("HEADER/*[@RELATIVE_MEDIA_URL]"):
        if old.resolve() != new.resolve() and old.resolve().drive == new.resolve().drive:
            way = os.path.relpath(old / media.attrib["RELATIVE_MEDIA_URL"], new)
            media.set("RELATIVE_MEDIA_URL", "./" + Path(way).as_posix())


def _link(root: Element, video: Path | None, all_ours: bool) -> None:
    """Link the video, unless the file has it or a coder's tiers go with other media."""
    header = root.findall("HEADER")[0]
    linked = header.findall("MEDIA_DESCRIPTOR")
    if video is None or not video.is_file() or (linked and not all_ours):
        return
    url = video.resolve().as_uri()
    if not any(Path(m.get("MEDIA_URL", "")).name in (video.name, Path(url).name) for m in linked):
        kind = mimetypes.guess_type(video)[0] or "video/*"
        link = Element("MEDIA_DESCRIPTOR", MEDIA_URL=url, MIME_TYPE=kind)
        header[:] = [link, *(each for each in header if each not in linked)]


def _make_room(root: Element, target: str) -> str:
    """A name for a tier among a coder's: a free one, or that of an untouched tier of ours."""
    taken = {*_names(root), *_recorded(root, _WROTE)} - _untouched(root, _WROTE)
    names = (f"{target} ({_AUTHOR}{f' {number}' * (number > 1)})" for number in count(1))
    name = next(name for name in names if name not in taken)
    _remove(root, {name})
    return name


def _remove(root: Element, names: set[str]) -> None:
    before = _used_slots(root)
    root[:] = [each for each in root if each.tag != "TIER" or each.get("TIER_ID") not in names]
    order, freed = root.findall("TIME_ORDER")[0], before - _used_slots(root)
    order[:] = [slot for slot in order if slot.get("TIME_SLOT_ID") not in freed]
    for name in names:
        _record(root, _WROTE + name, None)


def _used_slots(root: Element) -> set[str | None]:
    annotations = root.iter("ALIGNABLE_ANNOTATION")
    return {each.get(f"TIME_SLOT_REF{end}") for each in annotations for end in "12"}


def _numbers_after(used: Iterable[str | None]) -> Iterator[int]:
    return count(1 + max(map(int, re.findall("[0-9]+", " ".join(map(str, used)))), default=0))


def _add(root: Element, name: str, spans: Sequence[tuple[int, int, str]]) -> None:
    order = root.findall("TIME_ORDER")[0]
    slots = _numbers_after(slot.get("TIME_SLOT_ID") for slot in order)
    used = [each.get("ANNOTATION_ID") for each in root.iterfind("TIER/ANNOTATION/*")]
    numbers = _numbers_after([*used, *_recorded(root, _LAST_ID).values()])
    # A slot without a time has its meaning from its place, so the coder's slots keep their order.
    places = list(accumulate((int(slot.get("TIME_VALUE", 0)) for slot in order), max))
    tier = Element("TIER", ANNOTATOR=_AUTHOR, LINGUISTIC_TYPE_REF=_KIND, TIER_ID=name)
    for start, stop, text in spans:
        annotation = SubElement(SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION")
        annotation.set("ANNOTATION_ID", f"a{next(numbers)}")
        # Each annotation has slots of its own, so that moving one in ELAN moves no other.
        for end, time in enumerate((start, stop), 1):
            slot = f"ts{next(slots)}"
            SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(time))
            annotation.set(f"TIME_SLOT_REF{end}", slot)
            places.append(time)
        SubElement(annotation, "ANNOTATION_VALUE").text = text
    order[:] = [order[index] for index in sorted(range(len(places)), key=places.__getitem__)]
    place = 1 + max(i for i, each in enumerate(root) if each.tag in ("TIME_ORDER", "TIER"))
    root.insert(place, tier)
    if root.find(f"LINGUISTIC_TYPE[@LINGUISTIC_TYPE_ID='{_KIND}']") is None:
        kind = {"LINGUISTIC_TYPE_ID": _KIND, "TIME_ALIGNABLE": "true"}
        root.insert(place + 1, Element("LINGUISTIC_TYPE", kind, GRAPHIC_REFERENCES="false"))
    _record(root, _LAST_ID, str(next(numbers) - 1))
    _record(root, _WROTE + name, _digests(root)[name])


def _tiers(timelines: Sequence[Timeline]) -> dict[str, list[tuple[int, int, str]]]:
    """(start, end, text) in milliseconds, by tier."""
    tiers: dict[str, list[tuple[int, int, str]]] = {}
    for timeline in timelines:
        # ELAN counts from the start of the video; a clock's times would lie far past its end.
        first = timeline.times[0]
        zero = first if not 0 <= first < DAY else 0.0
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
