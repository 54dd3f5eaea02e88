import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.layered_pairs import (
    CENTER,
    DISPARITY,
    RED,
    SHAPE,
    WALL_DISPARITY,
    LayeredPair,
    create_detection,
    create_frame,
    create_pair,
    create_rectangle_mask,
    create_textured_surface,
    measure_pixel,
)

from stereosal_ros import Calibration
from stereosal_ros.objects.range_estimation import estimate_ranges
from stereosal_ros.simulation import SimulatedRig, render_frame
from stereosal_ros.simulation.scenes import create_wall_scene
from stereosal_ros.stereo.disparity_map import DisparityMap

SQUARE, POLE, BAR = (
    create_rectangle_mask(30, 30),
    create_rectangle_mask(8, 999),
    create_rectangle_mask(999, 12),
)
SURFACES = pytest.mark.parametrize("surface", [RED, create_textured_surface()], ids=["plain", "textured"])


def assert_disparity(detection, expected=DISPARITY, tolerance=0.25):
    assert detection.disparity == pytest.approx(expected, abs=tolerance)
    assert abs(detection.disparity - expected) < 3 * detection.disparity_sigma


def transform_views(pair, transform):
    return LayeredPair(transform(pair.left), transform(pair.right), pair.mask)


@SURFACES
@pytest.mark.parametrize("size", [(14, 14), (80, 80), (8, 999), (150, 12)])
def test_object_gets_its_own_disparity(surface, size):
    assert_disparity(measure_pixel(create_pair(create_rectangle_mask(*size), surface)))


@pytest.mark.parametrize("mask", [create_rectangle_mask(14, 14), create_rectangle_mask(12, 999), BAR])
def test_object_with_the_walls_color_gets_its_own_disparity(mask):
    assert_disparity(measure_pixel(create_pair(mask, create_textured_surface((128, 128, 128)))))


@pytest.mark.parametrize("row", range(-6, 6))
def test_plain_horizontal_bar_has_no_disparity_on_any_row(row):
    assert math.isnan(measure_pixel(create_pair(BAR), (CENTER[0], CENTER[1] + row)).disparity)


@pytest.mark.parametrize("is_chessboard", [False, True])
@pytest.mark.parametrize("period", [5.3, 12, 30.7])
@pytest.mark.parametrize("disparity", [DISPARITY, 90.6], ids=["in range", "nearer"])
def test_periodic_pattern_has_no_disparity(is_chessboard, period, disparity):
    y, x = np.indices(SHAPE) * 2 * np.pi / period
    pattern = 130 + 100 * np.clip(3 * np.sin(x) * (np.sin(y) if is_chessboard else 1), -1, 1)
    pair = create_pair(create_rectangle_mask(180, 100), pattern[..., None], disparity)
    assert all(math.isnan(measure_pixel(pair, (u, 57)).disparity) for u in range(180, 220, 7))


@SURFACES
def test_object_nearer_than_search_range_has_no_disparity_until_range_is_extended(surface):
    pair = create_pair(SQUARE, surface, disparity=90)
    assert math.isnan(measure_pixel(pair).disparity)
    assert_disparity(measure_pixel(pair, max_disparity=100), 90)


@pytest.mark.parametrize("distance", [3, 8, 14])
def test_wall_that_the_object_hides_from_the_other_view_has_no_disparity(distance):
    assert math.isnan(measure_pixel(create_pair(SQUARE), (CENTER[0] - 15 - distance, CENTER[1])).disparity)


@pytest.mark.parametrize("offset", [(19, 0), (0, 19), (0, -20)])
def test_visible_wall_beside_the_object_gets_the_walls_disparity(offset):
    assert_disparity(measure_pixel(create_pair(SQUARE), np.add(CENTER, offset).tolist()), WALL_DISPARITY)


@pytest.mark.parametrize("offset", [(19, 0), (-20, 0), (0, 19)])
def test_plain_sky_beside_the_object_has_no_disparity(offset):
    pair = create_pair(SQUARE, wall=(170, 200, 240))
    assert math.isnan(measure_pixel(pair, np.add(CENTER, offset).tolist()).disparity)


def test_plain_gap_between_two_poles_has_no_disparity():
    poles = create_rectangle_mask(60, 999) & ~create_rectangle_mask(40, 999)
    assert math.isnan(measure_pixel(create_pair(poles, wall=(170, 200, 240))).disparity)


@SURFACES
@pytest.mark.parametrize(
    "convert",
    [
        lambda view: view.astype(np.uint16) * 4,
        lambda view: view / 255,
        lambda view: view[..., 0],
        lambda view: view[..., ::-1],
        lambda view: np.pad(view, ((0, 0), (0, 9), (0, 0)))[:, :-9],
    ],
    ids=["uint16", "float", "gray", "reversed channels", "padded rows"],
)
def test_disparity_is_independent_of_pixel_format(surface, convert):
    assert_disparity(measure_pixel(transform_views(create_pair(SQUARE, surface), convert)))


