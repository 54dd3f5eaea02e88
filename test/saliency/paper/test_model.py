from pathlib import Path

import numpy as np
import pytest
from support.stimuli import compute_correlation, compute_pixel_distance, create_stereogram

from stereosal_ros import Calibration, Config, StereoSaliency
from stereosal_ros.errors import ImageError
from stereosal_ros.io.images import read_image
from stereosal_ros.kernels.resample import CUBIC, resize

GOLDEN_DIRECTORY = Path(__file__).parent / "golden"


def assert_matches_golden(path, left, right):
    golden = np.load(path)
    settings = {"reference": str(golden["reference"]), "zero_disparity": float(golden["zero_disparity"])}
    result = StereoSaliency(Config.preset(path.stem.split("_")[1], **settings)).process(left, right)
    assert compute_correlation(sum(result.groups.values()), golden["saliency"]) >= 0.999
    assert (
        compute_correlation(
            result.saliency, resize(golden["saliency"].astype(np.float32), left.shape[:2], CUBIC)
        )
        >= 0.999
    )
    for name in ("intensity", "color", "orientation", "depth"):
        if golden[name].any():
            assert compute_correlation(result.groups[name], golden[name]) >= 0.995, name
        else:
            np.testing.assert_array_equal(result.groups[name], golden[name])
    for name in ("near", "zero", "far"):
        assert compute_correlation(getattr(result, name)[::4, ::4], golden[name]) >= 0.995, name


@pytest.fixture
def pair(motorcycle_sample):
    return motorcycle_sample.left[::2, ::2], motorcycle_sample.right[::2, ::2]


@pytest.mark.parametrize("path", sorted(GOLDEN_DIRECTORY.glob("*.npz")), ids=lambda path: path.stem)
def test_paper_presets_match_golden_files(path, pair):
    assert_matches_golden(path, *(view[..., 1] if "grey" in path.stem else view for view in pair))


@pytest.mark.slow
def test_paper_a_matches_golden_file_of_middlebury_art(data_directory):
    views = (read_image(data_directory / "middlebury" / "Art" / f"view{n}.png") for n in (1, 5))
    assert_matches_golden(data_directory / "golden" / "Art_paper-a.npz", *views)


def test_paper_2d_equals_paper_a_without_depth_group(pair):
    golden = np.load(GOLDEN_DIRECTORY / "motorcycle_paper-a.npz")
    result = StereoSaliency(Config.preset("paper-2d")).process(*pair)
    assert result.near is None
    assert compute_correlation(sum(result.groups.values()), golden["saliency"] - golden["depth"]) >= 0.999


def test_target_is_saliency_maximum_for_any_thread_count(pair):
    single_threaded, multithreaded = (
        StereoSaliency(Config.preset("paper-a", threads=n)).process(*pair) for n in (1, 2)
    )
    np.testing.assert_array_equal(single_threaded.saliency, multithreaded.saliency)
    v, u = np.unravel_index(single_threaded.saliency.argmax(), single_threaded.saliency.shape)
    assert compute_pixel_distance(single_threaded.target, (u, v)) <= 2


def test_fixation_distance_equals_corresponding_zero_disparity():
    views, calibration = create_stereogram(np.full((96, 128), 8)), Calibration(100, 100, 64, 48, 0.1)
    by_distance = StereoSaliency(Config.preset("paper-a", fixation_distance=1.25), calibration).process(
        *views
    )
    by_disparity = StereoSaliency(Config.preset("paper-a", zero_disparity=8)).process(*views)
    np.testing.assert_array_equal(by_distance.zero, by_disparity.zero)


def test_unset_zero_band_defaults_to_published_values():
    assert Config.preset("paper-b", zero_disparity=None, zero_halfwidth=None) == Config.preset("paper-b")


def test_oversized_image_is_rejected():
    with pytest.raises(ImageError, match="paper presets take at most"):
        StereoSaliency(Config.preset("paper-2d")).process(np.zeros((3000, 4000), np.uint8))
