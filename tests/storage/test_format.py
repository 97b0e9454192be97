"""The table of saved names, the migration from format 1, and files that were edited."""

import inspect
import json
import pkgutil
import shutil
import zipfile
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import facepgm as fp
from facepgm.classifiers.baselines import StaticClassifier
from facepgm.data import simulate
from facepgm.features.motion import RegionMotion
from facepgm.storage import archive, names
from facepgm.storage.encoding import decode
from tests.storage.editing import rewrite

RELEASED = Path(__file__).parents[1] / "recognition" / "saved" / "format-1"
FACE = simulate(1, 1)[0]


@pytest.fixture
def released(tmp_path):
    return lambda name: Path(shutil.copy(RELEASED / f"{name}.fpgm", tmp_path / "saved"))


@pytest.mark.parametrize("name", names.SAVED)
def test_the_table_has_each_class_at_its_home_with_all_its_settings(name):
    kind = names.class_of(name)
    assert names.name_of(kind) == name
    listed = {each for each in names.attributes_of(name) if not each.endswith("_")}
    if not kind.__init__.__qualname__.startswith("Pipeline"):
        assert listed == set(inspect.signature(kind).parameters)


def test_the_table_has_every_estimator():
    modules = [m.name for m in pkgutil.walk_packages(fp.__path__, "facepgm.")]
    # Studies' own estimators are never saved, and exchange needs other libraries.
    wanted = [m for m in modules if m.split(".")[1] not in ("cli", "interop", "study")]
    found = {
        kind
        for module in wanted
        for kind in vars(import_module(module)).values()
        if inspect.isclass(kind) and issubclass(kind, BaseEstimator) and kind.__module__ == module
    }
    bases = {base for kind in found for base in kind.__bases__}
    assert len(found) > 30
    assert [kind for kind in found - bases if not names.name_of(kind)] == []


def test_a_fitted_attribute_that_the_table_lacks_is_refused(tmp_path):
    classifier = StaticClassifier()
    classifier.spread_ = 1.0
    with pytest.raises(fp.ModelError, match="StaticClassifier holds spread_"):
        archive.write(tmp_path / "saved", "test", classifier)


@pytest.mark.parametrize("name", ["au-network.clips", "hankel-svm.frames", "own-pipeline.clips"])
def test_a_file_does_not_say_where_our_code_lives(released, name):
    file = released(name)
    fp.Recogniser.load(file).save(file)
    assert "facepgm." not in zipfile.Path(file, "content.json").read_text()


def test_a_file_opens_after_its_class_has_moved(released, monkeypatch):
    file = released("static.clips")
    expected = fp.Recogniser.load(file).predict(FACE)
    moved = type("Plain", (StaticClassifier,), {})
    monkeypatch.setattr("facepgm.classifiers.folds.Plain", moved, raising=False)
    monkeypatch.delattr("facepgm.classifiers.baselines.StaticClassifier")
    entry = ("classifiers.folds:Plain", names.SAVED["StaticClassifier"][1])
    monkeypatch.setitem(names.SAVED, "StaticClassifier", entry)
    assert fp.Recogniser.load(file).predict(FACE).equals(expected)


def test_a_setting_that_is_newer_than_the_file_takes_its_default():
    older = decode({"object": ["RegionMotion", {"head": True}]}, [], {})
    assert older.get_params() == RegionMotion(head=True).get_params()


def test_a_users_class_of_format_1_stays_theirs_when_we_take_its_name(tmp_path):
    @dataclass
    class Stack:
        height: int

    content = {"object": ["Stack", {"height": 3}]}
    header = {"format": "facepgm", "version": 1, "kind": "test", "content": content, "arrays": 0}
    with zipfile.ZipFile(tmp_path / "saved", "w") as saved:
        saved.writestr("content.json", json.dumps(header))
    assert archive.read(tmp_path / "saved", "test", Stack, {"Stack": Stack}) == Stack(3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("StaticClassifier", "FutureClassifier", "needs a newer facepgm.*no FutureClassifier"),
        ('"scale_"', '"spread_"', "StaticClassifier has no spread_"),
        ('"scale_"', '"mean_"', "StaticClassifier lacks scale_"),
        ('"version": 1', '"version": 99', "format version 99.*upgrade facepgm"),
    ],
)
def test_an_edit_of_format_1_is_named(released, old, new, message):
    file = released("static.clips")
    rewrite(file, lambda text: text.replace(old, new))
    with pytest.raises(fp.DataError, match=f"saved.*{message}"):
        fp.Recogniser.load(file)


def leaves(node):
    """Each (container, key) that holds a number, a text or a truth value."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield from leaves(value) if isinstance(value, dict | list) else [(node, key)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["hmm.clips", "hankel-svm.frames", "phase-hmm.frames"])
def test_no_edit_of_format_1_ends_in_a_traceback(released, name):
    rng, refused = np.random.default_rng(0), 0

    def edit(text):
        document = json.loads(text)
        every = list(leaves(document))
        node, key = every[rng.integers(len(every))]
        node[key] = [None, 3, -1, "x", []][rng.integers(5)]
        return json.dumps(document)

    for _ in range(150):
        file = released(name)
        rewrite(file, edit)
        try:
            fp.Recogniser.load(file).predict(FACE)
        except fp.FacePGMError:
            refused += 1
    assert refused > 75


@pytest.mark.parametrize("part", ["text", "array"])
def test_any_edit_of_the_present_format_is_refused(released, part):
    file = released("static.clips")
    fp.Recogniser.load(file).save(file)
    if part == "text":
        rewrite(file, lambda text: text.replace('"C": 0.1', '"C": 0.2'))
    else:
        rewrite(file, lambda data: data[:-1] + bytes([data[-1] ^ 1]), "0.npy")
    with pytest.raises(fp.DataError, match="saved: it was changed after it was saved"):
        fp.Recogniser.load(file)


@pytest.mark.parametrize(
    "node",
    [
        {"instance": ["pathlib", "Path", [], None]},
        {"instance": ["facepgm.recognition.catalogue", "Path", [], None]},
        {"instance": ["sklearn.pipeline", "defaultdict", [], None]},
        {"instance": ["numpy", "memmap", [], None]},
        {"name": ["facepgm.recognition.catalogue", "module_from"]},
        {"name": ["numpy", "load"]},
        {"name": ["sklearn.datasets", "load_iris"]},
        {"own": ["Path", {}]},
    ],
    ids=str,
)
def test_only_estimators_are_built(node):
    with pytest.raises(ValueError, match=r"no (estimators|part|class|setting|dataclass)"):
        decode(node, [], {"Path": Path})
