import itertools

import cv2
import numpy as np
import pytest
from support.rigs import CALIBRATION, load_kitti_pair, load_motorcycle, shift_view

from stereosal_ros.camera.view_check.epipolar import ViewStatus, check_epipolar_geometry
from stereosal_ros.io.images import read_image

MIN_VALID_DISPARITY = CALIBRATION.disparity_at_infinity


def add_noise(view, gain, noise, seed):
    return np.clip(view * gain + np.random.default_rng(seed).normal(0, noise, view.shape), 0, 255).astype(
        np.uint8
    )


@pytest.mark.slow
def test_real_pairs_are_valid_and_their_faults_are_detected(data_directory):
    directories = sorted(path for path in (data_directory / "middlebury").iterdir() if path.is_dir())
    pairs = [
        (read_image(directory / "view1.png"), read_image(directory / "view5.png"))
        for directory in directories
    ]
    for left, right in [*pairs, load_kitti_pair(data_directory, 0), load_kitti_pair(data_directory, 7)]:
        assert check_epipolar_geometry(left, right).status is ViewStatus.VALID
        assert check_epipolar_geometry(right, left).status is ViewStatus.SWAPPED
        assert check_epipolar_geometry(right, left, may_be_verged=True).status is ViewStatus.SWAPPED
        for dy in (-3, 25):
            assert check_epipolar_geometry(left, shift_view(right, dy=dy)).status is ViewStatus.MISALIGNED


@pytest.mark.parametrize(
    "transform",
    [
        lambda view, side: view,
        lambda view, side: view.astype(np.uint16) * 16,
        lambda view, side: (view / 255).astype(np.float32),
        lambda view, side: cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) if side else view,
        lambda view, side: add_noise(view, 0.6 if side else 1, 10, side),
        lambda view, side: add_noise(view, 0.05, 2, side),
        lambda view, side: cv2.blur(view, (21, 5)),
        lambda view, side: shift_view(view, dy=0.7 * side),
        lambda view, side: cv2.resize(view, (1920, 1080)),
        lambda view, side: cv2.resize(view, (160, 120), interpolation=cv2.INTER_AREA),
    ],
    ids=["plain", "12 bits", "float", "one gray", "noisy", "dark", "blurred", "row offset", "large", "small"],
)
def test_order_is_detected_despite_image_degradation(transform):
    left, right = (transform(view, side) for side, view in enumerate(load_motorcycle()[:2]))
    min_valid_disparity = MIN_VALID_DISPARITY * left.shape[1] / 740
    assert check_epipolar_geometry(left, right, min_valid_disparity).status is ViewStatus.VALID
    assert check_epipolar_geometry(right, left, min_valid_disparity).status is ViewStatus.SWAPPED


def test_verged_rig_is_not_reported_as_swapped():
    left, right = load_motorcycle()[0], shift_view(load_motorcycle()[1], dx=40)
    assert check_epipolar_geometry(left, right, MIN_VALID_DISPARITY - 40).status is ViewStatus.VALID
    assert check_epipolar_geometry(left, right, may_be_verged=True).status is ViewStatus.VALID


@pytest.mark.parametrize("shape", ["box", "disc", "dots"])
def test_order_is_detected_in_minimal_scene(shape):
    left = np.full((240, 320), 100, np.uint8)
    if shape == "dots":
        left = np.random.default_rng(0).integers(0, 2, left.shape, np.uint8) * 255
    elif shape == "box":
        left[80:130, 150:200] = 220
    else:
        cv2.circle(left, (170, 100), 22, 220, -1)
    right = np.roll(left, -14, axis=1)
    assert check_epipolar_geometry(left, right).status is ViewStatus.VALID
    assert check_epipolar_geometry(right, left).status is ViewStatus.SWAPPED


def test_featureless_views_are_inconclusive():
    blank = np.full((500, 740, 3), 9, np.uint8)
    dark = add_noise(blank, 1, 3, 0), add_noise(blank, 1, 3, 1)
    for pair in [
        (blank, blank),
        (blank, blank + 1),
        dark,
        (load_motorcycle()[0], dark[1]),
        (blank, load_motorcycle()[1]),
    ]:
        assert check_epipolar_geometry(*pair).status is ViewStatus.INCONCLUSIVE


def test_same_image_on_both_sides_is_identical():
    assert check_epipolar_geometry(load_motorcycle()[0], load_motorcycle()[0]).status is ViewStatus.IDENTICAL


