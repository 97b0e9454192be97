import numpy as np

from facepgm.classifiers.folds import inner_folds


def test_inner_folds_keep_subjects_apart_and_test_each_clip_once():
    subjects = np.array([f"s{index % 7}" for index in range(30)])
    folds = inner_folds(list(subjects), 30)
    assert all(not set(subjects[train]) & set(subjects[test]) for train, test in folds)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(30))


def test_with_few_subjects_inner_folds_are_blocks_of_time():
    folds = inner_folds(["a"] * 6 + ["b"] * 3, 9)
    assert [test.tolist() for _, test in folds] == [[0, 1, 6], [2, 3, 7], [4, 5, 8]]
