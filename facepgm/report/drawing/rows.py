"""Which row each variable stands in: static ones on top, and parents above their children."""

from collections.abc import Iterator

from facepgm.report.drawing.plates import Item, Repeat


def arrange(items: list[Item]) -> list[list[Item]]:
    """Rows from the top. A plate takes whole rows, and a chain has its row to itself."""
    rows = _layers([item for item in items if item.static and not item.plate])
    chains = {key for i in items for p, lag in i.parents if lag for key in (p, i.key)}
    first = len(rows)
    for item in _depth_first([item for item in items if item.plate or not item.static]):
        above = {parent for parent, lag in item.parents if not lag}
        lowest = max((n for n, row in enumerate(rows) if above & _keys(row)), default=-1)
        for row in rows[max(first, lowest + 1) :]:
            alike = (row[0].plate, row[0].static) == (item.plate, item.static)
            if alike and not chains & _keys([*row, item]):
                row.append(item)
                break
        else:
            rows.append([item])
    return rows[:first] + _back_to_back(rows[first:], chains)


def _keys(row: list[Item]) -> set[str]:
    return {item.key for item in row}


def _layers(items: list[Item]) -> list[list[Item]]:
    """Each variable below its parents, and then as near to its children as it can be."""
    depth: dict[str, int] = {}
    for item in items:
        depth[item.key] = 1 + max((depth.get(p, -1) for p, _ in item.parents), default=-1)
    for item in reversed(items):
        below = [depth[child.key] for child in items if (item.key, 0) in child.parents]
        if len(below) > len(item.parents):
            depth[item.key] = min(below) - 1
    return [[i for i in items if depth[i.key] == level] for level in sorted(set(depth.values()))]


def _depth_first(items: list[Item]) -> Iterator[Item]:
    """Each variable as soon after its parents as can be, and each plate in one piece."""
    blocks: dict[Repeat | str, list[Item]] = {}
    for item in items:
        blocks.setdefault(item.plate or item.key, []).append(item)
    # Plates with static variables come first, to keep those above the slices.
    waiting = sorted(blocks.values(), key=lambda block: not any(item.static for item in block))
    pending = _keys(items)
    placed: dict[str, int] = {}

    def priority(block: list[Item]) -> tuple[bool, int]:
        parents = {p for item in block for p, lag in item.parents if not lag} - _keys(block)
        return bool(parents & pending), -max((placed.get(p, -1) for p in parents), default=-1)

    while waiting:
        block = min(waiting, key=priority)
        waiting.remove(block)
        for item in sorted(block, key=lambda item: not item.static):
            pending.remove(item.key)
            placed[item.key] = len(placed)
            yield item


def _back_to_back(rows: list[list[Item]], chains: set[str]) -> list[list[Item]]:
    """Two coupled chains face each other, with the outputs of the first one above it."""
    at = [n for n, row in enumerate(rows) if row[0].key in chains and row[0].discrete]
    if len(at) != 2 or at[0] != 0 or any(row[0].plate for row in rows[: at[1]]):
        return rows
    upper, lower = rows[: at[1]], rows[at[1] :]
    outputs = {item.key for row in upper[1:] for item in row}
    if any(p in outputs for row in lower for item in row for p, _ in item.parents):
        return rows
    one, other = upper[0][0], lower[0][0]
    coupled = one.key in dict(other.parents) or other.key in dict(one.parents)
    return upper[::-1] + lower if coupled else rows
