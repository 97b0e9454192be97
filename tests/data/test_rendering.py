import cv2
import numpy as np
import pytest

from facepgm.data import read_corpus, simulate
from facepgm.data.rendering import Portrait, write_rendered_faces
from tests.video.films import SIZE, own_cache, showing  # noqa: F401


def test_the_flow_carries_one_picture_onto_the_next():
    portrait = Portrait(3, SIZE, noise=0)
    start, end = showing("AU12", [0.1, 0.5]) + np.array([[(0, 0)], [(1.5, -1)]])
    before, after = (portrait.picture(points).astype(np.float32) for points in (start, end))
    flow = portrait.flow(start, end)
    x, y = np.meshgrid(*(np.arange(length, dtype=np.float32) for length in SIZE))
    undone = cv2.remap(after, x + flow[..., 0], y + flow[..., 1], cv2.INTER_CUBIC)
    face = np.s_[60:200, 105:215]
    assert abs(undone - before)[face].mean() < 0.2 * abs(after - before)[face].mean()
    assert not flow[:, :20].any()
    np.testing.assert_allclose(flow[120, 160], (1.5, -1), atol=0.01)


@pytest.mark.tracks
def test_rendered_videos_read_back_as_the_simulated_corpus(tmp_path):
    write_rendered_faces(tmp_path, subjects=1, clips_per_subject=2, seed=4)
    corpus = read_corpus(tmp_path)
    assert corpus.simulated
    for read, drawn in zip(corpus, simulate(1, 2, seed=4), strict=True):
        assert (read.subject, read.labels) == (drawn.subject, drawn.labels)
        assert np.linalg.norm(read.landmarks - drawn.landmarks, axis=2)[:, 17:].mean() < 8
