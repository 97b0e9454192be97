"""What the differential methods share: work from coarse to fine, and warping by a flow."""

from collections.abc import Callable

import cv2
import numpy as np

from facepgm.video.images import Field, Grey, pixel_places

_SMALLEST_SIDE = 16


def coarse_to_fine(
    before: Grey, after: Grey, levels: int, refine: Callable[[Grey, Grey, Field], Field]
) -> Field:
    """Improve a flow with `refine(before, after, flow)` at each of `levels` sizes, smallest first.

    Each size keeps only its detail, so that a change of lighting is not taken for motion.
    """
    first, second = (np.asarray(picture, np.float32) for picture in (before, after))
    smaller = cv2.pyrDown(first), cv2.pyrDown(second)
    size = first.shape[1], first.shape[0]
    if levels > 1 and min(smaller[0].shape) >= _SMALLEST_SIDE:
        flow = cv2.pyrUp(2 * coarse_to_fine(*smaller, levels - 1, refine), dstsize=size)
    else:
        flow = np.zeros((*first.shape, 2), np.float32)
    shading = [cv2.pyrUp(cv2.blur(small, (5, 5)), dstsize=size) for small in smaller]
    return refine(first - shading[0], second - shading[1], flow)


def pulled_back(after: Grey, flow: Field) -> Grey:
    """What `after` shows where each pixel has moved to: the picture before, if `flow` is right."""
    places = pixel_places(*flow.shape[:2]) + flow
    # Linear interpolation blurs most between pixels, which pulls the flow towards whole ones.
    return np.asarray(cv2.remap(after, places, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE))


def without_outliers(flow: Field) -> Field:
    """A median filter, which keeps the edge between parts that move differently."""
    return np.asarray(cv2.medianBlur(flow, 5))


def gradients(picture: Grey) -> tuple[Grey, Grey]:
    """The change of brightness a pixel, to the right and down."""
    across = cv2.Scharr(picture, cv2.CV_32F, 1, 0, scale=1 / 32)
    down = cv2.Scharr(picture, cv2.CV_32F, 0, 1, scale=1 / 32)
    return across, down
