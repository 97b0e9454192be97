"""Small labelled sequences for the classifiers' tests."""

import numpy as np


def ramps(count=40, classes=2, dimension=4, seed=0):
    """Ragged noisy sequences that drift at their class's rate, with labels and subjects."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.minimum(np.arange(count) % (classes + 1), classes - 1))
    sequences = [
        rng.normal(size=(frames, dimension)) + np.linspace(0, 2 * label, frames)[:, None]
        for label, frames in zip(labels, rng.integers(6, 16, count), strict=True)
    ]
    return sequences, labels, [f"s{index % 8}" for index in range(count)]
