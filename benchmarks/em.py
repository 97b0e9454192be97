"""EM, scoring and best paths beside hmmlearn, pomegranate and dynamax, in one run.

python benchmarks/em.py [WORKLOAD...]
"""

import sys
import warnings
from functools import partial

import numpy as np
from jax_peers import Dynamax, HandWrittenJax
from peers import Facepgm, Hmmlearn, Pomegranate
from timing import best_time, row
from workloads import SHAPES, workload

STEPS = 10
PEERS = {"hmmlearn": Hmmlearn, "pomegranate": Pomegranate, "dynamax": Dynamax}


def times(library, expected):
    """Seconds for an EM step, a scoring and a best path."""
    found = library.score()
    if not np.isclose(found, expected, rtol=library.precision, atol=0):
        raise SystemExit(f"{type(library).__name__} scores {found}, and facepgm {expected}")
    # A peer that takes seconds a step has no set-up worth spreading over ten.
    steps = STEPS if best_time(library.score, 0) < 0.3 else 1
    step = best_time(partial(library.train, steps)) / steps
    return np.array([step, best_time(library.score), best_time(library.decode)])


def bare_cost(work):
    """Seconds for only the matrix products and exponentials of a step, with NumPy on every core."""
    values = np.concatenate(work.sequences)
    powers = np.hstack([values, values**2])
    terms = -np.abs(np.random.default_rng(0).normal(0, 0.1, (powers.shape[1], work.weights.size)))
    logs = np.empty((len(values), work.weights.size))
    return best_time(lambda: powers.T @ np.exp(np.matmul(powers, terms, out=logs), out=logs))


def main(names):
    warnings.simplefilter("ignore")
    for name in names:
        work = workload(name)
        ours = Facepgm(work)
        print(f"{name + ' (ms)':<30}{'EM step':>12}{'scoring':>12}{'best path':>12}")
        own = times(ours, ours.score())
        row("facepgm", 1e3 * own, ".2f")
        row("products and exps alone", [1e3 * bare_cost(work)], ".2f")
        peers = {}
        for label, peer in PEERS.items():
            peers[label] = times(peer(work), ours.score())
            row(label, 1e3 * peers[label], ".2f")
        row("fastest peer / facepgm", np.min(list(peers.values()), axis=0) / own, ".1f")
        row("JAX by hand / facepgm", times(HandWrittenJax(work), ours.score()) / own, ".1f")


if __name__ == "__main__":
    main(sys.argv[1:] or SHAPES)
