"""Finding the regimes of simulated switching linear systems, without being told them."""

from dataclasses import dataclass

import numpy as np

from facepgm.architectures.hankel import hankel_hmm
from facepgm.arrays import Floats, Ints
from facepgm.classifiers.hankel import HankelWindows
from facepgm.distributions.table import Table
from facepgm.graph.network import Network
from facepgm.graph.variables import Reference, previous
from facepgm.hankel.matrices import check_count
from facepgm.learning.em import train

# Radians a frame. The regimes differ in nothing else, so no single frame tells them apart.
TURNS = (0.2, 0.6, 1.1)
_DECAY = 0.98
_MEAN_STAY = 80
_OUTPUTS = np.array([[1.0, 0.0], [0.0, 1.0], [0.7, -0.7]])

_WINDOWS = HankelWindows(window=16, order=8, centring="none")
# The autoregression spans as many frames as a column of a Hankel matrix.
_LAGS = _WINDOWS.order - 1
_ITERATIONS = 40


@dataclass(frozen=True, eq=False)
class Recordings:
    """`outputs` are (recordings, frames, 3), and `regimes` (recordings, frames) index TURNS."""

    outputs: Floats
    regimes: Ints


def simulate(count: int, frames: int, noise: float, rng: np.random.Generator) -> Recordings:
    """x ← A·x + w and y = C·x + v, where A is a damped rotation that switches now and then.

    Each output has a variance near 1, before noise of standard deviation `noise` is added.
    """
    check_count("the number of recordings", count)
    check_count("frames", frames, least=_WINDOWS.window)
    jumps = rng.integers(1, len(TURNS), (count, frames))
    jumps *= rng.random((count, frames)) < 1 / _MEAN_STAY
    regimes = (rng.integers(len(TURNS), size=(count, 1)) + jumps.cumsum(axis=1)) % len(TURNS)
    factors = _DECAY * np.exp(1j * np.array(TURNS))[regimes]
    # As a complex number, the state is rotated by a product.
    state = rng.normal(size=(count, frames, 2)) @ [1, 1j]
    for t in range(1, frames):
        state[:, t] = factors[:, t] * state[:, t - 1] + np.sqrt(1 - _DECAY**2) * state[:, t]
    outputs = np.dstack([state.real, state.imag]) @ _OUTPUTS.T
    return Recordings(outputs + rng.normal(0, noise, outputs.shape), regimes)


def decoded_regimes(
    training: Recordings, test: Recordings, states: int = len(TURNS), seed: int = 0
) -> dict[str, Ints]:
    """Each model's (recordings, frames) regimes for `test`.

    Models are fitted to the training outputs alone. The true training regimes then name the states:
    each is the regime in which it was decoded most often.
    """
    outputs, known = np.concatenate([training.outputs, test.outputs]), len(training.outputs)
    paths = {
        "Hankel HMM": _hankel_paths(outputs, known, states, seed),
        "Switching autoregression": _gaussian_paths(outputs, known, states, seed, _LAGS),
        "Gaussian HMM": _gaussian_paths(outputs, known, states, seed, 0),
        "Commonest regime": np.zeros(outputs.shape[:2], np.intp),
    }
    regimes = {}
    for name, path in paths.items():
        counts = np.zeros((states, len(TURNS)))
        np.add.at(counts, (path[:known], training.regimes), 1)
        regimes[name] = counts.argmax(axis=1)[path[known:]]
    return regimes


def _hankel_paths(outputs: Floats, known: int, states: int, seed: int) -> Ints:
    net = hankel_hmm(_WINDOWS.end_to_end(outputs[:known])[0], states, tied=True, seed=seed)
    clips = [{"H": windows.observations()} for windows in _WINDOWS.transform(outputs)]
    model = train(net, clips[:known], iterations=_ITERATIONS).model
    paths = np.array([path["S"] for path in model.decode(clips)])
    # A window speaks for its middle frame, and the first and last ones for the ends.
    margins = _WINDOWS.window // 2, (_WINDOWS.window - 1) // 2
    return np.pad(paths, ((0, 0), margins), mode="edge")


def _gaussian_paths(outputs: Floats, known: int, states: int, seed: int, lags: int) -> Ints:
    net = Network()
    # From uniform transitions, EM often ends with two regimes in one state.
    lasting = Table(0.97 * np.eye(states) + 0.03 / states, start=np.full(states, 1 / states))
    state = net.discrete("S", states, given=[previous("S")], initial=lasting)
    parents: list[Reference] = [state, previous("X")] if lags else [state]
    net.gaussian("X", outputs.shape[2], given=parents, covariance="full", order=max(lags, 1))
    clips = [{"X": frames} for frames in outputs]
    model = train(
        net, clips[:known], init="random", seed=seed, restarts=3, iterations=_ITERATIONS
    ).model
    return np.array([path["S"] for path in model.decode(clips)])
