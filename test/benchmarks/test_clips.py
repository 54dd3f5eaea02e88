import numpy as np
import pytest

from stereosal_ros import Config
from stereosal_ros.benchmarks import clips
from stereosal_ros.benchmarks.detection_delay import measure_detection_delay
from stereosal_ros.benchmarks.inputs import StereoScene
from stereosal_ros.benchmarks.opencv_baseline import compute_sgbm_disparity
from stereosal_ros.benchmarks.suites.incremental import measure_incremental_error
from stereosal_ros.io.images import read_image
from stereosal_ros.sample_data.synthetic import create_discs_on_slope

SCENE, SHAPE = StereoScene("", *create_discs_on_slope()), (240, 320)


@pytest.fixture(scope="module")
def moving_clip():
    return clips.create_moving_object_clip(SCENE, SHAPE)


def test_static_clip_has_independent_noise_of_two_gray_levels():
    first, second = (np.float32(left) for left, _ in clips.create_static_clip(SCENE, SHAPE).pairs[:2])
    assert np.std(first - second) / np.sqrt(2) == pytest.approx(2, abs=0.05)


def test_full_frames_change_in_every_tile_even_on_a_plain_wall():
    wall = np.full((*SHAPE, 3), 128, np.uint8)
    clip = clips.create_full_frame_clip([StereoScene("", (wall, wall))], SHAPE)
    views = np.float32([clip.pairs[index] for index in [*clip.ping_pong_indices, 0]])
    tiles = views.reshape(-1, 2, 30, 8, 40, 8, 3).mean(axis=(3, 5))
    assert np.abs(np.diff(tiles, axis=0)).min() > 2 * Config().change_threshold


def test_moving_object_has_a_constant_disparity(moving_clip):
    assert moving_clip.boxes[0] != moving_clip.boxes[-1]
    for index in (0, -1):
        assert np.median(
            compute_sgbm_disparity(*moving_clip.pairs[index])[moving_clip.boxes[index]]
        ) == pytest.approx(50, abs=0.5)


def test_ping_pong_indices_loop_without_a_jump_or_repeat(moving_clip):
    assert set(np.abs(np.diff(moving_clip.ping_pong_indices * 2))) == {1}


@pytest.mark.slow
def test_incremental_error_is_zero_for_exact_reuse_and_large_for_stale_results(moving_clip):
    assert measure_incremental_error(moving_clip, Config(change_threshold=0)) == pytest.approx(
        (1, 1, 1, 0, 0), abs=1e-3
    )
    error = measure_incremental_error(moving_clip, Config(change_threshold=255))
    assert error.min_correlation < 0.97
    assert error.equal_band_fraction < 1
    assert error.max_disparity_error > 2


@pytest.mark.slow
def test_detection_delay_is_zero_by_default_and_unbounded_for_stale_results(moving_clip):
    assert measure_detection_delay(moving_clip, Config()) == 0
    assert measure_detection_delay(moving_clip, Config(change_threshold=255)) == np.inf


@pytest.mark.slow
def test_raw_recording_is_rectified_and_keeps_its_rate(data_directory):
    clip = clips.read_recorded_clip(data_directory / "euroc")
    raw_path = min(data_directory.glob("euroc/mav0/cam0/data/*.png"))
    assert (len(clip.pairs), clip.period) == (20, pytest.approx(0.05, abs=1e-4))
    assert clip.calibration.baseline == pytest.approx(0.11, abs=0.001)
    assert np.abs(np.float32(clip.pairs[0][0]) - read_image(raw_path)).mean() > 10
