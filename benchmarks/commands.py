"""Every command on small and large simulated inputs, each in a new process. For Linux and macOS.

python benchmarks/commands.py [--seed N] [--only COMMAND]

A first run also compiles kernels. No peak is below this script's own, which is that of `--help`.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from reading import write_openface
from timing import best_time

import facepgm as fp
from facepgm.data import simulate_pain

# Without these, each start would compile the source and each row of CSV would be flushed.
USUAL = {k: v for k, v in os.environ.items() if not k.endswith(("BYTECODE", "UNBUFFERED"))}
# Later commands read what `simulate` and `train` write.
COMMANDS = {
    "--help": "",
    "evaluate absent --model hmm": "a mistyped path",
    "models": "",
    "simulate --out few --subjects 8 --seed SEED": "48 clips",
    "simulate --out many --subjects 100 --seed SEED": "600 clips",
    "simulate --out pain --pain --subjects 10 --seed SEED": "19,000 frames",
    "simulate --out films --video --subjects 3 --seed SEED": "18 videos",
    "info few": "48 clips",
    "info hour.csv": "108,000 frames",
    "train few --model hmm --out hmm.fpgm": "48 clips",
    "train many --model au-network --out units.fpgm": "600 clips",
    "train pain --model phase-hmm --target pain --out pain.fpgm": "19,000 frames",
    "predict hmm.fpgm few": "48 clips",
    "predict units.fpgm many": "600 clips",
    "predict pain.fpgm short.csv": "300 frames",
    "predict pain.fpgm hour.csv --elan hour.eaf --plot hour.png": "108,000 frames",
    "predict builtin short.csv": "300 frames",
    "predict builtin hour.csv": "108,000 frames",
    "predict builtin hour.csv --events --causal": "108,000 frames",
    "evaluate few --model hankel-kernel --target emotion --out a": "48 clips",
    "evaluate many --model hmm --out b": "600 clips",
    "evaluate pain --model phase-hmm --target pain --folds 5 --out c": "19,000 frames",
    "compare few --folds 4 --out d": "48 clips",
    "compare units-20 --out e": "36,000 frames",
    "states units-4 --out f": "7,200 frames",
    "states units-20 --out g": "36,000 frames",
    "agree coder-0.csv coder-1.csv": "108,000 frames",
    "draw state-dbn": "",
    "draw units.fpgm": "",
    "extract films/videos --out tables --no-cache": "18 videos",
}


def write_inputs(seed):
    write_openface(Path("short.csv"), 300)
    write_openface(Path("hour.csv"), 108_000)
    rng = np.random.default_rng(seed)

    def runs(states, frames):
        return rng.integers(states, size=frames)[np.cumsum(rng.random(frames) < 0.04)]

    means, names = rng.gamma(1, 0.8, (5, 12)), [f"AU{unit:02}_r" for unit in range(1, 13)]
    for count in (4, 20):
        Path(f"units-{count}").mkdir()
        for person in range(count):
            table = pd.DataFrame(rng.normal(means[runs(5, 1800)], 0.4).round(2), columns=names)
            table.assign(time=table.index / 30).to_csv(f"units-{count}/{person}.csv", index=False)
    for coder in range(2):
        table = pd.DataFrame({name[:4]: runs(2, 108_000) for name in names})
        table.assign(time=table.index / 30).to_csv(f"coder-{coder}.csv", index=False)


def measure(command):
    """Seconds by the clock and of the processor, workers included; and the largest process's MB."""
    begun, words = time.perf_counter(), [sys.executable, "-m", "facepgm.cli", *shlex.split(command)]
    with Path("log").open("w") as log:
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=log, env=USUAL)
        _, status, usage = os.wait4(process.pid, 0)
    if bool(status) != ("absent" in command):
        raise SystemExit(f"{command}: {Path('log').read_text()}")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - begun, usage.ru_utime + usage.ru_stime, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", help="this command, after those that write its inputs")
    options = parser.parse_args()
    print(f"{'':66}{'input':>16}{'s':>7}{'processor s':>13}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs(options.seed)
        for command, size in COMMANDS.items():
            if options.only is None or command.split()[0] in (options.only, "simulate", "train"):
                wall, processor, peak = measure(command.replace("SEED", str(options.seed)))
                shown = command.removesuffix(" --seed SEED")
                print(f"{shown:66}{size:>16}{wall:7.1f}{processor:13.1f}{peak:9.0f}", flush=True)
        live = fp.Recogniser.load("pain.fpgm").online(lag=5)
    frames = simulate_pain(1, 1, 300)[0].landmarks
    seconds = best_time(lambda: [live.push(frame) for frame in frames], 2)
    print(f"phase-hmm, live with a lag of 5: {1000 * seconds / len(frames):.2f} ms a frame")


if __name__ == "__main__":
    main()
