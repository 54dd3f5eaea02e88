import numpy as np
import pytest

from stereosal_ros.visualization.drawing import OBJECT_COLOR, TARGET_COLOR, VELOCITY_COLOR
from stereosal_ros.visualization.top_view import MapObject, TopView

SIDE, CENTER = 300, 150
Z_UP_POSE = np.array([[0, 0, 1, 5], [-1, 0, 0, 2], [0, -1, 0, 1], [0, 0, 0, 1]], float)


def find_color(image, color):
    """Return the mean x and y of the pixels that have `color`."""
    return np.argwhere((image == color).all(axis=2)).mean(axis=0)[::-1]


def create_object(pose, center, **fields):
    return MapObject(1, pose[:3] @ (*center, 1), 0.4, **fields)


@pytest.mark.parametrize("pose", [np.eye(4), Z_UP_POSE], ids=["optical world", "z-up world"])
def test_object_ahead_and_right_is_drawn_up_and_right(pose):
    objects = [create_object(pose, (1, 0.7, 2), velocity=pose[:3, :3] @ (-1, 0, 0))]
    image = TopView().draw(pose, 1.0, objects, SIDE)
    x, y = find_color(image, OBJECT_COLOR)
    assert CENTER - y == pytest.approx(2 * (x - CENTER), rel=0.15)
    assert x > CENTER + 30
    arrow_x, arrow_y = find_color(image, VELOCITY_COLOR)
    assert (arrow_x < x - 20, abs(arrow_y - y) < 8) == (True, True)


def test_distant_target_is_inside_map():
    objects = [create_object(np.eye(4), (0.3 * index, 0, 1)) for index in range(8)]
    objects.append(create_object(np.eye(4), (0, 0, 30), is_target=True))
    is_target_color = (TopView().draw(np.eye(4), 1.0, objects, SIDE) == TARGET_COLOR).all(axis=2)
    assert 5 < np.argwhere(is_target_color)[:, 0].min() < 60


@pytest.mark.parametrize("is_pose_lost", [False, True])
def test_trajectory_is_interrupted_while_pose_is_lost(is_pose_lost):
    view, end_pose = TopView(), np.eye(4)
    end_pose[2, 3] = 0.8
    for pose in (np.eye(4), None if is_pose_lost else np.eye(4), end_pose):
        image = view.draw(pose, 1.0, [], SIDE)
    assert (image[CENTER + 60, CENTER, 2] > 200) != is_pose_lost


def test_map_without_any_pose_has_requested_size():
    assert TopView().draw(None, 0.0, [], 101).shape == (101, 101, 3)
