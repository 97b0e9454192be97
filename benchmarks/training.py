"""How often a default fit misses the model that made its simulated data, and how long it takes.

A miss ends over 10 nats below the true parameters, on the training data. Times are processor time.

    python benchmarks/training.py [--seeds 10] [--first 0] [--clips 5] [--frames 400] [--no-peer]
"""

import argparse
import logging
import time
import warnings
from dataclasses import dataclass

import numpy as np

import facepgm as fp

MISS = 10


@dataclass(frozen=True)
class Problem:
    states: int
    size: int  # dimensions, or symbols
    spread: float = 0.0
    stay: float = 0.9
    components: int = 1
    kind: str = "means"

    def truth(self, rng):
        k, net = self.states, fp.Network()
        moves = self.stay * np.eye(k) + (1 - self.stay) * (1 - np.eye(k)) / (k - 1)
        if self.kind == "cycle":
            moves = self.stay * np.eye(k) + (1 - self.stay) * np.roll(np.eye(k), 1, axis=1)
        start, topology = np.full(k, 1 / k), None
        if self.kind == "left-to-right":
            moves = self.stay * np.eye(k) + (1 - self.stay) * np.eye(k, k=1)
            moves[-1, -1], start, topology = 1, np.eye(k)[0], fp.left_to_right()
        values = {"S": fp.Table(moves, start)}
        parents = [net.discrete("S", k, given=[fp.previous("S")], topology=topology)]
        if self.kind in ("symbols", "cycle"):
            net.discrete("V", self.size, given=parents)
            return fp.Model(net, values | {"V": fp.Table(rng.dirichlet([0.3] * self.size, k))})
        if self.components > 1:
            parents.append(net.discrete("M", self.components, given=parents))
            values["M"] = fp.Table(rng.dirichlet([5] * self.components, k))
        net.gaussian("V", self.size, given=parents)
        means = rng.normal(0, self.spread, net.shape("V"))
        variances = rng.uniform(0.7, 1.4, means.shape)
        if self.kind == "variances":
            variances = 4.0 ** np.arange(k)[:, None]
        unit = np.logspace(-4, 4, self.size) if self.kind == "scales" else 1
        return fp.Model(net, values | {"V": fp.Gaussian(means * unit, variances * unit**2)})

    def hmmlearn_score(self, clips, seed):
        """With its defaults; a fit that fails is a miss."""
        from hmmlearn import hmm

        model = hmm.GaussianHMM(self.states, random_state=seed)
        if self.kind in ("symbols", "cycle"):
            model = hmm.CategoricalHMM(self.states, random_state=seed)
        elif self.components > 1:
            model = hmm.GMMHMM(self.states, self.components, random_state=seed)
        lengths = [len(clip["V"]) for clip in clips]
        values = np.concatenate([clip["V"] for clip in clips]).reshape(sum(lengths), -1)
        try:
            return model.fit(values, lengths).score(values, lengths)
        except ValueError:
            return -np.inf


PROBLEMS = {
    "far apart, 3 × 2": Problem(3, 2, 8),
    "far apart, 5 × 2": Problem(5, 2, 8),
    "far apart, 10 × 5": Problem(10, 5, 4),
    "far apart, 5 × 1": Problem(5, 1, 5),
    "far apart, 20 × 12": Problem(20, 12, 1.5),
    "overlapping, 4 × 2": Problem(4, 2, 1),
    "overlapping, 8 × 3": Problem(8, 3, 1.2),
    "hardly staying, 4 × 2": Problem(4, 2, 3, stay=0.1),
    "variances only, 3 × 1": Problem(3, 1, kind="variances"),
    "mixed scales, 4 × 4": Problem(4, 4, 2, kind="scales"),
    "symbols, 3 × 8": Problem(3, 8, kind="symbols"),
    "symbols, 6 × 20": Problem(6, 20, kind="symbols"),
    "symbols in a cycle, 4 × 10": Problem(4, 10, stay=0.1, kind="cycle"),
    "mixtures of 2, 3 × 2": Problem(3, 2, 4, components=2),
    "mixtures of 3, 4 × 4": Problem(4, 4, 3, components=3),
}


def trial(problem, seed, count, frames, peer):
    """Our shortfall in nats, our seconds, and hmmlearn's shortfall."""
    rng = np.random.default_rng(seed)
    truth = problem.truth(rng)
    clips = [{"V": clip["V"]} for clip in truth.sample(frames, count, seed=rng)]
    goal, begun = truth.log_likelihood(clips).sum(), time.process_time()
    model = fp.train(truth.network, clips).model
    seconds = time.process_time() - begun
    theirs = problem.hmmlearn_score(clips, seed) if peer else np.nan
    return goal - model.log_likelihood(clips).sum(), seconds, goal - theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("seeds", 10), ("first", 0), ("clips", 5), ("frames", 400)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--no-peer", action="store_true", help="leave hmmlearn out")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    trial(Problem(2, 1, 3), 0, 1, 50, False)  # Kernels load once.

    seeds, rows = range(options.first, options.first + options.seeds), []
    print(f"{'':28}{'misses':>7}{'hmmlearn':>10}{'median s':>10}{'worst s':>9}")

    def report(name, results):
        ours, seconds, theirs = np.transpose(results)
        peer = "" if options.no_peer else (~(theirs <= MISS)).sum()
        times = f"{np.median(seconds):10.2f}{seconds.max():9.2f}"
        print(f"{name:28}{(ours > MISS).sum():7}{peer:10}{times}", flush=True)

    for name, problem in PROBLEMS.items():
        rows += [
            trial(problem, s, options.clips, options.frames, not options.no_peer) for s in seeds
        ]
        report(name, rows[-len(seeds) :])
    report(f"all {len(rows)}", rows)
    large = [trial(Problem(10, 12, spread), 0, 1, 100_000, False) for spread in (0.5, 1.5, 4)]
    options.no_peer = True
    report("100,000 frames, 10 × 12", large)
    for states, components in ((6, 1), (10, 1), (4, 2)):
        chain = Problem(states, 2, 3, components=components, kind="left-to-right")
        ordered = [trial(chain, options.first + s, 20, 80, False) for s in range(4 * options.seeds)]
        report(f"{len(ordered)} left-to-right, {states} × {components}", ordered)


if __name__ == "__main__":
    main()
