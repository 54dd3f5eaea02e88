import cv2
import numpy as np
import pytest
from support.rigs import load_motorcycle, shift_view

from stereosal_ros.camera.view_check.skew import RangedTarget, SkewCheck
from stereosal_ros.sample_data.synthetic import add_gaussian_noise

PERIOD = 1 / 30
#: Its tolerance is 1 pixel.
TARGET = RangedTarget(u=400, v=250, u_min=370, u_max=430, disparity=25, parallax=25)


def check_second_pair(render_view, skew, targets=(TARGET,)):
    """`render_view(side index, stamp)` returns an image."""
    check, rng = SkewCheck(), np.random.default_rng(0)
    for stamp in (0, PERIOD):
        views = (add_gaussian_noise(render_view(side, stamp + side * skew), rng, 2) for side in (0, 1))
        is_significant = check.is_error_significant(*views, stamp, skew, targets)
    return is_significant


@pytest.mark.parametrize(
    ("speed", "skew", "expected"),
    [
        (0, 0.014, False),
        (30, 0.014, False),
        (150, 0.014, True),
        (1050, -0.014, True),
        (150, 0.002, False),
        (1050, 0.002, True),
        (1050, 2e-5, False),
    ],
)
def test_pan_is_significant_if_motion_during_skew_exceeds_tolerance(speed, skew, expected):
    assert (
        check_second_pair(lambda side, stamp: shift_view(load_motorcycle()[side], dx=speed * stamp), skew)
        is expected
    )


def test_tilt_that_misaligns_rows_is_significant():
    assert check_second_pair(lambda side, stamp: shift_view(load_motorcycle()[side], dy=300 * stamp), 0.014)


def test_pan_that_begins_between_the_two_exposures_is_significant():
    assert check_second_pair(
        lambda side, stamp: shift_view(load_motorcycle()[side], dx=1000 * max(0, stamp - PERIOD)), 0.003
    )


def test_moving_plain_object_is_significant_only_if_it_is_a_target():
    def render_view(side, stamp):
        u = round(TARGET.u + 300 * (stamp - PERIOD) - side * TARGET.disparity)
        return cv2.rectangle(np.full((480, 640), 90, np.uint8), (u - 30, 0), (u + 30, 479), 200, -1)

    assert check_second_pair(render_view, 0.014)
    assert not check_second_pair(render_view, 0.014, [TARGET._replace(u=100, u_min=80, u_max=120)])


@pytest.mark.parametrize(("skew", "expected"), [(0.014, True), (6e-4, False), (2e-5, False)])
def test_first_pair_is_significant_only_with_large_skew(skew, expected):
    assert SkewCheck().is_error_significant(*load_motorcycle()[:2], 0, skew, [TARGET]) is expected
