"""Reading simulated tables, wide and narrow, beside `pandas.read_csv`, which checks nothing.

python benchmarks/reading.py
"""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_time

from facepgm.data import read_corpus, simulate

OTHER_COLUMNS = 290


def write_openface(path: Path, frames: int) -> None:
    landmarks = simulate(1, 1)[0].landmarks.swapaxes(1, 2).reshape(-1, 136)
    others = np.random.default_rng(0).normal(0, 50, (len(landmarks), OTHER_COLUMNS)).round(3)
    rows = [", ".join(map(str, row)) for row in np.hstack([landmarks, others])]
    names = [f"{axis}_{point}" for axis in "xy" for point in range(68)]
    names += [f"p_{column}" for column in range(OTHER_COLUMNS)]
    with path.open("w") as file:
        print("frame, timestamp, success", *names, sep=", ", file=file)
        for frame in range(frames):
            print(f"{frame + 1}, {frame / 30:.3f}, 1, {rows[frame % len(rows)]}", file=file)


def write_narrow(path: Path, frames: int) -> None:
    values = np.random.default_rng(0).normal(size=(frames, 8)).round(3)
    table = pd.DataFrame(values, columns=list("abcdefgh"))
    table.assign(time=np.arange(frames) / 25, label=np.arange(frames) // 50 % 2).to_csv(
        path, index=False
    )


def seconds(read, paths: list[Path]) -> float:
    return best_time(lambda: [len(read(path)) for path in paths], 5)


def main() -> None:
    print("kind            files × frames    MB  facepgm s  pandas s  peak MB")
    with tempfile.TemporaryDirectory() as folder:
        wide = [(write_openface, *size) for size in ((200, 20), (1, 10_800), (1, 108_000))]
        narrow = [(write_narrow, *size) for size in ((200, 300), (1, 108_000))]
        for write, files, frames in wide + narrow:
            paths = [Path(folder, f"{number}.csv") for number in range(files)]
            for path in paths:
                write(path, frames)
            ours, theirs = seconds(read_corpus, paths), seconds(pd.read_csv, paths)
            tracemalloc.start()
            read_corpus(paths[0])
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            size = sum(path.stat().st_size for path in paths) / 1e6
            print(f"{write.__name__:16}", end="")
            print(f"{files:4} × {frames:7,} {size:5.0f} {ours:10.2f} {theirs:9.2f} {peak:8.0f}")


if __name__ == "__main__":
    main()