@SURFACES
def test_color_view_matches_gray_view(surface):
    pair = create_pair(SQUARE, np.add(surface, (0, 150, 150)).clip(0, 255))
    assert_disparity(measure_pixel(pair._replace(right=cv2.cvtColor(pair.right, cv2.COLOR_RGB2GRAY))))


@SURFACES
@pytest.mark.parametrize("gains", [0.6, 1.2, (0.8, 1.0, 1.2)])
def test_disparity_is_independent_of_exposure_and_white_balance(surface, gains):
    pair = create_pair(SQUARE, surface)
    assert_disparity(
        measure_pixel(pair._replace(right=(pair.right * np.array(gains)).clip(0, 255).astype(np.uint8)))
    )


@pytest.mark.parametrize("row_offset", [-1, 0.5, 1])
def test_row_offset_keeps_disparity_and_increases_sigma(row_offset):
    aligned, offset = (
        measure_pixel(create_pair(SQUARE, create_textured_surface(), row_offset=each))
        for each in (0, row_offset)
    )
    assert_disparity(offset)
    assert offset.disparity_sigma > 3 * aligned.disparity_sigma


@SURFACES
def test_right_reference_gives_the_same_disparity(surface):
    pixel = CENTER[0] - round(DISPARITY), CENTER[1]
    pair = create_pair(SQUARE, surface)._replace(mask=create_rectangle_mask(30, 30, pixel))
    assert_disparity(measure_pixel(pair, pixel, reference="right"))


@SURFACES
def test_principal_point_offset_allows_negative_disparity(surface):
    calibration = Calibration(250, 250, 160, 60, 0.1, cx_right=200)
    pair = create_pair(SQUARE, surface, DISPARITY - 40, wall_disparity=WALL_DISPARITY - 40)
    assert_disparity(measure_pixel(pair, calibration=calibration), DISPARITY - 40)


@pytest.mark.slow
@SURFACES
def test_4k_view_gives_disparity_in_its_own_pixels(surface):
    pair = create_pair(create_rectangle_mask(60, 60), surface)
    wall = cv2.resize(create_textured_surface((128, 128, 128), seed=3), (3840, 2160))
    left, right, mask = wall.copy(), np.roll(wall, -40, axis=1), np.zeros((2160, 3840), bool)
    mask[1000:1240, 2000:2240] = True
    left[mask] = right[np.roll(mask, -301, axis=1)] = cv2.resize(
        pair.left[30:90, 170:230], (240, 240)
    ).reshape(-1, 3)
    assert_disparity(measure_pixel(LayeredPair(left, right, mask), (2120, 1120)), 301, tolerance=0.5)


def test_slanted_surface_gets_the_disparity_of_the_pixel():
    left = create_textured_surface()
    # disparity = 20 + 0.1 · (x − 200) + 0.2 · (y − 60)
    right = cv2.warpAffine(left, np.array([[0.9, -0.2, 12], [0, 1, 0]]), SHAPE[::-1])
    assert_disparity(measure_pixel(LayeredPair(left, right, SQUARE), (205, 65)), 21.5)


def test_plain_sphere_is_nearer_than_its_outline():
    rig = SimulatedRig.from_shape((240, 320))
    frame = render_frame(
        create_wall_scene(1, "sphere", 50, distance=1, is_textured=False, focal_length=250), 0, rig
    )
    v, u = np.unravel_index(frame.disparity.argmax(), frame.disparity.shape)
    pair = LayeredPair(frame.left, frame.right, frame.get_mask("object"))
    detection = measure_pixel(pair, (int(u), int(v)), calibration=frame.calibration)
    assert_disparity(detection, 25, tolerance=1.2)  # The outline has 22.7.


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.integers(32, 70),
    st.integers(32, 200),
    st.floats(0, 1),
    st.floats(0, 1),
    st.sampled_from(["left", "right"]),
)
def test_unrelated_views_have_no_disparity_at_any_pixel(height, width, x, y, reference):
    left, right = np.random.default_rng(width).integers(256, size=(2, height, width, 3), dtype=np.uint8)
    pair, pixel = (
        LayeredPair(left, right, np.ones((height, width), bool)),
        (x * (width - 1), y * (height - 1)),
    )
    assert math.isnan(measure_pixel(pair, pixel, reference=reference).disparity)


def test_gap_between_two_poles_does_not_get_their_disparity_against_the_dense_map():
    gap, gray = create_rectangle_mask(40, 999), (170, 200, 240)
    pair = create_pair(create_rectangle_mask(60, 999) & ~gap, wall=gray)
    frame = create_frame(pair.left, pair.right)
    ones = np.ones(frame.views.disparity_shape, np.float32)
    frame = replace(frame, get_disparity_map=lambda: DisparityMap(WALL_DISPARITY * ones, ones))
    assert math.isnan(estimate_ranges(frame, [create_detection(frame, gap)])[0].disparity)
