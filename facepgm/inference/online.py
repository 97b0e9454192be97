"""Filtering a frame at a time, in constant memory."""

import math
from collections import deque
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Floats
from facepgm.errors import DataError, suggestion
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete
from facepgm.inference.batch import (
    BadValueError,
    ClipValues,
    Columns,
    Declared,
    as_one,
    encoded,
    pack,
)
from facepgm.inference.block import filtering
from facepgm.inference.layer import Layer
from facepgm.inference.layout import Chain, Chains
from facepgm.inference.parameters import Parameters
from facepgm.inference.plan import Observed, Plan
from facepgm.inference.recursion import NO_SUMS
from facepgm.inference.smoothing import NO_COUNTS
from facepgm.inference.statics import Statics
from facepgm.inference.tracks import Tracks


@lru_cache(maxsize=64)
def _track(frames: int, begins: bool) -> Tracks:
    return Tracks(np.array([0, frames]), single=True, begins=begins)


class _Frame(NamedTuple):
    """One chain after one frame."""

    layer: Layer
    tiles: Floats
    beliefs: Floats  # (lanes, 2, states, WIDTH), in the first track
    log_likelihoods: Floats  # (lanes, 1), of all frames so far


class OnlineFilter:
    """Made by `Model.online`. Like `Model.filter`, it ignores how a sequence must end.

    `log_likelihood` is that of the `frames` taken so far.
    """

    def __init__(self, parameters: Parameters, lag: int, given: ClipValues) -> None:
        network = parameters.cells.network
        self._parameters, self._lag = parameters, lag
        declared: list[Declared] = [*network.variables, *network.inputs]
        self._framewise = {each.name: each for each in declared if not each.static}
        if not isinstance(given, Mapping):
            raise DataError(f"given is a dict of values by variable, not {type(given).__name__}")
        for name in given.keys() & self._framewise.keys():
            raise DataError(f"{name!r} has a value in every frame: pass it to step, not as given")
        above = [each for each in network.variables if each.static]
        known = pack(Network("", above, [e for e in network.inputs if e.static]), [given], [1])
        statics, self._inputs = known.columns | known.inputs, known.inputs
        continuous = [each for each in network.variables if isinstance(each, Continuous)]
        absent = {each.name for each in continuous if each.static} - statics.keys()
        names = frozenset(each.name for each in network.variables) - absent
        chains = Chains(Plan(parameters.cells, Observed(names, frozenset())))
        self._chains = [
            chains.given(
                place, {name: statics[name][0] for name in plan.statics if name in statics}
            )
            for place, plan in enumerate(chains.plan.chains)
        ]
        self._statics = Layer(chains.statics, statics, 1) if chains.statics.plan.factors else None
        self._pasts = {
            each.name: np.full((1, each.order * each.dimension), np.nan)
            for each in continuous
            if each.order
        }
        self._waiting: deque[list[_Frame]] = deque()
        self._latest: list[_Frame] = []
        self._lanes = [np.ones((1, 1)) for _ in self._chains]
        self._static_marginals: dict[str, Floats] = {}
        self.frames, self.log_likelihood = 0, 0.0

    def step(self, frame: ClipValues) -> dict[str, Floats] | None:
        """Take a frame's values by variable. A frame that is refused changes nothing.

        Returns each discrete variable's (states,) for the frame `lag` frames back, given every
        frame so far; or None until there is such a frame.
        """
        columns = self._columns(frame)
        latest = [self._advanced(chain, columns) for chain in self._chains]
        self._conclude(latest)
        for name, past in self._pasts.items():
            row = columns[name]
            self._pasts[name] = np.hstack([row[:, past.size :], past])[:, : past.size]
        self._latest, self.frames = latest, self.frames + 1
        self._waiting.append(latest)
        return self._oldest() if len(self._waiting) > self._lag else None

    def finish(self) -> list[dict[str, Floats]]:
        """The answers for the last frames, which `step` still owes because of the lag."""
        return [self._oldest() for _ in range(len(self._waiting))]

    def _columns(self, frame: ClipValues) -> Columns:
        if type(frame) is not dict and not isinstance(frame, Mapping):
            raise DataError(f"a frame is a dict of values by variable, not {type(frame).__name__}")
        for name in frame.keys() - self._framewise.keys():
            raise DataError(f"no per-frame variable {name!r}: {suggestion(name, self._framewise)}")
        columns = dict(self._inputs)
        for name, variable in self._framewise.items():
            if name in frame or not isinstance(variable, Discrete):
                try:
                    columns[name] = encoded(variable, [as_one(variable, frame.get(name))])
                except BadValueError as error:
                    raise DataError(f"{name!r} at frame {self.frames} {error.problem}") from None
        for name, past in self._pasts.items():
            columns[name] = np.hstack([past, columns[name]])
        return columns

    def _advanced(self, chain: Chain, columns: Columns) -> _Frame:
        begins = not self.frames
        layer = Layer(chain.layout, columns, 1, begins)
        before = 1.0 if begins else self._latest[chain.place].beliefs[:, 0]
        run = filtering(chain, layer, _track(1, begins), self._parameters, before)
        logs = run.frame_log_likelihoods
        if not begins:
            logs += self._latest[chain.place].log_likelihoods
        return _Frame(layer, run.tiles, run.beliefs, logs)

    def _conclude(self, latest: list[_Frame]) -> None:
        """Solve the static variables, and with them how likely each lane is."""
        statics = None
        if self._statics is None:
            total = sum(each.log_likelihoods.item() for each in latest)
        else:
            pairs = zip(self._chains, latest, strict=True)
            scores = [(chain, 0, each.log_likelihoods[:, 0]) for chain, each in pairs]
            statics = Statics(self._statics, self._parameters, scores)
            total = statics.log_likelihoods.item()
        if total == -math.inf:
            raise DataError(f"the model gives frame {self.frames} probability 0")
        self.log_likelihood = total
        if statics:
            self._static_marginals = {name: each[0] for name, each in statics.marginals().items()}
            self._lanes = [statics.lane_posteriors(chain, 0)[:, None] for chain in self._chains]

    def _oldest(self) -> dict[str, Floats]:
        answer = {name: each.copy() for name, each in self._static_marginals.items()}
        for chain, lanes in zip(self._chains, self._lanes, strict=True):
            posterior = np.maximum(self._latest[chain.place].beliefs[:, :1, :, 0], 0)
            if chain.lane_count > 1:
                posterior *= lanes[..., None]
            if len(self._waiting) > 1:
                posterior = self._passed_back(chain, posterior)
            layer, tiles, _, _ = self._waiting[0][chain.place]
            kept = tiles[0, chain.layout.kept]
            kept[:, 0], kept[:, 1:] = posterior.ravel(), 0
            layer.distribute(tiles)
            for name, marginal in layer.marginals(tiles).items():
                answer[name] = marginal[0]
        self._waiting.popleft()
        return answer

    def _passed_back(self, chain: Chain, posterior: Floats) -> Floats:
        """The oldest frame's posterior, from the latest one's."""
        *earlier, latest = (each[chain.place].beliefs for each in self._waiting)
        window = np.concatenate([*(each[:, :1] for each in earlier), latest], axis=1)
        posteriors, track = np.empty_like(window), _track(len(self._waiting), True)
        self._parameters.weights(chain).backward(
            track, 0, window, NO_SUMS, posterior, posteriors, NO_COUNTS
        )
        return posteriors[:, 0, :, 0]
