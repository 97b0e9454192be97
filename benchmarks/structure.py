"""How often `learn_structure` finds exactly the couplings of simulated hidden chains.

Five binary chains, 20,000 frames, means 3 standard deviations apart. Each seed draws four edges,
each of which changes a move's odds fourfold; then the same chains run with none.
"""

import time
from itertools import permutations

import numpy as np

import facepgm as fp
from facepgm.data.simulation.chains import coupled_chains

CHAINS, EDGES, SEEDS = 5, 4, 20


def is_recovered(count: int, seed: int) -> bool:
    pairs = list(permutations(range(CHAINS), 2))
    edges = [pairs[i] for i in np.random.default_rng(seed).choice(len(pairs), count, replace=False)]
    drawn = coupled_chains(edges, CHAINS, states=2, dimension=1).sample(1000, 20, seed=seed)
    clips = [{name: each for name, each in clip.items() if name[0] == "V"} for clip in drawn]
    fit = fp.learn_structure(coupled_chains((), CHAINS, states=2, dimension=1).network, clips)
    return set(fit.strengths) == {(f"S{source}", f"S{target}") for source, target in edges}


if __name__ == "__main__":
    for count in (EDGES, 0):
        started = time.process_time()
        right = sum(is_recovered(count, seed) for seed in range(SEEDS))
        seconds = (time.process_time() - started) / SEEDS
        print(f"{count} edges: exactly right in {right} of {SEEDS} seeds, {seconds:.1f} s each")
