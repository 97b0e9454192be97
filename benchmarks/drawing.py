"""python benchmarks/drawing.py: the time to draw networks as SVG, and to write a report."""

import tempfile

from timing import best_time

from facepgm.architectures.motion import gmm_hmm, state_dbn
from facepgm.data import simulate
from facepgm.face.schemes import REGIONS
from facepgm.report import write_report
from facepgm.study import Conditions, compare

PICTURES = {
    "GMM-HMM": lambda: gmm_hmm(8).draw(),
    "state DBN, 13 regions": lambda: state_dbn(REGIONS).draw(),
    "the same, 10 frames": lambda: state_dbn(REGIONS).draw(unroll=10),
    "the same, no plate": lambda: state_dbn(REGIONS).draw(plates=False),
}

if __name__ == "__main__":
    for name, draw in PICTURES.items():
        print(f"{name:28}{best_time(lambda draw=draw: draw().svg):6.2f} s")
    results = compare(simulate(), Conditions(iterations=1, calibrate=False), folds=2, workers=1)
    with tempfile.TemporaryDirectory() as folder:
        seconds = best_time(lambda: write_report(results, folder))
    print(f"{'report, 10 arms × 17 AUs':28}{seconds:6.2f} s")
