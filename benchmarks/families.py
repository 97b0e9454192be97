"""An EM step and scoring for each family beside a diagonal Gaussian, and with values missing.

Times are processor time on one thread, on simulated data.

    python benchmarks/families.py [families] [missing]
"""

import sys
import time

import numpy as np
from hmmlearn.hmm import PoissonHMM
from threadpoolctl import threadpool_limits

import facepgm as fp

STEPS = 5
# States, dimensions, clips and frames.
SHAPES = ((3, 2, 10, 200), (10, 12, 100, 500), (32, 40, 40, 500))
FULL_SHAPES = ((4, 4, 40, 500), (8, 16, 40, 500), (4, 64, 20, 500), (4, 256, 20, 250))
SHARES = (0.001, 0.01, 0.1, 0.3)
# Each one's method of `Network`, and its number of inputs.
FAMILIES = {
    "diagonal Gaussian": ("gaussian", 0),
    "Poisson": ("poisson", 0),
    "gamma": ("gamma", 0),
    "Student's t": ("student", 0),
    "Gaussian, 3 inputs": ("gaussian", 3),
    "Poisson, 3 inputs": ("poisson", 3),
}


def seconds(work):
    times = []
    while len(times) < 2 or sum(times) < 0.1:
        begun = time.process_time()
        work()
        times.append(time.process_time() - begun)
    return min(times)


def costs(clips, states, family, inputs=0, **options):
    """Seconds for an EM step and for scoring, packing included."""
    net = fp.Network()
    given = [net.discrete("S", states, given=[fp.previous("S")])]
    given += [net.input("U", inputs)] if inputs else []
    getattr(net, family)("V", clips[0]["V"].shape[1], given, **options)
    model = fp.train(net, clips, iterations=1).model
    step = seconds(lambda: fp.train(model, clips, iterations=STEPS, tolerance=0)) / STEPS
    return np.array([step, seconds(lambda: model.log_likelihood(clips))])


def hmmlearn_costs(counts, states):
    values, lengths = np.concatenate(counts), [len(each) for each in counts]
    model = PoissonHMM(states, n_iter=1, random_state=0, implementation="scaling")
    model.fit(values, lengths).init_params = ""
    step = seconds(lambda: model.fit(values, lengths))
    return np.array([step, seconds(lambda: model.score(values, lengths))])


def row(label, own, base):
    cells = (f"{1e3 * a:10.2f} ms {a / b:6.1f}×" for a, b in zip(own, base, strict=True))
    print(f"  {label:24}" + "".join(cells), flush=True)


def levels(rng, states, d, count, frames):
    """(count, frames, d) means above 1, each of which lasts ten frames."""
    return rng.uniform(1, 9, (states, d))[rng.integers(states, size=(count, frames // 10))].repeat(
        10, axis=1
    )


def families(rng):
    for shape in SHAPES:
        print("{} states, {} dimensions, {} clips of {}: EM step, scoring".format(*shape))
        means, base = levels(rng, *shape), None
        counts, positive = rng.poisson(means), rng.gamma(4, means / 4)
        for label, (family, inputs) in FAMILIES.items():
            clips = [{"V": each} for each in (counts if family == "poisson" else positive)]
            for clip in clips if inputs else ():
                clip["U"] = rng.normal(size=(shape[-1], inputs))
            own = costs(clips, shape[0], family, inputs)
            base = own if base is None else base
            row(label, own, base)
        row("hmmlearn's Poisson", hmmlearn_costs(counts, shape[0]), base)


def missing(rng):
    for shape in FULL_SHAPES:
        print("Full, {} states, {} dimensions, {} clips of {}: EM step, scoring".format(*shape))
        values, base = rng.normal(levels(rng, *shape)), None
        cases = {"complete": False, "10% of frames lost": rng.random((*shape[2:], 1)) < 0.1}
        cases |= {
            f"{share:.1%} of values lost": rng.random(values.shape) < share for share in SHARES
        }
        for label, lost in cases.items():
            clips = [{"V": each} for each in np.where(lost, np.nan, values)]
            own = costs(clips, shape[0], "gaussian", covariance="full")
            base = own if base is None else base
            row(label, own, base)


if __name__ == "__main__":
    with threadpool_limits(1), fp.threads(1):
        for part in (families, missing):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(np.random.default_rng(0))
