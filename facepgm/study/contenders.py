"""The models of the structure study, and how each is trained and scored on one sample."""

import math
import pickle
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, permutations
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.errors import ModelError
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, Variable, previous
from facepgm.inference.batch import pack
from facepgm.inference.model import Model
from facepgm.learning.em import train
from facepgm.learning.flattening import flatten
from facepgm.learning.structure import Link, learn_structure, toggled
from facepgm.study.jobs import Bench

BASELINE, INDEPENDENT, LEARNED, COUPLED, FLAT, SMALL = ARMS = (
    "no-chain", "independent-dbn", "learned-dbn", "coupled-dbn", "flat-hmm", "small-hmm",
)  # fmt: skip
DESCRIPTIONS = {
    BASELINE: "The baseline: each stream is a mixture, and no frame follows another.",
    INDEPENDENT: "A chain for each stream, which follows only its own past.",
    LEARNED: "Those chains, with the lagged edges that the training frames support.",
    COUPLED: "Every chain follows the past of all.",
    FLAT: "One chain on the joint states, each with its own moves and Gaussians.",
    SMALL: f"The smallest HMM with at least as many parameters as {LEARNED}.",
}
COSTS = ("parameters", "train_seconds", "prior")
SHUFFLED, STRENGTHS = "shuffled", "strengths"

EFFORT: dict[str, Any] = {"iterations": 40, "tolerance": 1e-3}
STARTS = 2
# A prior is so many imagined frames in each Gaussian, and a tenth as many moves in each row. No one
# strength is fair: on little data, it can decide which model wins. So each arm chooses its own.
USUAL_PRIOR, PRIOR_STEP, MOST_STEPS = 16.0, 4.0, 4
FLOOR = 0.05

# Each continuous variable's columns of the bench.
Feeds = Mapping[str, Sequence[int]]


def stream_network(widths: Mapping[str, int], states: int, lagged: bool = True) -> Network:
    """A hidden state, which is a chain if `lagged`, over each stream."""
    net = Network("Streams")
    for name, width in widths.items():
        state = net.discrete(state_of(name), states, [previous(state_of(name))] * lagged)
        net.gaussian(name, width, state)
    return net


def state_of(stream: str) -> str:
    return f"{stream} state"


def _hmm(widths: Mapping[str, int], states: int) -> Network:
    net = Network("HMM")
    state = net.discrete(state_of("joint"), states, previous(state_of("joint")))
    for name, width in widths.items():
        net.gaussian(name, width, state)
    return net


def with_prior(network: Network, strength: float, frames: int) -> Network:
    """The same prior for each row and Gaussian, however many there are, wherever none is declared.

    frames: those from which the scale of the data is taken.
    """

    def smoothed(variable: Variable) -> Variable:
        if isinstance(variable, Discrete):
            prior = variable.pseudo_count or strength / 10 / variable.size
            return replace(variable, pseudo_count=prior)
        family: Any = variable.family
        sizes = network.shape(variable.name)[:-1]
        spreads = math.prod(n for axis, n in enumerate(sizes) if axis not in family.tied_axes)
        imagined = strength * spreads
        options = {"variance_floor": FLOOR, "shrinkage": imagined / (imagined + frames)}
        unset = {name: each for name, each in options.items() if not vars(family).get(name, True)}
        return replace(variable, family=replace(family, **unset))

    return network.with_variables(*map(smoothed, network.variables))


class Parts(NamedTuple):
    """`reference` gives the scale of the data, and `validation` chooses the prior."""

    train: Ints
    reference: Ints
    validation: Ints
    test: Ints


class Trained(NamedTuple):
    model: Model
    prior: float
    seconds: float


@dataclass(frozen=True, eq=False)
class CurveJob:
    """Models that build on one another, trained on one sample and scored on one fold.

    `parts` index the bench. `own` is a user's pickled network; without one, the arms are the
    study's.
    """

    key: str
    arms: tuple[str, ...]
    fold: int
    frames: int
    parts: Parts
    feeds: Feeds
    states: int
    own: bytes | None
    seed: int

    def prepare(self) -> None:
        _load_kernels()

    def perform(self, bench: Bench) -> dict[str, Any]:
        """For each arm, its COSTS and then each test clip's log-likelihood."""
        widths = {name: len(columns) for name, columns in self.feeds.items()}
        network = pickle.loads(self.own) if self.own else stream_network(widths, self.states)
        # All arms have these continuous variables, so each part is packed once.
        clips, reference, validation, test = (self._fed(network, bench, p) for p in self.parts)
        trainer = _Trainer(clips, reference, validation, self.seed)
        measures: dict[str, Floats] = {}
        if self.own is None:
            fits, measures[STRENGTHS] = _standard(trainer, widths, self.states)
            shuffled = self._fed(network, bench, self.parts.test, np.random.default_rng(self.seed))
            measures[SHUFFLED] = fits[ARMS.index(LEARNED)].model.log_likelihood(shuffled)
        else:
            fits = [own := trainer.best(network), trainer.best(flatten(network), _flat(own))]
        for arm, (model, prior, seconds) in zip(self.arms, fits, strict=True):
            scores = model.log_likelihood(test)
            if not np.isfinite(scores).all():
                name = bench.clips[self.parts.test[scores.argmin()]].name
                raise ModelError(f"{arm} gives {name} probability 0")
            measures[arm] = np.r_[model.free_parameters, seconds, prior, scores]
        return {"measures": measures}

    def _fed(
        self, network: Network, bench: Bench, part: Ints, rng: np.random.Generator | None = None
    ) -> Any:
        """These pieces as a batch; with `rng`, each has its frames shuffled."""
        clips = []
        for clip in (bench.clips[index] for index in part):
            values = np.array(clip.values)
            if rng:
                values[~clip.lost] = rng.permutation(values[~clip.lost])
            clips.append({name: values[:, columns] for name, columns in self.feeds.items()})
        return pack(network, clips)


