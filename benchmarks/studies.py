"""python benchmarks/studies.py [DATA]

Trains the HMM pair and the state DBN separately on each action unit, and prints how far their
parameters and times lie apart. Then times one small search with each number of workers.
"""

import sys
import time

import numpy as np
from joblib import cpu_count

import facepgm as fp
from facepgm.data import Corpus, read_corpus, simulate
from facepgm.recognition.catalogue import build
from facepgm.recognition.fitting import fit
from facepgm.recognition.targets import select_targets
from facepgm.study import search

REPEATS = 7


def hmm_against_dbn(corpus: Corpus) -> None:
    seconds, gap = {"hmm": 0.0, "state-dbn": 0.0}, 0.0
    for target in select_targets(corpus, "au"):
        times, fitted = {name: [] for name in seconds}, {}
        for name in list(seconds) * REPEATS:
            estimator, started = build(name, [target]), time.perf_counter()
            fitted[name] = fit(estimator, corpus.clips, [target]).classifier_
            times[name].append(time.perf_counter() - started)
        for name in seconds:
            seconds[name] += min(times[name])
        dbn = fitted["state-dbn"].model_
        for label, hmm in enumerate(fitted["hmm"].models_):
            for node, distribution in hmm.parameters.items():
                for part, values in vars(distribution).items():
                    if values is not None:
                        gap = max(gap, np.abs(getattr(dbn[node], part)[label] - values).max())
    pair, graph = seconds.values()
    print(f"HMM pair {pair:.3f} s, state DBN {graph:.3f} s: {graph / pair:.2f}×")
    print(f"largest difference in any parameter: {gap:.1e}")


def workers(corpus: Corpus) -> None:
    seconds = {}
    for count in (2**power for power in range(cpu_count().bit_length())):
        started = time.perf_counter()
        search(corpus, states=[5], nested=False, workers=count)
        seconds[count] = time.perf_counter() - started
        print(f"workers {count}: {seconds[count]:.1f} s, {seconds[1] / seconds[count]:.2f}×")


if __name__ == "__main__":
    data = read_corpus(sys.argv[1]) if sys.argv[1:] else simulate()
    with fp.threads(1):
        hmm_against_dbn(data)
    workers(data)
