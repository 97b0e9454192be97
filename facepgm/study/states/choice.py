"""How many states there are: those that other people, other starts and no mere noise give again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from facepgm.arrays import Bools, Floats, Ints, crossed
from facepgm.errors import ModelError
from facepgm.recognition.states import (
    Design,
    Person,
    StateModel,
    ergodic_hmm,
    network_for,
    usual_level,
)

LEAST_SUBJECTS = 4
"""With fewer, the halves are the earlier and the later part of each one's frames."""
RECURS, SAME_START, OVER_NOISE, WORTH, LASTS = 0.75, 0.7, 1.3, 0.02, 0.2
STABLE = "stable"

_COMPARED_FRAMES, _TRAINED_FRAMES, _PIECE = 60_000, 300_000, 300
_SPLITS, _MARGIN = 5, 0.1
# The search ends once this many numbers in a row fail, and add less than this share of the gain.
_PATIENCE, _LEVELLED = 2, 0.05
# In nats a frame: a share of a gain that is next to nothing would mean nothing.
_LEAST_GAIN = 0.2
_STILL = 0.4


class Choice(NamedTuple):
    """`evidence` has a row for each number of states. `model` has one state if none is stable."""

    model: StateModel
    evidence: pd.DataFrame


def choose(
    people: Sequence[Person],
    counts: Sequence[int],
    design: Design,
    scale: Floats | None,
    seed: int,
    progress: Callable[[int, int], None],
) -> Choice:
    """The most states of `counts` that pass every check; a single count is taken in any case."""
    rng = np.random.default_rng(seed)
    judge = _Judge(sampled(people, _COMPARED_FRAMES, rng), design, scale, rng)
    rows: list[dict[str, Any]] = []
    halves: dict[int, list[StateModel]] = {}
    idle = 0
    for done, count in enumerate(counts):
        progress(done, len(counts) + 1)
        row, halves[count] = judge.on_halves(count)
        before = rows[-1]["held_out"] if rows else 0
        before = max(before, 0) if judge.has_one_state else before
        added = (row["held_out"] - before) / max(row["held_out"], _LEAST_GAIN)
        added = added if rows or judge.has_one_state else 1
        rows.append({"states": count, **row, "verdict": _verdict(row, added)})
        idle = idle + 1 if added < _LEVELLED and rows[-1]["verdict"] != STABLE else 0
        if idle == _PATIENCE:
            break
    progress(len(counts), len(counts) + 1)
    model = None
    for row in reversed(rows):
        if row["verdict"] == STABLE or len(rows) == 1:
            whole, found = judge.on_all(row["states"], halves[row["states"]])
            row |= whole
            if row["verdict"] == STABLE:
                row["verdict"] = _final_verdict(row)
            if row["verdict"] == STABLE or len(rows) == 1:
                model = found.refit(sampled(people, _TRAINED_FRAMES, rng))
                break
    progress(len(counts) + 1, len(counts) + 1)
    columns = "states held_out recurrence halves lasting one_person seeds over_noise verdict"
    return Choice(model or judge.fit(1, judge.people), pd.DataFrame(rows, columns=columns.split()))


def _verdict(row: dict[str, Any], added: float) -> str:
    if row["recurrence"] < RECURS:
        return "a state does not recur"
    if row["one_person"] > 0.5:
        return "a state is mostly one person"
    if row["lasting"] < LASTS:
        return "a state does not last"
    return "the last state adds little" if added < WORTH else STABLE


def _final_verdict(row: dict[str, Any]) -> str:
    if row["over_noise"] < OVER_NOISE:
        return "noise gives as much"
    return STABLE if row["seeds"] >= SAME_START else "depends on the seed"


