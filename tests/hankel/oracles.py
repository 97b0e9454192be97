"""The paper's equations as they are written, sharing no code with the package."""

import numpy as np


def walk(rng, frames, dimension=3):
    return rng.normal(size=(frames, dimension)).cumsum(axis=0)


def plain_hankel(frames, order):
    """Equations 2 and 3, without the columns that hold a lost frame."""
    columns = [np.concatenate(frames[j : j + order]) for j in range(len(frames) - order + 1)]
    matrix = np.column_stack([column for column in columns if not np.isnan(column).any()])
    return matrix / np.sqrt(np.linalg.norm(matrix @ matrix.T))


def plain_dissimilarity(p, q):
    """Equation 4."""
    return 2 - np.linalg.norm(p @ p.T + q @ q.T)


def plain_table(first, second):
    return np.array([[plain_dissimilarity(p, q) for q in second] for p in first])


def plain_warp(costs):
    """The cheapest of all paths from corner to corner, by trying each."""
    if costs.size == 1:
        return costs.item()
    rests = (costs[1:], costs[:, 1:], costs[1:, 1:])
    return costs[0, 0] + min(plain_warp(rest) for rest in rests if rest.size)


def waves(rng, count, frames=(12, 30), turns=(0.3, 0.9, 1.7)):
    """Noisy oscillations of any phase, whose class is their frequency."""
    labels = np.arange(count) % len(turns)
    sequences = []
    for label in labels:
        phase = turns[label] * np.arange(rng.integers(*frames)) + rng.uniform(0, 2 * np.pi)
        clean = np.column_stack([np.sin(phase), np.cos(phase)])
        sequences.append(clean + rng.normal(0, 0.03, clean.shape))
    return sequences, np.array(list("abc"))[labels]
