"""Google's two face meshes, which place the 68 usual points on the face in a square."""

import os

import cv2
import numpy as np

from facepgm.arrays import Floats
from facepgm.face.alignment import Complexes, as_complex, as_points
from facepgm.face.mesh import MESH_VERTICES
from facepgm.video import weights
from facepgm.video.images import Picture, Square
from facepgm.video.tflite import Graph
from facepgm.video.tracking import Sighting

_PIXELS = 192
_HALF = 0.5 + 0.5j
_LEAP = 0.03
_SURE = 10
"""The attention mesh's log odds reach this on things that are no face, and 15 to 40 on faces."""
_STRIDE = 4
"""Pixels to a cell of the attention mesh's map of features."""


class FaceMesh:
    """Google's 468-point face mesh (Kartynnik et al. 2019)."""

    def __init__(self, models: str | os.PathLike[str] | None = None) -> None:
        self._network = weights.network(weights.MESH, models)

    def __call__(self, picture: Picture, square: Square) -> Floats | None:
        self._network.setInput(_blob(picture, square))
        vertices, log_odds = self._network.forward(["conv2d_21", "conv2d_31"])
        if log_odds.item() < 0:
            return None
        points = as_complex(vertices.reshape(-1, 3)[MESH_VERTICES, :2])
        return as_points(square.place(points / _PIXELS))


class AttentionMesh:
    """The mesh with a closer look at the lips and at each eye and brow (Grishchenko et al. 2020).

    Its custom operators cut those parts out of a map of features. Here they are done in NumPy,
    between a trunk and three heads that OpenCV can run.
    """

    def __init__(self, models: str | os.PathLike[str] | None = None) -> None:
        graph = Graph(weights.model_bytes(weights.ATTENTION, models))
        # The numbers are those of tensors in the one file that passes the checksum.
        self._trunk = graph.network(0, [186, 710, 35])
        self._heads = [
            _Head(graph, *tensors)
            for tensors in ((196, 199, 684), (197, 200, 687), (198, 201, 693))
        ]

    def __call__(self, picture: Picture, square: Square) -> Sighting | None:
        self._trunk.setInput(_blob(picture, square))
        mesh, log_odds, features = self._trunk.forward(
            ["output_mesh", "conv_faceflag", "p_re_lu_3"]
        )
        if log_odds.item() < _SURE:
            return None
        rough = as_complex(mesh.reshape(-1, 3)[:, :2])
        fine = rough.copy()
        for head in self._heads:
            fine[head.vertices] = head(features[0], rough)
        # The mesh counts from the centre of the first pixel, and a square from its corner.
        places = square.place((fine + _HALF) / _PIXELS)
        return Sighting(as_points(places[MESH_VERTICES]), _framing(places), _LEAP)


def _framing(mesh: Complexes) -> Square:
    """The square in which MediaPipe would look next."""
    low, high = as_points(mesh).min(axis=0), as_points(mesh).max(axis=0)
    roll = np.exp(1j * np.angle(mesh[263] - mesh[33]))
    return Square(complex(*(low + high) / 2), complex(1.5 * max(high - low) * roll))


class _Head:
    """Places one part's vertices anew, from the features in a level box around them."""

    def __init__(self, graph: Graph, box: int, crop: int, answer: int) -> None:
        options = graph.options(box)
        self.vertices = np.array(options["subset_idxs"])
        self._ends = [options["left_rotation_idx"], options["right_rotation_idx"]]
        self._margin, self._cells = options["scale_x"], options["output_width"]
        self._grid = np.dstack(np.meshgrid(*[np.arange(self._cells) + 0.5] * 2))
        self._network = graph.network(crop, [answer])

    def __call__(self, features: Floats, mesh: Complexes) -> Complexes:
        """`features` is (channels, height, width); the mesh and the answer are in pixels."""
        left, right = mesh[self._ends]
        roll = np.exp(1j * np.angle(right - left))
        level = as_points(mesh[self.vertices] / roll)
        low, high = level.min(axis=0), level.max(axis=0)

        def place(cells: Floats) -> Complexes:
            shares = self._margin * (cells / self._cells - 0.5)
            return np.asarray(roll * as_complex((low + high) / 2 + shares * (high - low)))

        self._network.setInput(_sampled(features, place(self._grid) / _STRIDE - _HALF)[None])
        return place(self._network.forward().reshape(-1, 2) / _STRIDE)


def _sampled(features: Floats, places: Complexes) -> Floats:
    """Bilinear, and 0 outside. OpenCV 4's own sampling rounds places to 1/32 of a cell."""
    channels, _, size = features.shape
    axes = np.stack([places.imag.ravel(), places.real.ravel()])
    cells = np.floor(axes).astype(np.intp) + np.arange(2)[:, None, None]
    shares = ((1 - abs(axes - cells)) * ((cells >= 0) & (cells < size))).astype(np.float32)
    cells = cells.clip(0, size - 1)
    corners = features.reshape(channels, -1).take(cells[:, None, 0] * size + cells[:, 1], axis=1)
    crop = np.einsum("cijp,ijp->cp", corners, shares[:, None, 0] * shares[:, 1])
    return np.asarray(crop).reshape(channels, *places.shape)


def _blob(picture: Picture, square: Square) -> Floats:
    return np.asarray(cv2.dnn.blobFromImage(square.cut(picture, _PIXELS), 1 / 255, swapRB=True))
