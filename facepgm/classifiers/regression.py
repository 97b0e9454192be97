"""Logistic regression as plain arrays, which a saved recogniser can hold."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression

from facepgm.arrays import Floats
from facepgm.inference.threading import one_blas_thread


def logistic_regression(rows: Floats, labels: ArrayLike, C: float) -> tuple[Floats, Floats]:
    """Coefficients (classes, d) and intercepts (classes,), for the classes in sorted order."""
    regression = LogisticRegression(max_iter=1000)
    # Threads only slow products this small, a hundredfold on a busy machine.
    with one_blas_thread():
        # The same as passing C, whose name depends on the version of scikit-learn.
        regression.fit(rows, labels, sample_weight=np.full(len(rows), C))
    # Of two classes, only the second has coefficients.
    padding = (len(regression.classes_) - len(regression.coef_), 0)
    return np.pad(regression.coef_, (padding, (0, 0))), np.pad(regression.intercept_, padding)
