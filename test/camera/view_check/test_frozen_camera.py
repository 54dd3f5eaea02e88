import cv2
import numpy as np
import pytest
from support.rigs import load_kitti_pair, load_motorcycle, shift_view

from stereosal_ros.camera.view_check.frozen_camera import FrozenCameraDetector
from stereosal_ros.sample_data.synthetic import add_gaussian_noise


def detect_sides(pairs, noise_sigma=0):
    detector, rng = FrozenCameraDetector(), np.random.default_rng(0)
    return [
        detector.detect_frozen_side(
            *(add_gaussian_noise(view, rng, noise_sigma) if noise_sigma else view for view in pair)
        )
        for pair in pairs
    ]


def load_views():
    return [np.ascontiguousarray(view[::2, ::2, 1]) for view in load_motorcycle()[:2]]


def create_pan(offsets):
    return [[shift_view(view, dx=offset) for view in load_views()] for offset in offsets]


def draw_disc(x):
    return [
        cv2.circle(view, (x - disparity, 60), 8, 255, -1)
        for view, disparity in zip(load_views(), (0, 20), strict=True)
    ]


def freeze_side(pairs, side, frozen_indices):
    view_index = ("left", "right").index(side)
    pairs = [list(pair) for pair in pairs]
    for index in frozen_indices:
        pairs[index][view_index] = pairs[index - 1][view_index]
    return pairs


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("noise_sigma", [0, 3])
def test_frozen_side_is_named_from_first_repeated_image_until_it_resumes(side, noise_sigma):
    # The pan stops before the camera resumes, so the resuming camera alone changes.
    pairs = freeze_side(create_pan([0, 3, 6, 9, 9, 9, 9, 9]), side, range(2, 6))
    assert detect_sides(pairs, noise_sigma) == [None] * 2 + [side] * 4 + [None] * 2


@pytest.mark.parametrize("side", ["left", "right"])
def test_small_moving_object_reveals_frozen_side(side):
    pairs = freeze_side([draw_disc(x) for x in range(150, 174, 4)], side, range(2, 6))
    assert detect_sides(pairs, 1) == [None] * 2 + [side] * 4


def test_slow_pan_reveals_frozen_side_within_one_pixel():
    pairs = freeze_side(create_pan(np.arange(12) * 0.07), "right", range(1, 12))
    assert detect_sides(pairs, 2)[-1] == "right"


@pytest.mark.parametrize("noise_sigma", [0, 2, 8])
def test_live_cameras_are_not_reported(noise_sigma):
    left, right = load_views()
    sequences = {
        "static": [(left, right)] * 5,
        "pan that starts and stops": create_pan([0, 0, 0.2, 1, 8, 30, 30, 30]),
        "object that enters the left view first": [draw_disc(x) for x in range(-12, 40, 6)],
        "exposure change of one camera": [
            (cv2.convertScaleAbs(left, alpha=gain), right) for gain in (1, 1.3, 0.6, 1)
        ],
    }
    for name, pairs in sequences.items():
        assert not any(detect_sides(pairs, noise_sigma)), name


def test_real_drive_is_reported_only_with_frozen_camera(data_directory):
    pairs = [load_kitti_pair(data_directory, index) for index in range(4)]
    assert detect_sides(pairs) == [None] * 4
    assert detect_sides(freeze_side(pairs, "left", (2, 3))) == [None, None, "left", "left"]