@dataclass
class _Judge:
    people: Sequence[Person]
    design: Design
    scale: Floats | None
    rng: np.random.Generator

    def fit(self, count: int, people: Sequence[Person]) -> StateModel:
        design = self.design if count > 1 or self.has_one_state else ergodic_hmm
        network = network_for(design, count, people[0][0].shape[1])
        return StateModel.fit(network, people, self.scale, int(self.rng.integers(2**32)))

    @cached_property
    def has_one_state(self) -> bool:
        """If not, gains are over a Gaussian, which tells nothing of what the first states add."""
        try:
            network_for(self.design, 1, self.people[0][0].shape[1])
        except ModelError:
            return False
        return True

    def on_halves(self, count: int) -> tuple[dict[str, float], list[StateModel]]:
        """Medians over the splits. More than two are needed only where it is a close call."""
        rows, models = [], []
        for split in self._splits:
            pair = [self.fit(count, [self._units[i] for i in half]) for half, _ in split]
            gains, paths = np.zeros(len(self._units)), []
            for model, (half, plain) in zip(pair, split, strict=True):
                rests = model.rests(self._units)
                held = np.setdiff1d(range(len(gains)), half)
                gains[held] = (model.scores(self._units, rests) - plain)[held]
                paths.append(self._path(model, rests))
            rows.append({
                "held_out": gains.sum() / len(paths[0]),
                "recurrence": _weakest_overlap(paths[0], paths[1], count),
                "halves": adjusted_rand_score(*paths),
                "lasting": np.mean([_least_lasting(path, count) for path in paths]),
                "one_person": np.mean([self._largest_owner(path, count) for path in paths]),
            })  # fmt: skip
            models += pair
            lead = np.array([row["recurrence"] for row in rows]) - RECURS
            if abs((lead > _MARGIN).sum() - (lead < -_MARGIN).sum()) >= 2:
                break
        return dict(pd.DataFrame(rows).median()), models

    def on_all(self, count: int, halves: list[StateModel]) -> tuple[dict[str, float], StateModel]:
        """Two fits to everyone that share no start, and the better of them."""
        fits = [
            max((model.refit(self.people) for model in starts), key=self._score)
            for starts in ([self.fit(count, self.people), halves[0]], halves[1:3])
        ]
        best = max(fits, key=self._score)
        paths = [self._path(model, model.rests(self._units)) for model in fits]
        # Whether there is more than noise is a question about the data, whatever the network.
        plain = _Judge(self.people, ergodic_hmm, spread_of(self.people), self.rng)
        usual = self.design is ergodic_hmm and self.scale is not None
        real = plain._gain(best if usual else plain.fit(count, self.people))
        noise = _Judge([_noise_like(p, self.rng) for p in self.people], *plain._settings)
        over = real / max(noise._gain(noise.fit(count, noise.people)), 1e-3)
        return {"seeds": adjusted_rand_score(*paths), "over_noise": over}, best

    @property
    def _settings(self) -> tuple[Design, Floats | None, np.random.Generator]:
        return self.design, self.scale, self.rng

    def _score(self, model: StateModel) -> float:
        return float(model.scores(self.people, model.rests(self.people)).sum() / self._seen.sum())

    def _gain(self, model: StateModel) -> float:
        return self._score(model) - self._score(self.fit(1, self.people))

    @cached_property
    def _units(self) -> Sequence[Person]:
        if len(self.people) >= LEAST_SUBJECTS:
            return self.people
        parts = (part for p in self.people for part in np.array_split(np.vstack(p), 2))
        return [[part] for part in parts if len(part)]

    @cached_property
    def _splits(self) -> list[list[tuple[Ints, Floats]]]:
        """Each half's units, and every unit's score under one state learned from that half."""
        splits = []
        for _ in range(_SPLITS):
            order = np.arange(len(self._units))
            if self._units is self.people:
                self.rng.shuffle(order)
            halves = [order[::2], order[1::2]]
            plain = [self.fit(1, [self._units[i] for i in half]) for half in halves]
            scores = [model.scores(self._units, model.rests(self._units)) for model in plain]
            splits.append(list(zip(halves, scores, strict=True)))
        return splits

    @cached_property
    def _seen(self) -> Bools:
        return np.concatenate([~np.isnan(run).all(axis=1) for p in self.people for run in p])

    def _path(self, model: StateModel, rests: Sequence[Floats]) -> Ints:
        return np.asarray(np.vstack(model.chances(self._units, rests)).argmax(axis=1)[self._seen])

    def _largest_owner(self, path: Ints, count: int) -> float:
        """The largest share of any state that one person has, were all recorded equally long."""
        if len(self.people) < LEAST_SUBJECTS:
            return np.nan
        lengths = [sum(map(len, person)) for person in self.people]
        owners = np.repeat(range(len(lengths)), lengths)[self._seen]
        shares = crossed(owners, path, len(lengths), count) / np.array(lengths)[:, None]
        return float((shares.max(axis=0) / shares.sum(axis=0).clip(1e-12)).max())