@cache
def _load_kernels() -> None:
    clips = [{"V": np.random.default_rng(0).normal(size=(20, 1))}]
    learn_structure(stream_network({"V": 1}, 2), clips, restarts=STARTS, iterations=1)


class _Trainer:
    """Gives every arm the same starts, stopping rule and choice of priors."""

    def __init__(self, clips: Any, reference: Any, validation: Any, seed: int) -> None:
        self.settings: dict[str, Any] = {**EFFORT, "moments_from": reference, "seed": seed}
        self._frames = int(reference.bounds[-1])
        self.clips, self._validation = clips, validation

    def best(
        self, network: Network, contained: Trained | None = None, afresh: bool = True
    ) -> Trained:
        """A smaller model's fit is one more start, whose time counts, so none loses by bad luck."""
        started, prior = time.process_time(), contained.prior if contained else USUAL_PRIOR
        smoothed, models = with_prior(network, prior, self._frames), []
        if afresh:
            models.append(train(smoothed, self.clips, restarts=STARTS, **self.settings).model)
        if contained:
            models.append(self._going_on(contained.model, network, prior))
            started -= contained.seconds
        score, model = max(((self._score(each), each) for each in models), key=itemgetter(0))
        first = prior
        for step in (PRIOR_STEP, 1 / PRIOR_STEP):
            for _ in range(MOST_STEPS if prior == first else 0):
                trial = self._going_on(model, network, prior * step)
                if (found := self._score(trial)) <= score:
                    break
                score, model, prior = found, trial, prior * step
        return Trained(model, prior, time.process_time() - started)

    def _going_on(self, model: Model, network: Network, prior: float) -> Model:
        start = Model(with_prior(network, prior, self._frames), model.parameters)
        return train(start, self.clips, **self.settings).model

    def _score(self, model: Model) -> float:
        return float(model.log_likelihood(self._validation).sum())


def _flat(fit: Trained) -> Trained:
    return fit._replace(model=flatten(fit.model))


def _standard(
    trainer: _Trainer, widths: Mapping[str, int], states: int
) -> tuple[list[Trained], Floats]:
    """The fits of ARMS, and the learned edges' strengths (from, to), NaN where there is none."""
    chains, network = list(map(state_of, widths)), stream_network(widths, states)
    baseline = trainer.best(stream_network(widths, states, lagged=False))
    independent = trainer.best(network)

    def with_edges(links: Collection[Link], searching: float = 0.0) -> Trained:
        model = independent.model
        for link in links:
            model = toggled(model, *link)
        wider = (replace(network[name], parents=model.network[name].parents) for name in chains)
        start = Trained(model, independent.prior, independent.seconds + searching)
        return trainer.best(network.with_variables(*wider), start, afresh=False) if links else start

    # Only the edges are taken from the search, whose own training would be further effort.
    started = time.process_time()
    found = learn_structure(independent.model, trainer.clips, **trainer.settings)
    learned = with_edges(found.strengths, time.process_time() - started)
    coupled = with_edges(list(permutations(chains, 2)))
    flat = trainer.best(flatten(network), _flat(independent))

    # An HMM of k states has k² − 1 free probabilities, and a mean and a variance for each column.
    width, wanted = sum(widths.values()), found.model.free_parameters
    size = next(k for k in count(2) if k**2 - 1 + 2 * k * width >= wanted)
    small = trainer.best(_hmm(widths, size))
    strengths = [[found.strengths.get((a, b), np.nan) for b in chains] for a in chains]
    return [baseline, independent, learned, coupled, flat, small], np.array(strengths)


def feeds_of(network: Network, streams: Feeds) -> Feeds:
    """A user's continuous variables take the streams of their names, or all columns in turn."""
    nodes = [each for each in network.variables if isinstance(each, Continuous)]
    for name in [each.name for each in network.inputs] + [e.name for e in nodes if e.static]:
        raise ModelError(f"the streams hold no values for {name!r}")
    wanted = {each.name: each.dimension for each in nodes}
    widths = {name: len(columns) for name, columns in streams.items()}
    if wanted == widths:
        return streams
    columns = [column for own in streams.values() for column in own]
    if sum(wanted.values()) != len(columns):
        raise ModelError(f"its continuous variables hold {wanted}, but the streams hold {widths}")
    ends = np.cumsum(list(wanted.values()))
    return {name: columns[end - wanted[name] : end] for name, end in zip(wanted, ends, strict=True)}
