"""Runs of EM, and the rule that ends them."""

import math
import sys
import time
from dataclasses import dataclass
from typing import Literal, NamedTuple

from facepgm.inference.engine import Engine
from facepgm.inference.layer import Statistics
from facepgm.inference.parameters import Parameters
from facepgm.learning.step import maximised

StopReason = Literal["converged", "iteration limit"]

# What may be left to gain, in nats a frame: next to nothing while steps are few and cheap.
_FINE, _COARSE, _CHEAP_STEPS, _CHEAP_FRAMES = 1e-11, 1e-6, 200, 100_000
_QUIET_SECONDS = 3


class Progress:
    """One line on stderr, once training has taken a while."""

    def __init__(self, shown: bool | None) -> None:
        """shown: None shows it in a terminal or a notebook."""
        if shown is None:
            shown = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._due = time.monotonic() + _QUIET_SECONDS if shown else math.inf
        self._steps, self._width, self.stage = 0, 0, "training"

    def tick(self, objective: float) -> None:
        self._steps += 1
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + 0.25
            line = f"facepgm: {self.stage}, step {self._steps:,}, log-likelihood {objective:,.2f}"
            self._width = max(self._width, len(line))
            print("\r" + line.ljust(self._width), end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._width:
            print("\r" + " " * self._width + "\r", end="", file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Stop:
    """After `iterations`, or sooner.

    tolerance: once an update gains less than this a frame; 0 is never, and None is at an optimum
    rough:     with no tolerance, once gains shrink and are below this a frame
    rival:     once it plainly cannot reach this objective
    left:      once no more than this many nats are left to gain
    """

    iterations: int
    tolerance: float | None = None
    rough: float = 0.0
    rival: float = -math.inf
    left: float = 0.0

    def is_due(self, history: list[float], frames: int) -> bool:
        if len(history) < 2 or self.tolerance == 0:
            return False
        gain = history[-1] - history[-2]
        if self.tolerance is not None:
            return gain < self.tolerance * frames
        if gain <= 1e-14 * abs(history[-1]):
            return True
        if len(history) < 4:
            return False
        before, earlier = history[-2] - history[-3], history[-3] - history[-4]
        if not gain < before < earlier:
            return False
        if gain < self.rough * frames or history[-1] + 25 * gain < self.rival:
            return True
        # Gains that shrink by a steady ratio add up to this.
        left = gain / (1 - max(gain / before, before / earlier))
        cheap = len(history) < _CHEAP_STEPS and len(history) * frames < _CHEAP_FRAMES
        return left < (self.left or frames * (_FINE if cheap else _COARSE))


class Run(NamedTuple):
    """`history` holds the objective before each update, and `statistics` are the last E-step's."""

    parameters: Parameters
    history: list[float]
    reason: StopReason
    statistics: Statistics | None


def climb(engine: Engine, parameters: Parameters, stop: Stop, progress: Progress) -> Run:
    history: list[float] = []
    statistics, frames = None, int(engine.batch.bounds[-1])
    for _ in range(stop.iterations):
        scores, statistics = engine.statistics(parameters)
        history.append(float(scores.sum()) + parameters.log_prior())
        progress.tick(history[-1])
        parameters = maximised(parameters, statistics)
        if stop.is_due(history, frames):
            return Run(parameters, history, "converged", statistics)
    return Run(parameters, history, "iteration limit", statistics)
