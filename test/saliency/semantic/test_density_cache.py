import pytest
from skimage.data import astronaut
from support.semantic import require_weights
from support.stimuli import compute_correlation

from stereosal_ros import Config, StereoSaliency

pytestmark = pytest.mark.slow

RATE = 30


def process_views(views, **settings):
    """Return the learned map of each frame, and that of the frame on its own."""
    require_weights()
    core = StereoSaliency(Config("semantic", **settings))
    streamed = [core.process(view, stamp=index / RATE).groups["semantic"] for index, view in enumerate(views)]
    return streamed, [core.process(view).groups["semantic"] for view in views]


def is_inferred(actual, expected):
    return compute_correlation(actual, expected) > 1 - 1e-6


def create_pan(frame_count, speed):
    image = astronaut()
    return [image[:360, speed * index : 400 + speed * index].copy() for index in range(frame_count)]


def test_pan_carries_the_peak_between_inferences():
    streamed, expected_maps = process_views(create_pan(12, 1))
    assert not any(map(is_inferred, streamed[1:], expected_maps[1:]))
    for actual, expected in zip(streamed, expected_maps, strict=True):
        assert compute_correlation(actual, expected) > 0.95


def test_scene_cut_is_inferred_at_once():
    views = create_pan(6, 1)
    streamed, expected = process_views([*views, views[-1][::-1].copy()])
    assert is_inferred(streamed[-1], expected[-1])


def test_stopped_camera_converges_to_a_new_inference():
    views = create_pan(4, 2)
    streamed, expected = process_views(views + views[-1:] * RATE)
    assert not is_inferred(streamed[3], expected[3])
    assert is_inferred(streamed[-1], expected[-1])


@pytest.mark.parametrize("settings", [{"incremental": False}, {"change_threshold": 0}])
def test_disabled_reuse_infers_every_frame(settings):
    assert all(map(is_inferred, *process_views(create_pan(4, 1), **settings)))
