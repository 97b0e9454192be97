"""The built-in recogniser: each action unit has a chain of strengths, seen through a regression.

A unit is present as often as its strength says, unless anatomy forbids it: the jaw does not drop
behind closed lips, and lids that blink are not raised. This draws three of the units. To train them
all again, on simulated faces alone, in about a minute:

    python models/builtin.py facepgm/recognition/builtin/builtin.fpgm
"""

import sys
from pathlib import Path

import numpy as np

import facepgm as fp
from facepgm.recognition.builtin.training import train_builtin

# Blinks are AU45. Trackers miss AU15, the lowered corners of the lips.
NUMBERS = (1, 2, 4, 45, 5, 6, 7, 9, 10, 12, 14, 16, 17, 20, 23, 24, 25, 26, 27)
UNITS = [f"AU{number}" for number in NUMBERS]
# {unit: (another unit, the state of that one in which this one can show)}
NEEDS = {"AU5": ("AU45", 0), "AU26": ("AU25", 1), "AU27": ("AU25", 1)}
# The regression's log-odds at each strength. Trackers follow only part of a real move, so a unit
# is given three times the odds that it has on simulated faces.
STRENGTHS = np.array([-7.0, -5.0, -3.0, -1.5, 0.0, 2.0])
PRESENT = 1 / (1 + np.exp(-STRENGTHS) / 3)


def network(units: list[str] = UNITS) -> fp.Network:
    net = fp.Network("Built-in recogniser")
    scores = fp.Gaussian(STRENGTHS[:, None], np.ones((len(STRENGTHS), 1)))
    for unit in units:
        name = f"Strength {unit}"
        strength = net.discrete(name, len(STRENGTHS), fp.previous(name), pseudo_count=20)
        net.gaussian(f"Score {unit}", 1, strength, initial=scores, frozen=True)
        given, present = [strength], PRESENT
        if unit in NEEDS:
            other, state = NEEDS[unit]
            given, present = [strength, other], np.outer(PRESENT, np.eye(2)[state].clip(0.01))
        shown = fp.Table(np.stack([1 - present, present], axis=-1))
        net.discrete(unit, ["absent", "present"], given, initial=shown, frozen=True)
    return net


if __name__ == "__main__":
    some = ["AU12", "AU25", "AU26"]
    network(some).draw(Path(__file__).with_suffix(".svg"), observed=[f"Score {u}" for u in some])
    for path in sys.argv[1:]:
        train_builtin(network()).save(path)
