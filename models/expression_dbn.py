"""The expression DBN: an emotion reaches the face only through the action units that it brings.

"AUs" is the joint value of all units, so a region that several of them move is explained once.
`--model expression-dbn` takes the combinations from the training labels.
"""

from pathlib import Path

import numpy as np

import facepgm as fp
from facepgm.architectures.combinations import Combinations
from facepgm.architectures.units import additive_face, expression_dbn

UNITS = ("AU1", "AU4", "AU12", "AU25")


def network(dimension: int = 140) -> fp.Network:
    shown = np.array([[1, 1, 0, 1], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 1, 0], [1, 0, 0, 1]])
    units = Combinations.among(dict.fromkeys(UNITS, ("absent", "present")), shown)
    face = additive_face(units, variances=np.ones(dimension))
    return expression_dbn(["fear", "happiness", "sadness"], units, {"Face": face}, weight=0.2)


if __name__ == "__main__":
    network().draw(Path(__file__).with_suffix(".svg"))
