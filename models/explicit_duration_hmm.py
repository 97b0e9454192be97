"""Explicit durations: each state draws its length from a learned table, and Left counts it down.

Try it, or your edit of it:

    facepgm evaluate DATA --model models/explicit_duration_hmm.py:network --target emotion
"""

from pathlib import Path

import facepgm as fp
from facepgm.architectures.durations import explicit_duration_hmm


def network(classes: list[str], dimension: int, longest: int = 15, states: int = 3) -> fp.Network:
    return explicit_duration_hmm(
        dimension, longest, classes, states, label="Class", variance_floor=0.01
    )


if __name__ == "__main__":
    network(["absent", "present"], 26).draw(Path(__file__).with_suffix(".svg"))
