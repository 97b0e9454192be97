"""Following simulated recordings with a saved `phase-hmm`, from a file and live.

python benchmarks/recordings.py
"""

import subprocess
import sys
import tempfile
import tracemalloc
from dataclasses import replace
from pathlib import Path

from reading import write_openface
from timing import best_time

import facepgm as fp
from facepgm.data import read_clip, simulate_pain


def measure(recogniser: fp.Recogniser, saved: Path, file: Path) -> str:
    command = [sys.executable, "-m", "facepgm.cli", "predict", saved, file]
    whole = best_time(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True), 5)
    clip = read_clip(file)
    # Features are kept for a clip that was seen before, so each run gets a copy.
    decoding = best_time(lambda: recogniser.events(replace(clip)), 2)
    tracemalloc.start()
    recogniser.predict(file)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return f"{len(clip):7,} {whole:10.2f} {decoding:11.2f} {peak:8.0f}"


def main() -> None:
    corpus = simulate_pain(8, 32, 9600)
    recogniser = fp.train_recogniser(corpus, "phase-hmm", "pain")
    print(" frames  command s  decoding s  peak MB")
    with tempfile.TemporaryDirectory() as folder:
        saved, file = Path(folder, "pain.fpgm"), Path(folder, "openface.csv")
        recogniser.save(saved)
        for frames in (300, 27_000, 54_000, 108_000):
            write_openface(file, frames)
            print(measure(recogniser, saved, file))
    live, frames = recogniser.online(lag=5), corpus[0].landmarks
    seconds = best_time(lambda: [live.push(frame) for frame in frames], 2)
    print(f"live, lag 5: {1000 * seconds / len(frames):.2f} ms a frame")


if __name__ == "__main__":
    main()
