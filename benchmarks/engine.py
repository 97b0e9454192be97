"""What the engine's other features cost, how it scales, and how soon it starts."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from peers import Facepgm
from timing import best_time
from workloads import workload

import facepgm as fp

FIRST_FIT = (
    "import facepgm as fp; n = fp.Network(); s = n.discrete('S', 2, [fp.previous('S')]);"
    "n.gaussian('V', 1, [s]); fp.train(n, [{'V': [0, 1, 5, 6]}])"
)


def show(label, value, unit):
    print(f"{label:<62}{value:10.2f} {unit}", flush=True)


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def kinds_of_training():
    rng, sequences = np.random.default_rng(0), workload("paper").sequences
    holes = [np.where(rng.random(x.shape) < 0.1, np.nan, x) for x in sequences]
    for label, options in {
        "diagonal": {},
        "tied diagonal": {"tied": True},
        "full": {"covariance": "full"},
        "tied full": {"covariance": "full", "tied": True},
    }.items():
        net = fp.Network()
        state = net.discrete("S", 5, given=[fp.previous("S")], topology=fp.left_to_right())
        net.gaussian("V", 8, given=[state, net.discrete("M", 4, given=[state])], **options)
        for note, data in (("", sequences), (", a tenth of the values missing", holes)):
            show(f"EM step, 5 x 4 {label}{note}", em_step(net, [{"V": x} for x in data]), "ms")

    net = fp.Network()
    au = net.discrete("AU", 2, static=True)
    state = net.discrete("S", 3, given=[au, fp.previous("S")], topology=fp.left_to_right())
    for i in range(13):
        net.gaussian(f"V{i}", 2, given=[au, state, net.discrete(f"M{i}", 4, given=[au, state])])
    clips = [
        {"AU": place % 2} | {f"V{i}": rng.normal(size=(len(x), 2)) for i in range(13)}
        for place, x in enumerate(sequences)
    ]
    show("EM step, DBN with 13 regions of 3 x 4", em_step(net, clips), "ms")


def em_step(net, clips):
    start = fp.train(net, clips, init="random", iterations=1).model
    return 100 * best_time(partial(fp.train, start, clips, iterations=10, tolerance=0))


def questions():
    paper = Facepgm(workload("paper"))
    model, clips = paper.model, paper.clips
    show("paper: smoothing all clips", 1e3 * best_time(partial(model.smooth, clips)), "ms")
    show("paper: sampling 300 clips", 1e3 * best_time(partial(model.sample, 24, 300)), "ms")
    show("paper: scoring one clip", 1e6 * best_time(partial(model.log_likelihood, clips[0])), "us")
    frames = [{"V": x} for x in clips[0]["V"]]
    for lag in (0, 10):

        def follow(lag=lag):
            online = model.online(lag)
            for frame in frames * 10:
                online.step(frame)

        show(
            f"paper: online filter, lag {lag}", 1e5 * best_time(follow) / len(frames), "us a frame"
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.fpgm")
        show("paper: saving", 1e3 * best_time(partial(model.save, path)), "ms")
        show("paper: loading", 1e3 * best_time(partial(fp.load, path)), "ms")


def coupled_chains():
    rng, net, values = np.random.default_rng(0), fp.Network(), {}
    for i in range(12):
        near = [fp.previous(f"S{j}") for j in range(max(i - 1, 0), min(i + 2, 12))]
        net.gaussian(f"V{i}", 1, given=[net.discrete(f"S{i}", 2, given=near)])
        values[f"S{i}"] = fp.Table(rng.dirichlet([1, 1], (2,) * len(near)), start=[0.5, 0.5])
        values[f"V{i}"] = fp.Gaussian([[0], [1]], [1])
    clip = {f"V{i}": rng.normal(size=100) for i in range(12)}

    def smooth():
        return fp.Model(net, values).smooth(clip)

    show("12 coupled chains: planning and smoothing 100 frames", 1e3 * best_time(smooth), "ms")
    show("12 coupled chains: peak memory", peak_megabytes(smooth), "MB")


def scaling():
    for name in ("paper", "long"):
        once, tenfold = (partial(Facepgm(workload(name, scale=k)).train, 5) for k in (1, 10))
        show(f"{name}: ten times the frames costs", best_time(tenfold) / best_time(once), "times")
    show(
        "wide: peak memory of training",
        peak_megabytes(partial(Facepgm(workload("wide")).train, 2)),
        "MB",
    )


def start_up():
    def run(*arguments, **environment):
        command = [sys.executable, *arguments]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)

    show("import facepgm", best_time(partial(run, "-c", "import facepgm")), "s")
    show("facepgm --help", best_time(partial(run, "-m", "facepgm.cli", "--help")), "s")
    with tempfile.TemporaryDirectory() as folder:
        fit, begun = partial(run, "-c", FIRST_FIT, NUMBA_CACHE_DIR=folder), time.perf_counter()
        fit()
        show("the first fit ever, compiling", time.perf_counter() - begun, "s")
        show("the first fit of a later process", best_time(fit), "s")


if __name__ == "__main__":
    parts = {
        f.__name__: f for f in (kinds_of_training, questions, coupled_chains, scaling, start_up)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
