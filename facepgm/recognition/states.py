"""Learning facial states without labels, and labelling frames with them."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeAlias

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.clip import Clip
from facepgm.data.resampling import stretches
from facepgm.errors import ModelError, NoAnswerError
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, previous
from facepgm.inference.model import Model
from facepgm.learning.em import train
from facepgm.recognition.catalogue import running
from facepgm.recognition.recogniser import Recogniser

Person: TypeAlias = Sequence[Floats]
"""One subject's unbroken runs of frames, each (frames, columns)."""
Design: TypeAlias = Callable[[int, int], Network]

# In standard deviations. Beyond it values level off, so that no state is one person's extreme.
_REACH = 3.0
# A run of exact zeros has no spread, and would otherwise be the likeliest state of all.
_FLOOR = 0.3
_LOWEST, _LOW, _MIDDLE = np.array([0.02]), np.linspace(0.1, 0.3, 5), np.linspace(0.3, 0.7, 5)
_TOLERANCE = 1e-4


def ergodic_hmm(states: int, dimension: int) -> Network:
    net = Network("states")
    net.discrete("S", states, given=[previous("S")], pseudo_count=0.1)
    net.gaussian("V", dimension, given=["S"], variance_floor=_FLOOR)
    return net


@dataclass(frozen=True, eq=False, repr=False)
class StateModel:
    """A trained network, and the way from a person's values to its data.

    scale: (columns,) the spread about resting levels; None if the values are given as they are.
    profiles: (states, columns) each state's median, less the resting level.
    """

    model: Model
    scale: Floats | None
    profiles: Floats

    @classmethod
    def fit(
        cls, network: Network, people: Sequence[Person], scale: Floats | None, seed: int
    ) -> "StateModel":
        # An intensity is at rest when it is low, however seldom that is.
        signed = np.any([(run < 0).any(axis=0) for person in people for run in person], axis=0)
        rests = [np.where(signed, usual_level(p), _quantile(np.vstack(p), _LOW)) for p in people]
        return cls._trained(network, people, rests, scale, seed).refit(people)

    def refit(self, people: Sequence[Person]) -> "StateModel":
        """Train on from here, with the resting levels that these states imply."""
        return self._trained(self.model, people, self.rests(people), self.scale, 0)

    @classmethod
    def _trained(
        cls,
        start: Network | Model,
        people: Sequence[Person],
        rests: Sequence[Floats],
        scale: Floats | None,
        seed: int,
    ) -> "StateModel":
        data = _data(start.network if isinstance(start, Model) else start, people, rests, scale)
        with _quietly():
            model = train(start, data, seed=seed, tolerance=_TOLERANCE, progress=False).model
            chances = np.vstack(_smoothed(model, data))
            moved = np.vstack([np.vstack(p) - rest for p, rest in zip(people, rests, strict=True)])
            states = chances.argmax(axis=1)
            profiles = [_median(moved[states == state]) for state in range(chances.shape[1])]
        return cls(model, scale, np.array(profiles))

    def rests(self, people: Sequence[Person]) -> list[Floats]:
        """Each person's (columns,) level once their states are taken out.

        A plain median would move with how often a person smiles, and so hide that difference.
        """
        if self.scale is None:
            return [np.zeros(self.profiles.shape[1])] * len(people)
        usual = [usual_level(person) - np.median(self.profiles, axis=0) for person in people]
        # The usual level of someone who is seldom at rest is an expression.
        lowest = [_quantile(np.vstack(p), _LOWEST) - self.profiles.min(axis=0) for p in people]
        guesses = zip(self._moved(people, usual), self._moved(people, lowest), strict=True)
        rests = [min(pair, key=lambda guess: guess[1])[0] for pair in guesses]
        return [rest for rest, _ in self._moved(people, rests)]

    def _moved(
        self, people: Sequence[Person], rests: Sequence[Floats]
    ) -> Iterator[tuple[Floats, float]]:
        """For each person a better resting level, and the misfit that it leaves."""
        for person, chances in zip(people, self.chances(people, rests), strict=True):
            unexplained = np.vstack(person) - self.profiles[chances.argmax(axis=1)]
            rest = _median(unexplained)
            yield rest, float(np.nansum(abs(unexplained - rest) / self.scale))

    def chances(self, people: Sequence[Person], rests: Sequence[Floats]) -> list[Floats]:
        """For each person, the (frames, states) posterior of all their runs in turn."""
        found = iter(_smoothed(self.model, _data(self.model.network, people, rests, self.scale)))
        return [np.vstack([next(found) for _ in person]) for person in people]

    def scores(self, people: Sequence[Person], rests: Sequence[Floats]) -> Floats:
        """(people,) log-likelihoods."""
        runs = self.model.log_likelihood(_data(self.model.network, people, rests, self.scale))
        return np.add.reduceat(runs, np.cumsum([0, *map(len, people[:-1])]))


