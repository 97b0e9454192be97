"""Minimum durations: a counter, Age, lets the state change only once it has lasted long enough.

Try it, or your edit of it:

    facepgm evaluate DATA --model models/minimum_duration_hmm.py:network --target emotion
"""

from pathlib import Path

import facepgm as fp
from facepgm.architectures.durations import minimum_duration_hmm


def network(classes: list[str], dimension: int, minimum: int = 3, states: int = 3) -> fp.Network:
    return minimum_duration_hmm(
        dimension, minimum, classes, states, label="Class", variance_floor=0.01
    )


if __name__ == "__main__":
    network(["absent", "present"], 26).draw(Path(__file__).with_suffix(".svg"))
