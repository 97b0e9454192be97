"""Finding the repeated parts of a network, so that one copy can stand for all."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import networkx as nx

FEWEST_COPIES = 4
"""Fewer are drawn one by one: three factorial chains read better than a plate."""


@dataclass(frozen=True)
class Item:
    """A variable as it is drawn. A parent is (key, frames back)."""

    key: str
    name: str
    discrete: bool
    static: bool
    observed: bool
    sizes: tuple[int, ...]
    parents: tuple[tuple[str, int], ...]
    plate: "Repeat | None" = None
    kind: str = ""


@dataclass(frozen=True)
class Repeat:
    number: int
    caption: str
    restates: bool = False
    """Its static variables are also drawn one by one, with the relations between them."""


def fold(items: list[Item]) -> list[Item]:
    """Replace each group of copies by one copy in a plate."""
    plain = _fold(items)
    # Copies may differ only in how their static labels depend on each other, as related AUs do.
    labels = [item for item in items if item.static and item.discrete]
    apart = _fold([replace(item, parents=()) if item in labels else item for item in items])
    restated = {i.plate for i in apart if i.plate and i.static and i.discrete}
    rest = [
        replace(item, plate=replace(item.plate, restates=True))
        if item.plate and item.plate in restated
        else item
        for item in apart
        if item.plate or not (item.static and item.discrete)
    ]
    outside = {parent for item in labels for parent, _ in item.parents} - {i.key for i in labels}
    return labels + rest if not outside and len(labels + rest) < len(plain) else plain


def _fold(items: list[Item]) -> list[Item]:
    renamed: dict[str, str] = {}
    standing: dict[str, Item] = {}
    # Even two chains that each have their own static variable are hard to follow one by one.
    groups = _copies(items, FEWEST_COPIES) or [
        copies for copies in _copies(items, 2) if len({item.static for item in copies[0]}) == 2
    ]
    for number, copies in enumerate(groups):
        names = [_pattern([item.name for item in role]) for role in zip(*copies, strict=True)]
        repeat = Repeat(number, _caption(names[0][1]))
        for role, (name, _) in zip(zip(*copies, strict=True), names, strict=True):
            key = f"\0{role[0].key}"
            renamed |= {item.key: key for item in role}
            sizes = tuple(sorted({size for item in role for size in item.sizes}))
            standing[role[0].key] = replace(role[0], key=key, name=name, sizes=sizes, plate=repeat)
    kept = [standing.get(i.key, i) for i in items if i.key in standing or i.key not in renamed]
    return [
        replace(i, parents=tuple(dict.fromkeys((renamed.get(p, p), lag) for p, lag in i.parents)))
        for i in kept
    ]


def _copies(items: list[Item], fewest: int) -> list[list[list[Item]]]:
    """Groups of copies: parts that match variable for variable, and join the rest alike."""
    children: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for item in items:
        for parent, lag in item.parents:
            children[parent].append((item.key, lag))
    roles = _roles(items, children)
    counts = Counter(roles.values())
    common = {item.key: item for item in items if counts[roles[item.key]] >= fewest}
    graph = nx.Graph()
    graph.add_nodes_from(common)
    graph.add_edges_from((p, key) for key, i in common.items() for p, _ in i.parents if p in common)
    groups: dict[Hashable, list[list[Item]]] = defaultdict(list)
    for keys in nx.connected_components(graph):
        part = [item for key, item in common.items() if key in keys]
        place: dict[str, Hashable] = {item.key: index for index, item in enumerate(part)}
        signature = tuple(
            (roles[item.key], frozenset((place.get(key, key), lag) for key, lag in links))
            for item in part
            for links in (item.parents, children[item.key])
        )
        groups[signature].append(part)
    return [copies for copies in groups.values() if len(copies) >= fewest]


def _roles(items: list[Item], children: dict[str, list[tuple[str, int]]]) -> dict[str, int]:
    """Colour refinement: two variables share a role if their surroundings look the same."""
    looks = [(i.discrete, i.static, i.observed, i.kind) for i in items]
    roles = {item.key: looks.index(look) for item, look in zip(items, looks, strict=True)}
    while True:
        seen: dict[Hashable, int] = {}
        refined = {}
        for item in items:
            around = [
                tuple(sorted((roles[key], lag) for key, lag in links))
                for links in (item.parents, children[item.key])
            ]
            refined[item.key] = seen.setdefault((roles[item.key], *around), len(seen))
        if len(seen) == len(set(roles.values())):
            return refined
        roles = refined


def _caption(indices: list[str]) -> str:
    if all(map(str.isdecimal, indices)):
        indices = sorted(indices, key=int)
    if len(indices) > 3 and indices == [str(n) for n in range(1, len(indices) + 1)]:
        return f"i = 1 … {len(indices)}"
    short = max(map(len, indices)) <= 4
    if len(indices) <= (4 if short else 2):
        return f"i = {', '.join(indices)}"
    return f"{len(indices)} copies: i = {', '.join(indices[: 3 if short else 1])} … {indices[-1]}"


def _pattern(names: Sequence[str]) -> tuple[str, list[str]]:
    """("M chin", "M lip") -> ("Mᵢ", ["chin", "lip"]), and ("M1", "M2") -> ("Mᵢ", ["1", "2"])."""
    for word in (r"[^\W_]+|.", r"[^\W\d_]+|\d+|."):
        split = [re.findall(word, name, re.DOTALL) for name in names]
        spare = min(map(len, split)) - 1
        head = _shared([words[:spare] for words in split])
        tail = _shared([words[::-1][: spare - head] for words in split])
        if head:  # what else the names share belongs to the index, unless it closes a bracket
            tail = int(tail > 0 and split[0][-1] in ")]")
        stem = "".join(split[0][:head] + split[0][len(split[0]) - tail :])
        if stem := re.sub(r"\(\)|\[\]", "", stem).strip(" _-.:/"):
            return f"{stem}ᵢ", ["".join(words[head : len(words) - tail]) for words in split]
    return "i", list(names)


def _shared(lists: list[list[str]]) -> int:
    """How many words all the lists begin with."""
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*lists, strict=True))))