@dataclass(frozen=True, eq=False, repr=False)
class StateLabeller:
    """The estimator inside a saved recogniser of states. Class 0 marks the lost frames.

    order: the network's states, in the order in which they are numbered from 1.
    columns: the places of the measurements that the model reads.
    units: the recogniser that turns a face into measurements, unless clips are plain tables.
    """

    states: StateModel
    order: Ints
    columns: Ints
    units: Recogniser | None = None

    @property
    def model_(self) -> Model:
        return self.states.model

    @property
    def classes_(self) -> Ints:
        return np.arange(len(self.order) + 1)

    def predict_proba(self, clips: Sequence[Clip]) -> list[Floats]:
        """(frames, 1 + states) for each clip. The clips of one subject share a resting level."""
        refusals: dict[str, str] = {}
        tables = as_units(self.units, clips, refusals) if self.units else clips
        for name, reason in refusals.items():
            warnings.warn(f"{name} has frames with no state: {reason}", stacklevel=2)
        found: dict[Clip, Floats] = {}
        for own in by_subject(tables).values():
            people = [runs_of(own, self.columns)]
            (chances,) = self.states.chances(people, self.states.rests(people))
            lost = np.concatenate([clip.lost for clip in own])[:, None]
            whole = np.hstack([lost, chances[:, self.order] * ~lost])
            found |= zip(own, np.split(whole, np.cumsum(list(map(len, own[:-1])))), strict=False)
        return [found[clip] for clip in tables]


def as_units(units: Recogniser, clips: Sequence[Clip], refusals: dict[str, str]) -> list[Clip]:
    """Faces as plain tables of each unit's probability.

    refusals: gains, by name, why a clip has no answer. All its frames are then lost.
    """
    tables = {}
    for own in by_subject(clips).values():
        # The pieces of a recording share its name, but a recogniser takes no name twice.
        numbered = [replace(c, name=str(n)) for n, c in enumerate(own) if not c.lost.all()]
        failures: list[Exception] = []
        timelines = units.timelines(numbered, failures=failures) if numbered else []
        lines = {(line.clip, line.target): line for line in timelines}
        for failure in failures:
            if not isinstance(failure, NoAnswerError):
                raise failure
            refusals[own[int(failure.clip)].name] = failure.reason
        for place, clip in enumerate(own):
            values = np.full((len(clip), len(units.classes)), np.nan)
            for column, unit in enumerate(units.classes):
                if line := lines.get((str(place), unit)):
                    values[~line.lost, column] = line.probabilities[~line.lost, 1]
            columns = tuple(units.classes)
            tables[clip] = replace(clip, landmarks=None, flow={}, values=values, columns=columns)
    return [tables[clip] for clip in clips]


def subject_of(clip: Clip) -> str:
    """A recording of no known subject stands for a person of its own."""
    return clip.name if clip.subject is None else clip.subject


def by_subject(clips: Iterable[Clip]) -> dict[str, list[Clip]]:
    groups: dict[str, list[Clip]] = {}
    for clip in clips:
        groups.setdefault(subject_of(clip), []).append(clip)
    return groups


def runs_of(clips: Iterable[Clip], columns: Ints | slice = slice(None)) -> Person:
    return [np.asarray(clip.values)[part, columns] for clip in clips for part in stretches(clip)]


def usual_level(person: Person) -> Floats:
    """(columns,) near the median, but with no jump where a unit is active half of the time."""
    return _quantile(np.vstack(person), _MIDDLE)


def network_for(design: Design, states: int, dimension: int) -> Network:
    """`design(states, dimension)`, if its variables can stand for states and for the columns."""
    with running(design, "the network's function failed"):
        network = design(states, dimension)
    if not isinstance(network, Network):
        raise ModelError(f"the function must return a Network, not a {type(network).__name__}")
    network.check()
    if (size := chain_of(network).size) != states:
        raise ModelError(f"the network was asked for {states} states, but has {size}")
    if (read := sum(each.dimension for each in _outputs(network))) != dimension:
        raise ModelError(f"there are {dimension} columns, but the network's outputs take {read}")
    return network


def chain_of(network: Network) -> Discrete:
    """The variable that holds the state."""
    chains = [each for each in network.variables if isinstance(each, Discrete) and each.has_lag]
    chains = [each for each in chains if each.name == "S"] or chains
    if len(chains) != 1:
        raise ModelError('the network needs one discrete chain or, among several, one named "S"')
    return chains[0]


def _outputs(network: Network) -> list[Continuous]:
    return [each for each in network.variables if isinstance(each, Continuous) and not each.static]


def _data(
    network: Network, people: Sequence[Person], rests: Sequence[Floats], scale: Floats | None
) -> list[dict[str, Floats]]:
    """The continuous variables take the columns in turn."""
    names = [each.name for each in _outputs(network)]
    ends = np.cumsum([each.dimension for each in _outputs(network)])[:-1]
    runs = chain.from_iterable(
        person if scale is None else [np.tanh((run - rest) / (_REACH * scale)) for run in person]
        for person, rest in zip(people, rests, strict=True)
    )
    return [dict(zip(names, np.split(run, ends, axis=1), strict=True)) for run in runs]


def _smoothed(model: Model, data: list[dict[str, Floats]]) -> list[Floats]:
    name = chain_of(model.network).name
    return [each[name] for each in model.smooth(data)]


def _median(values: Floats) -> Floats:
    return _quantile(values, np.array([0.5]))


def _quantile(values: Floats, shares: Floats) -> Floats:
    """(columns,) the mean of these quantiles of what is known, or 0. `np.nanquantile` is slow."""
    if not len(values):
        return np.zeros(values.shape[1])
    known = len(values) - np.isnan(values).sum(axis=0)
    places = (shares[:, None] * (known - 1).clip(0)).round().astype(np.intp)
    found = np.take_along_axis(np.sort(values, axis=0), places, axis=0)
    return np.asarray(np.nan_to_num(found.mean(axis=0)))


@contextmanager
def _quietly() -> Iterator[None]:
    """Training would remark on the floor, which is meant to hold."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield
