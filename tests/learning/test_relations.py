import numpy as np
import pandas as pd
import pytest

from facepgm.learning.relations import _family_score, learn_relations


def chain_of_labels():
    """a → b → c, an unrelated d and a constant e."""
    rng = np.random.default_rng(0)
    flips = rng.random((400, 4)) < [0.5, 0.1, 0.1, 0.5]
    return np.column_stack([flips[:, :3].cumsum(axis=1) % 2, flips[:, 3], np.zeros(400, int)])


def test_it_finds_the_links_that_made_the_labels():
    codes = chain_of_labels()
    codes[::50, 1] = -1
    assert sorted(map(sorted, learn_relations("abcde", codes))) == [["a", "b"], ["b", "c"]]
    assert learn_relations("de", codes[:, 3:]) == []


def test_the_score_is_the_bic_of_pgmpy():
    from pgmpy.structure_score import BIC

    codes = chain_of_labels()
    theirs = BIC(pd.DataFrame(codes, columns=list("abcde")).astype("category"))
    assert _family_score(codes, 2, (0, 1)) == pytest.approx(theirs.local_score("c", ("a", "b")))
    assert _family_score(codes, 3, ()) == pytest.approx(theirs.local_score("d", ()))
