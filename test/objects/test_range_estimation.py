import math
from dataclasses import replace

import numpy as np
import pytest
from support.layered_pairs import (
    CENTER,
    DISPARITY,
    RED,
    SHAPE,
    create_detection,
    create_frame,
    create_pair,
    create_rectangle_mask,
    create_textured_surface,
    measure_pixel,
)

from stereosal_ros import Calibration, StereoSaliency
from stereosal_ros.io.images import read_image
from stereosal_ros.objects.range_estimation import RangeEstimator, estimate_ranges

SQUARE = create_rectangle_mask(30, 30)
CALIBRATION = Calibration(250, 250, 160, 60, 0.1)


def test_pixel_is_not_moved():
    detection = measure_pixel(create_pair(SQUARE), (197.3, 61.8))
    assert (detection.u, detection.v) == (197.3, 61.8)


def test_single_view_has_no_disparity():
    frame = create_frame(create_pair(SQUARE).left)
    assert math.isnan(estimate_ranges(frame, [create_detection(frame, SQUARE)])[0].disparity)


def test_supplied_disparity_is_read_at_full_resolution():
    pole = create_rectangle_mask(2, 999)
    frame = create_frame(create_pair(pole).left, disparity=np.where(pole, 25.0, 6.0))
    assert estimate_ranges(frame, [create_detection(frame, pole, CENTER)])[0].disparity == pytest.approx(25)


def test_same_detections_are_measured_again_when_only_the_other_view_changes():
    pairs = [create_pair(SQUARE, disparity=disparity) for disparity in (DISPARITY, 30)]
    frames = [create_frame(pairs[0].left, pair.right) for pair in pairs]
    estimator, detections = RangeEstimator(), [create_detection(frames[0], SQUARE)]
    disparities = [estimator.update(frames[index], detections)[0].disparity for index in (0, 0, 1, 0)]
    assert disparities == pytest.approx([DISPARITY, DISPARITY, 30, DISPARITY], abs=0.25)


def test_stream_follows_a_subpixel_change_of_disparity():
    core, surface = StereoSaliency(calibration=CALIBRATION), create_textured_surface()
    for index, expected in enumerate([25, 25, 25.5, 25.5, 26]):
        target = core.process(*create_pair(SQUARE, surface, expected)[:2], stamp=index / 30).target
        assert target.disparity == pytest.approx(expected, abs=0.2)
        assert target.point[2] == pytest.approx(25 / expected, abs=3 * target.range_sigma)


@pytest.mark.parametrize("disparity", [0, 0.2])
def test_target_without_significant_parallax_has_a_disparity_but_no_point(disparity):
    pair = create_pair(SQUARE, create_textured_surface(), disparity, wall_disparity=0)
    target = StereoSaliency(calibration=CALIBRATION).process(pair.left, pair.right).target
    assert target.disparity == pytest.approx(disparity, abs=0.15)
    assert target.point is None
    assert math.isnan(target.range_sigma)


def test_thin_bar_gets_its_own_range(data_directory):
    views = (
        read_image(data_directory / "field" / "thin_bar" / f"bar_{side}.png") for side in ("left", "right")
    )
    target = StereoSaliency(calibration=Calibration(500, 500, 320, 240, 0.1)).process(*views).target
    assert target.point[2] == pytest.approx(1.25, rel=0.01)


def create_bar_with_textured_patch():
    """Return a frame, and a detection on the plain part whose second cell is on the patch at u = 220."""
    bar, patch = create_rectangle_mask(999, 40), create_rectangle_mask(30, 30, (220, 60))
    frame = create_frame(*create_pair(bar, np.where(patch[..., None], create_textured_surface(), RED))[:2])
    rows, columns = frame.views.disparity_shape
    cell = rows // 2 * columns + 220 * columns // SHAPE[1]
    return frame, create_detection(frame, bar, (120, 60))._replace(second_cell=cell)


def test_detection_without_a_match_moves_to_its_second_cell():
    frame, detection = create_bar_with_textured_patch()
    (moved,) = RangeEstimator().update(frame, [detection])
    assert (moved.u, moved.v) == pytest.approx((220, 60), abs=2)
    assert moved.disparity == pytest.approx(DISPARITY, abs=0.25)


def test_reused_pixel_of_a_static_scene_stays_without_a_match():
    (frame, detection), estimator = create_bar_with_textured_patch(), RangeEstimator()
    estimator.update(frame, [detection._replace(second_cell=-1)])
    (previous,) = estimator.update(frame, [detection._replace(is_pixel_reused=True)])
    assert (previous.u, previous.v) == (120, 60)
    assert math.isnan(previous.disparity)


@pytest.mark.parametrize("change", [0.6, 3, 7])
def test_outdated_dense_map_does_not_change_the_disparity(change):
    old, new = (
        create_frame(*create_pair(SQUARE, create_textured_surface(), DISPARITY + each)[:2])
        for each in (0, change)
    )
    frame = replace(new, get_disparity_map=old.get_disparity_map)
    (detection,) = estimate_ranges(frame, [create_detection(frame, SQUARE)])
    assert detection.disparity == pytest.approx(DISPARITY + change, abs=0.25)
