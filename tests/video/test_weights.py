"""The package index here is a folder, and the wheel in it a stand-in."""

import hashlib
import os
import shutil
import zipfile

import pytest

from facepgm.video import weights

CONTENT = {weights.DETECTOR: b"detector", weights.MESH: b"mesh", weights.ATTENTION: b"attention"}
WHEEL = "mediapipe-0.10.21-cp311-cp311-manylinux_2_28_x86_64.whl"


@pytest.fixture
def index(tmp_path, monkeypatch):
    folder = tmp_path / "index" / "mediapipe"
    folder.mkdir(parents=True)
    (folder / "index.html").write_text(f'<!DOCTYPE html><a href="{WHEEL}">{WHEEL}</a>')
    with zipfile.ZipFile(folder / WHEEL, "w") as wheel:
        for name, content in CONTENT.items():
            wheel.writestr(f"mediapipe/modules/face/{name}", content)
        about = "mediapipe-0.10.21.dist-info"
        wheel.writestr(
            f"{about}/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21"
        )
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false")
        wheel.writestr(f"{about}/RECORD", "")
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", folder.parent.as_uri())
    return folder


@pytest.fixture
def genuine(monkeypatch):
    for name, content in CONTENT.items():
        monkeypatch.setitem(weights.SHA256, name, hashlib.sha256(content).hexdigest())


def test_models_are_fetched_once_and_a_damaged_copy_again(index, genuine, own_cache):
    (own_cache / "models").mkdir()
    (own_cache / "models" / weights.MESH).write_bytes(b"damaged")
    assert weights.model_bytes(weights.MESH) == b"mesh"
    shutil.rmtree(index)
    assert {name: weights.model_bytes(name) for name in CONTENT} == CONTENT


def test_a_wrong_checksum_is_refused_and_nothing_is_kept(index, own_cache):
    with pytest.raises(weights.ModelsUnavailable, match=r"package index .* SHA-256 differs"):
        weights.model_bytes(weights.MESH)
    assert not list(own_cache.iterdir())


def test_offline_the_error_says_what_to_do(index):
    shutil.rmtree(index)
    with pytest.raises(weights.ModelsUnavailable, match=r"pip download mediapipe==.*--models"):
        weights.model_bytes(weights.MESH)


def test_a_named_folder_holds_the_wheel_or_the_files(index, genuine, tmp_path, monkeypatch):
    assert weights.model_bytes(weights.MESH, index) == b"mesh"
    monkeypatch.setenv("FACEPGM_MODELS", str(tmp_path))
    with pytest.raises(weights.ModelsUnavailable, match=f"does not hold {weights.MESH}"):
        weights.model_bytes(weights.MESH)
    (tmp_path / weights.MESH).write_bytes(b"mesh")
    assert weights.model_bytes(weights.MESH) == b"mesh"
