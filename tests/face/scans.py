"""Scanned faces (ICT-FaceKit), where the shared data is at hand."""

import numpy as np

from tests.data.samples import real


def scanned_faces(count, seed=0):
    """(count, 68, 3) people at rest, in the axes of `face.pose` and about in eye distances."""
    with np.load(real("ict68.npz")) as shapes:
        mean = shapes["generic_neutral_mesh"]
        modes = np.array([shapes[f"identity{i:03}"] - mean for i in range(40)])
    faces = mean + np.tensordot(np.random.default_rng(seed).normal(size=(count, 40)), modes, 1)
    return (faces - mean[36:48].mean(axis=0)) * [1, -1, -1] / 6.5