def sampled(people: Sequence[Person], frames: int, rng: np.random.Generator) -> list[Person]:
    """Each person whole or, past an equal share of `frames`, as pieces from all over."""
    share = max(frames // len(people), 2 * _PIECE)
    if sum(len(run) for person in people for run in person) <= frames:
        return list(people)
    samples: list[Person] = []
    for person in people:
        pieces = [run[at : at + _PIECE] for run in person for at in range(0, len(run), _PIECE)]
        pieces = [piece for piece in pieces if not np.isnan(piece).all()]
        kept = min(round(len(pieces) * share / sum(map(len, pieces))), len(pieces))
        samples.append([pieces[i] for i in np.sort(rng.permutation(len(pieces))[:kept])])
    return samples


def spread_of(people: Sequence[Person]) -> Floats:
    """(columns,) the root mean square of each column about people's usual levels."""
    squares, counts = np.zeros((2, people[0][0].shape[1]))
    for person in people:
        moved = np.vstack(person) - usual_level(person)
        squares += np.nansum(moved**2, axis=0)
        counts += (~np.isnan(moved)).sum(axis=0)
    return np.asarray(np.sqrt(squares / counts.clip(1)).clip(1e-150))


def hardly_moving(people: Sequence[Person], spread: Floats) -> Bools:
    """(people,) true for those who would be a state of their own, and so hide a real one."""
    moves = np.array([np.linalg.norm(spread_of([person]) / spread) for person in people])
    still = moves < _STILL * np.median(moves)
    return np.asarray(still & ((~still).sum() >= LEAST_SUBJECTS))


def _weakest_overlap(first: Ints, second: Ints, count: int) -> float:
    """The least Dice overlap of a state's frames with those of its match."""
    both = crossed(first, second, count, count)
    overlaps = 2 * both / (both.sum(axis=0) + both.sum(axis=1)[:, None]).clip(1)
    return float(overlaps[linear_sum_assignment(-overlaps)].min())


def _least_lasting(path: Ints, count: int) -> float:
    """0 if some state follows itself only by chance, and 1 if none ever ends."""
    moves = crossed(path[:-1], path[1:], count, count)
    stays, shares = moves.diagonal() / moves.sum(axis=1).clip(1), moves.sum(axis=1) / len(path)
    return float(((stays - shares) / (1 - shares)).min())


def _noise_like(person: Person, rng: np.random.Generator) -> Person:
    """Gaussian noise with this person's spectra, correlations, share of zeros and lost values."""
    values = np.vstack(person)
    known, level = ~np.isnan(values), usual_level(person)
    filled = np.where(known, values, level)
    spectrum = np.fft.rfft(filled - filled.mean(axis=0), axis=0)
    turns = np.exp(2j * np.pi * rng.random((len(spectrum), 1)))
    noise = np.fft.irfft(spectrum * turns, len(values), axis=0)
    at_floor = (filled == filled.min(axis=0)).sum(axis=0)
    noise = noise.clip(np.sort(noise, axis=0)[at_floor - 1, range(len(level))])
    noise *= filled.std(axis=0) / noise.std(axis=0).clip(1e-150)
    return np.split(np.where(known, noise, np.nan), np.cumsum(list(map(len, person)))[:-1])
