"""Many shapes of model, seeded: EM, scoring, smoothing and best paths through the public calls.

python benchmarks/sweep.py [--seed N] [--alone] [CELL...]

HMMs run beside hmmlearn and hand-written JAX, and DBNs beside their own flat HMM.
"""

import argparse
import warnings
from functools import partial

import numpy as np
from cells import DBNS, HMMS, Cell, cell
from peers import Facepgm
from timing import best_time, row

import facepgm as fp
from facepgm.compute.threads import one_blas_thread

STEPS, SECONDS = 10, 0.15


def times(library, expected):
    """Seconds for an EM step, a scoring, a smoothing and a best path."""
    if not np.isclose(found := library.score(), expected, rtol=1e-9, atol=0):
        raise SystemExit(f"{type(library).__name__} scores {found}, and facepgm {expected}")
    calls = library.score, library.smooth, library.decode
    score, smooth, decode = (best_time(call, SECONDS) for call in calls)
    # A peer that takes so long has no set-up worth spreading over ten steps.
    steps = STEPS if smooth < 0.05 or isinstance(library, Facepgm) else 1
    step = best_time(partial(library.train, steps), SECONDS) / steps
    return np.array([step, score, smooth, decode])


def bare_cost(work):
    """Seconds for a step's matrix products and exponentials alone, on all frames at once.

    They are two products for the emissions and three for the moves, in NumPy on one core or all.
    """
    x, moves = np.concatenate(work.sequences).astype(float), work.transitions
    terms = x.shape[1] * (1 + x.shape[1]) if work.family == "full" else 2 * x.shape[1]
    powers, weights = np.ones((len(x), terms)), np.full((terms, len(moves)), -0.01)
    odds, beliefs = np.empty((2, len(x), len(moves)))

    def products():
        np.exp(np.matmul(powers, weights, out=odds), out=odds)
        np.matmul(odds, moves, out=beliefs)
        np.matmul(beliefs, moves.T, out=odds)
        return beliefs.T @ odds, powers.T @ odds

    with one_blas_thread():
        alone = best_time(products, SECONDS)
    return min(alone, best_time(products, SECONDS))


def peers_of(work):
    from cell_peers import JAX, CellHmmlearn

    peers = {"hmmlearn": CellHmmlearn} if work.family in CellHmmlearn.families else {}
    return peers | {"JAX by hand": JAX[work.family]}


def run(name, seed, alone):
    work = cell(name, seed)
    ours = Facepgm(work)
    own = times(ours, score := ours.score())
    row("facepgm", 1e3 * own, ".2f")
    if name in DBNS:
        flat = times(Facepgm(Cell("flat", fp.flatten(work.begin), work.clips)), score)
        row("DBN / flat HMM", own / flat, ".2f")
    elif not alone:
        peers = {label: times(peer(work), score) for label, peer in peers_of(work).items()}
        for label, found in peers.items():
            row(label, 1e3 * found, ".2f")
        row("faster peer / facepgm", np.min(list(peers.values()), axis=0) / own, ".1f")
        row("facepgm / products and exps", [own[0] / bare_cost(work)], ".1f")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="*", help=", ".join([*HMMS, *DBNS]))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alone", action="store_true", help="without the other libraries")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.cells or [*HMMS, *DBNS]:
        print(
            f"{name + ' (ms)':<30}{'EM step':>12}{'scoring':>12}{'smoothing':>12}{'best path':>12}"
        )
        run(name, options.seed, options.alone)


if __name__ == "__main__":
    main()
