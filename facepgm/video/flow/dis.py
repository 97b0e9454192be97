"""OpenCV's dense inverse search (Kroeger et al. 2016), the modern reference."""

from dataclasses import dataclass

import cv2
import numpy as np

from facepgm.video.images import Field, Grey


@dataclass(frozen=True)
class DenseInverseSearch:
    """The medium preset, taken down to full resolution since a face's parts are small."""

    def __call__(self, before: Grey, after: Grey, earlier: Field | None = None) -> Field:
        search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        search.setFinestScale(0)
        first, second = (cv2.convertScaleAbs(picture) for picture in (before, after))
        return np.asarray(search.calc(first, second, None))
