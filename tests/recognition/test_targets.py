import pytest

from facepgm import DataError
from facepgm.data import Clip, Corpus
from facepgm.recognition.targets import encode, select_targets, targets_and_notes


def corpus_of(*labels):
    return Corpus([Clip(f"c{index}", [0.0], labels=own) for index, own in enumerate(labels)])


def test_a_missing_label_is_unlabelled_and_not_negative():
    corpus = corpus_of({"AU12": 1.0}, {}, {"AU12": False}, {"AU12": 1})
    (target,) = select_targets(corpus, "au12")
    assert target.binary and encode(corpus.clips, target).tolist() == [1, -1, 0, 1]


def test_a_label_with_one_value_is_left_out_and_named():
    targets, notes = targets_and_notes(corpus_of({"AU1": 0, "AU2": 0}, {"AU1": 1, "AU2": 0}), "au")
    assert [target.name for target in targets] == ["AU1"] and "AU2" in notes[0]


def test_classes_are_in_natural_order():
    (target,) = select_targets(corpus_of({"pain": 10}, {"pain": 2}, {"pain": 0}), "pain")
    assert target.classes == ("0", "2", "10")


def test_a_corpus_without_the_target_lists_what_it_has():
    with pytest.raises(DataError, match="choose from 'emotion'"):
        select_targets(corpus_of({"emotion": "fear"}), "au")
