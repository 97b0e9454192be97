"""Horn–Schunck flow."""

from dataclasses import dataclass

import cv2
import numpy as np

from facepgm.video.flow.pyramid import coarse_to_fine, gradients, pulled_back, without_outliers
from facepgm.video.images import Field, Grey

_NEIGHBOURS = np.array([[1, 2, 1], [2, 0, 2], [1, 2, 1]], np.float32) / 12


@dataclass(frozen=True)
class HornSchunck:
    """One field for the whole picture, which trades constant brightness against smoothness.

    smoothness: their alpha, in grey levels a pixel.
    sweeps: of their iteration, after each of the `warps` at each level.
    """

    smoothness: float = 6.0
    levels: int = 4
    warps: int = 2
    sweeps: int = 15

    def __call__(self, before: Grey, after: Grey, earlier: Field | None = None) -> Field:
        return coarse_to_fine(before, after, self.levels, self._refine)

    def _refine(self, before: Grey, after: Grey, flow: Field) -> Field:
        for _ in range(self.warps):
            moved, (u, v) = pulled_back(after, flow), cv2.split(flow)
            across, down = gradients((before + moved) / 2)
            stiffness = self.smoothness**2 + across * across + down * down
            change = moved - before - across * u - down * v
            for _ in range(self.sweeps):
                u, v = cv2.filter2D(u, -1, _NEIGHBOURS), cv2.filter2D(v, -1, _NEIGHBOURS)
                misfit = (across * u + down * v + change) / stiffness
                u -= across * misfit
                v -= down * misfit
            flow = without_outliers(cv2.merge([u, v]))
        return flow
