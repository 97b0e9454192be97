"""Each library at its best on a workload: `train(steps)`, `score()` and `decode()`.

All start from the same values and may use every core. `score` gives the total log-likelihood.
The peers' data is put in their own layout beforehand; facepgm is timed from its list of clips.
"""

import copy
import logging
from itertools import groupby

import numpy as np
from hmmlearn import hmm

import facepgm as fp


class Facepgm:
    precision = 0

    def __init__(self, work):
        self.model, self.clips = work.model(), work.clips

    def train(self, steps):
        return fp.train(self.model, self.clips, iterations=steps, tolerance=0)

    def score(self):
        return self.model.log_likelihood(self.clips).sum()

    def smooth(self):
        return self.model.smooth(self.clips)

    def decode(self):
        return self.model.decode(self.clips)


class Hmmlearn:
    """The scaling recursion, its faster one, and no k-means set-up."""

    precision = 1e-9

    def __init__(self, work):
        logging.getLogger("hmmlearn").setLevel(logging.ERROR)
        sequences = work.sequences
        self.data = np.concatenate(sequences), [len(x) for x in sequences]
        self.model = self.started(work, init_params="", tol=-np.inf, implementation="scaling")
        self.model.startprob_, self.model.transmat_ = work.start, work.transitions

    def started(self, work, **options):
        states, mixtures, dimension = work.means.shape
        if work.mixed:

            class Started(hmm.GMMHMM):
                def _init(self, *_):
                    self._init_covar_priors()
                    self._fix_priors_shape()

            model = Started(states, mixtures, **options)
            model.weights_, model.means_, model.covars_ = work.weights, work.means, work.variances
        else:
            model = hmm.GaussianHMM(states, **options)
            model.means_, model.covars_ = work.means[:, 0], work.variances[:, 0]
        model.n_features = dimension
        return model

    def train(self, steps):
        model = copy.deepcopy(self.model)
        model.n_iter = model.monitor_.n_iter = steps
        return model.fit(*self.data)

    def score(self):
        return self.model.score(*self.data)

    def smooth(self):
        return self.model.predict_proba(*self.data)

    def decode(self):
        return self.model.decode(*self.data)


class Pomegranate:
    """float32, its default, with sequences batched by length."""

    precision = 1e-3

    def __init__(self, work):
        import torch
        from pomegranate.distributions import Normal
        from pomegranate.gmm import GeneralMixtureModel
        from pomegranate.hmm import DenseHMM

        def tensor(values):
            return torch.tensor(np.array(values), dtype=torch.float32)

        def emission(weights, means, variances):
            pairs = zip(tensor(means), tensor(variances), strict=True)
            normals = [Normal(*pair, covariance_type="diag") for pair in pairs]
            return GeneralMixtureModel(normals, tensor(weights)) if work.mixed else normals[0]

        # It always has end probabilities; ends of 1 score as a free end does.
        self.model = DenseHMM(
            list(map(emission, work.weights, work.means, work.variances)),
            edges=tensor(work.transitions),
            starts=tensor(work.start),
            ends=tensor(np.ones_like(work.start)),
            tol=0,
            check_data=False,
        )
        alike = groupby(sorted(work.sequences, key=len), len)
        self.batches = [tensor(list(group)) for _, group in alike]

    def train(self, steps):
        model = copy.deepcopy(self.model)
        for _ in range(steps):
            for batch in self.batches:
                model.summarize(batch)
            model.from_summaries()
        return model

    def score(self):
        return sum(float(self.model.log_probability(b).double().sum()) for b in self.batches)

    def decode(self):
        return [self.model.viterbi(batch) for batch in self.batches]
