import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stereosal_ros.errors import ImageError
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.stereo.depth_input import (
    complete_calibration_for_depth,
    convert_depth_to_disparity,
    downsample_disparity,
)

CALIBRATION = Calibration(700, 700, 300, 200, baseline=0.12, cx_right=331)


@pytest.mark.parametrize("input_calibration", [CALIBRATION, Calibration(700, 700, 300, 200), None])
@pytest.mark.parametrize(("dtype", "units_per_meter"), [("<u2", 1000), (">u2", 1000), ("f4", 1), ("f8", 1)])
def test_depth_to_disparity_round_trips_through_calibration(input_calibration, dtype, units_per_meter):
    meters = np.array([[0.25, 1.5, 40.0]])
    calibration = complete_calibration_for_depth(input_calibration)
    disparity = convert_depth_to_disparity((meters * units_per_meter).astype(dtype), calibration)
    assert disparity.dtype == np.float32
    np.testing.assert_allclose(calibration.compute_range(disparity), meters, rtol=1e-4)


def test_complete_calibration_preserves_existing_values():
    assert complete_calibration_for_depth(CALIBRATION) is CALIBRATION
    assert complete_calibration_for_depth(Calibration(700, 700, 300, 200)).fx == 700


def test_nonpositive_or_nonfinite_depth_converts_to_nan():
    assert np.isnan(
        convert_depth_to_disparity(np.array([[0, -1, np.nan, np.inf, -np.inf]]), CALIBRATION)
    ).all()
    assert np.isnan(convert_depth_to_disparity(np.zeros((2, 2), np.uint16), CALIBRATION)).all()


@pytest.mark.parametrize(
    "depth", [np.ones((4, 4), np.uint8), np.ones((4, 4, 3)), np.ones((0, 4)), "depth.png"]
)
def test_unsupported_depth_image_is_rejected(depth):
    with pytest.raises(ImageError, match="uint16 millimeters or float meters"):
        convert_depth_to_disparity(depth, CALIBRATION)


def test_float_millimeters_with_a_surface_under_10_centimeters_are_rejected():
    depth = np.full((48, 64), 400, np.float32)
    depth[:10] = 80
    with pytest.raises(ImageError, match="must be in meters"):
        convert_depth_to_disparity(depth, CALIBRATION)


@given(st.integers(8, 200), st.integers(8, 200), st.integers(1, 60), st.integers(1, 60))
def test_downsample_disparity_never_interpolates_between_surfaces(height, width, rows, columns):
    disparity = np.random.default_rng(0).choice(np.float32([5, 30, np.nan, np.inf]), (height, width))
    depth = downsample_disparity(disparity, (rows, columns))
    assert depth.disparity.shape == (rows, columns)
    assert set(np.unique(depth.disparity)) <= {5, 30} or not depth.valid_mask.any()


def test_downsample_disparity_fills_holes_with_background_at_zero_confidence():
    disparity = np.full((120, 160), 5, np.float32)
    disparity[40:80, 80:120] = 30
    disparity[40:80, 60:80] = disparity[:8] = np.nan
    depth = downsample_disparity(disparity, (30, 40))
    holes = np.isnan(disparity[::4, ::4])
    np.testing.assert_array_equal(depth.disparity, np.where(holes, 5, disparity[::4, ::4]))
    np.testing.assert_array_equal(depth.confidence, ~holes)


def test_downsample_disparity_of_all_nan_is_zero_and_invalid():
    depth = downsample_disparity(np.full((48, 64), np.nan, np.float32), (12, 16))
    assert not depth.disparity.any()
    assert not depth.valid_mask.any()
