"""MediaPipe's face mesh, of 468 points or of 478 with the irises."""

from facepgm.arrays import Floats

MESH_SIZES = (468, 478)

# The vertex of the mesh that stands for each of the 68 points.
MESH_VERTICES = [
    127, 234, 93, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 323, 454, 356,  # jaw
    70, 63, 105, 66, 107, 336, 296, 334, 293, 300,  # brows
    168, 197, 5, 4, 98, 97, 2, 326, 327,  # nose
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,  # eyes
    61, 40, 37, 0, 267, 270, 291, 321, 314, 17, 84, 91,  # outside of the lips
    78, 82, 13, 312, 308, 317, 14, 87,  # inside of the lips
]  # fmt: skip


def are_shares(landmarks: Floats) -> bool:
    """Whether they run from 0 to 1, as MediaPipe's do. A face may reach a little past the edge."""
    return bool(landmarks.size and ((landmarks < -0.1) | (landmarks > 1.2)).mean() < 0.05)