def create_periodic_pattern(period, kind):
    y, x = np.indices((480, 640))
    patterns = {
        "chessboard": (x // period + y // period) % 2,
        "bricks": (y % period > 2) & ((x + y // period * period) % (2 * period) > 2),
        "dots": np.hypot(x % period - period / 2, y % period - period / 2) < period / 4,
    }
    return cv2.GaussianBlur((50 + 150 * patterns[kind]).astype(np.uint8), (0, 0), 0.8)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["chessboard", "bricks", "dots"])
def test_periodic_texture_gives_no_wrong_status(kind):
    for period, disparity in itertools.product((13, 27.3, 45, 71), (9.4, 58)):
        left = add_noise(create_periodic_pattern(period, kind), 1, 2, 0)
        right = add_noise(shift_view(create_periodic_pattern(period, kind), dx=-disparity), 1, 2, 1)
        assert check_epipolar_geometry(left, right).status in (ViewStatus.VALID, ViewStatus.INCONCLUSIVE)
        assert check_epipolar_geometry(right, left).status in (ViewStatus.SWAPPED, ViewStatus.INCONCLUSIVE)


@pytest.mark.parametrize("count", [15, 40, 100])
def test_hot_pixels_are_inconclusive(count):
    views = np.full((2, 480, 640), 4, np.uint8)
    rng = np.random.default_rng(count)
    views.flat[rng.integers(0, views.size, 2 * count)] = rng.integers(100, 256, 2 * count)
    assert (
        check_epipolar_geometry(*(add_noise(view, 1, 1, side) for side, view in enumerate(views))).status
        is ViewStatus.INCONCLUSIVE
    )


@pytest.mark.parametrize("disparity", [-0.5, 0.3, 3])
def test_distant_scene_has_no_parallax(disparity):
    assert (
        check_epipolar_geometry(load_motorcycle()[0], shift_view(load_motorcycle()[0], dx=disparity)).status
        is ViewStatus.NO_PARALLAX
    )


def test_small_near_object_determines_order_with_roi():
    left, right = load_motorcycle()[0].copy(), shift_view(load_motorcycle()[0], dx=-0.3)
    patch = cv2.resize(np.random.default_rng(0).integers(110, 135, (12, 12, 3), np.uint8), (90, 90))
    left[20:110, 300:390] = right[20:110, 290:380] = patch
    assert check_epipolar_geometry(left, right).status is ViewStatus.NO_PARALLAX
    assert (
        check_epipolar_geometry(left, right, roi_centers=[(345 / 740, 65 / 500)]).status is ViewStatus.VALID
    )
    assert (
        check_epipolar_geometry(right, left, roi_centers=[(335 / 740, 65 / 500)]).status is ViewStatus.SWAPPED
    )


def test_horizontal_offset_is_not_reported_as_swapped():
    assert (
        check_epipolar_geometry(load_motorcycle()[0], shift_view(load_motorcycle()[1], dx=40)).status
        is ViewStatus.DISPARITY_OFFSET
    )


def test_occlusions_detect_swap_when_both_orders_have_valid_disparities():
    left, right = load_motorcycle()[0][:, 40:], load_motorcycle()[1][:, :-40]
    assert check_epipolar_geometry(left, right, MIN_VALID_DISPARITY - 40).status is ViewStatus.VALID
    assert (
        check_epipolar_geometry(left[::-1], right[::-1], MIN_VALID_DISPARITY - 40).status is ViewStatus.VALID
    )
    assert check_epipolar_geometry(right, left, MIN_VALID_DISPARITY - 40).status is ViewStatus.SWAPPED


def test_flat_wall_that_is_plausible_in_both_orders_is_ambiguous():
    left = load_motorcycle()[0]
    assert check_epipolar_geometry(left, shift_view(left, dx=-4), -40).status is ViewStatus.AMBIGUOUS_ORDER


@pytest.mark.slow
@pytest.mark.parametrize("offset", [30, 60])
def test_real_swapped_pairs_with_cx_offset_are_never_valid(data_directory, offset):
    directories = sorted(path for path in (data_directory / "middlebury").iterdir() if path.is_dir())
    pairs = [(read_image(each / "view1.png"), read_image(each / "view5.png")) for each in directories]
    street_pairs = [load_kitti_pair(data_directory, index) for index in (2, 7)]
    for index, (left, right) in enumerate(pairs + street_pairs):
        left, right = left[:, offset:], right[:, :-offset]
        status = check_epipolar_geometry(left, right, -offset).status
        # A street has few sharp occlusions, and few corners on the ground.
        assert status is ViewStatus.VALID or (index >= len(pairs) and status is ViewStatus.AMBIGUOUS_ORDER)
        assert check_epipolar_geometry(right, left, -offset).status in (
            ViewStatus.SWAPPED,
            ViewStatus.AMBIGUOUS_ORDER,
        )
