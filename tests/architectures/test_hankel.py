import numpy as np
import pytest

from facepgm.architectures.hankel import hankel_hmm
from facepgm.errors import DataError
from facepgm.hankel import hankel_windows


def test_classes_with_unlike_windows_are_refused():
    frames = np.random.default_rng(0).normal(size=(20, 2))
    with pytest.raises(DataError, match="same length"):
        hankel_hmm({"short": hankel_windows(frames, 5), "long": hankel_windows(frames, 6)}, 2)
