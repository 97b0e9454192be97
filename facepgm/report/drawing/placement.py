"""Where each variable stands: its row, and its place within that row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.report.drawing.plates import Item, Repeat

STEP = 18.0
NODE_GAP = 18.0
SLICE_GAP = 44.0
_EDGE_ROOM = 9.0
_SHAKES = 14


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


@dataclass
class Placement:
    """Variables (n), drawn as one node per slice (m), and the edges (e, 2) between the nodes.

    A variable's offset is from the left of each slice; a static one's is from the picture's middle.
    """

    y: Floats
    half_width: Floats
    half_height: Floats
    static: Bools
    variable: Ints
    slice: Ints
    edges: Ints
    budget: float = 3e7
    """Pairs of edges left to compare: a count, not a time, so that all machines draw the same."""

    def solve(self) -> Floats:
        """The x of each node, (m,)."""
        shaker = np.random.RandomState(0)  # its stream is the same in every release of NumPy
        best, offsets = self._settled(self._first_guess())
        for _ in range(_SHAKES):
            shaken = offsets.copy()
            for row in self._rows:
                shaken[row] += STEP * shaker.randint(-3, 4) * (shaker.rand() < 0.6)
                if len(row) > 1 and shaker.rand() < 0.3:
                    order = shaker.permutation(row)
                    shaken[order] = self._packed(order)
            cost, shaken = self._settled(shaken)
            if cost < best:
                best, offsets = cost, shaken
        return np.asarray(self._x(offsets[None])[0])

    def _settled(self, offsets: Floats) -> tuple[float, Floats]:
        best, improved = self._cost(offsets[None])[0], True
        price = len(self.edges) * (len(self.edges) + len(self.variable)) + 400
        while improved:
            improved = False
            for index in range(len(offsets)):
                if self.budget < 0:
                    break
                moves = self._moves(offsets, index)
                moves = moves[self._apart(moves)]
                self.budget -= price * len(moves)
                costs = self._cost(moves)
                if costs.min() < best:
                    best, offsets, improved = costs.min(), moves[costs.argmin()], True
        return best, offsets

    @cached_property
    def _rows(self) -> list[Ints]:
        return [np.flatnonzero(self.y == y) for y in np.unique(self.y)]

    @cached_property
    def _feeds_slices(self) -> Bools:
        """(n,): the static variables with a child in the slices."""
        source, target = self.variable[self.edges].T
        return self.static & np.isin(np.arange(len(self.y)), source[~self.static[target]])

    @cached_property
    def _facing(self) -> Ints:
        """(m,): -1 to mirror the second of two simple slices, so that a fan into both is even."""
        simple = all(len(row) == 1 or self.static[row[0]] for row in self._rows)
        mirrored = simple and self.slice.max() == 1 and self._feeds_slices.any()
        return np.where(mirrored & (self.slice == 1), -1, 1)

    def _first_guess(self) -> Floats:
        """Centred rows, sorted again and again by the mean place of each node's neighbours."""
        offsets = np.zeros(len(self.y))
        linked = np.zeros((len(offsets), len(offsets)))
        linked[tuple(self.variable[self.edges].T)] = 1
        linked = linked + linked.T + 1e-3 * np.eye(len(offsets))
        for row in self._rows * 2 + (self._rows[::-1] + self._rows) * 3:
            pull = np.round(linked[row] @ offsets / linked[row].sum(1), 6)
            order = row[np.argsort(pull, kind="stable")]
            offsets[order] = self._packed(order)
        return offsets

    def _packed(self, order: Ints) -> Floats:
        half = self.half_width[order]
        steps = np.r_[0, np.ceil((half[1:] + half[:-1] + NODE_GAP) / STEP).cumsum()]
        return np.asarray(STEP * (steps - steps[-1] // 2))

    def _moves(self, offsets: Floats, index: int) -> Floats:
        """Stay; step aside, alone or with company; swap with a neighbour in the row."""
        alone = np.arange(len(offsets)) == index
        row = self.y == self.y[index]
        company = [row & (offsets >= offsets[index]), row & (offsets <= offsets[index])]
        company = [*(company if row.sum() > 1 else []), self.y >= self.y[index]]
        swaps = [(offsets[other] - offsets[index]) * (alone - np.eye(1, len(row), int(other))[0])
                 for other in np.flatnonzero(row)]  # fmt: skip
        steps = [np.outer([1, -1, 2, -2, 3, -3, 5, -5, 8, -8], alone)]
        steps += [np.outer([1, -1, 2, -2, 4, -4], group) for group in company]
        return np.asarray(offsets + np.vstack([STEP * np.vstack(steps), swaps]))

    def _apart(self, offsets: Floats) -> Bools:
        first, second = np.nonzero(np.triu(self.y[:, None] == self.y, 1))
        needed = self.half_width[first] + self.half_width[second] + NODE_GAP - 1e-6
        return np.asarray((np.abs(offsets[:, first] - offsets[:, second]) >= needed).all(1))

    def _x(self, offsets: Floats) -> Floats:
        """(tries, n) -> (tries, m), with 0 in the middle of the slices."""
        if self.static.all():
            return offsets[:, self.variable]
        left = (offsets - self.half_width)[:, ~self.static].min(1, keepdims=True)
        right = (offsets + self.half_width)[:, ~self.static].max(1, keepdims=True)
        fan = (self._feeds_slices[self.variable[self.edges[:, 0]]]).sum() / (self.slice.max() + 1)
        pitch = np.maximum(right - left, 60) + SLICE_GAP + min(12 * fan, 120)
        inside = (offsets[:, self.variable] - (left + right) / 2) * self._facing
        timed = inside + (self.slice - self.slice.max() / 2) * pitch
        return np.where(self.static[self.variable], offsets[:, self.variable], timed)

    def _cost(self, offsets: Floats) -> Floats:
        """Straight edges should miss the nodes, seldom cross, and be short."""
        x, y = self._x(offsets), self.y[self.variable]
        source, target = self.edges.T
        dx, dy = (x[:, target] - x[:, source])[..., None], (y[target] - y[source])[:, None]
        to_x, to_y = x[:, None] - x[:, source, None], y - y[source, None]
        side = np.round(dx * to_y - dy * to_x, 6)  # (tries, e, m): which side of an edge a node is
        across = self.half_width[self.variable] + _EDGE_ROOM
        down = self.half_height[self.variable] + _EDGE_ROOM / 2
        hits = (
            (np.abs(side) < across * np.abs(dy) + down * np.abs(dx))
            & (np.abs(to_x - dx / 2) < np.abs(dx) / 2 + across)
            & (np.abs(to_y - dy / 2) < np.abs(dy) / 2 + down)
        )
        for end in (source, target):
            hits[:, np.arange(len(end)), end] = False
        signs = np.sign(side).astype(np.int8)
        straddles = signs[..., source] * signs[..., target] < 0
        crossings = (straddles & straddles.transpose(0, 2, 1)).sum((1, 2)) / 2
        fanned = self._feeds_slices[self.variable[source]]
        slanted = (np.abs(dx) > 1) & (self.slice[source] == self.slice[target])[:, None]
        slanted &= ~fanned[:, None]
        spans = (np.hypot(dx, dy) + 0.15 * np.abs(dx) + 30 * slanted).sum((1, 2))
        # An edge from a static variable into the slices looks well as a curve, too.
        harm = np.where(fanned, 60, 340)
        off_centre = sum(
            np.abs(offsets[:, row].mean(1)) * (3.0 if self._feeds_slices[row].any() else 0.25)
            for row in self._rows
            if self.static[row[0]]
        )
        cost = hits.any(2) @ harm + 20 * hits.sum((1, 2)) + 45 * crossings + spans
        return np.asarray(np.round(cost + 0.5 * np.ptp(x, axis=1) + off_centre, 4))
