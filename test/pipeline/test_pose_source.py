"""Camera poses from TF, Odometry and PoseStamped messages."""

import numpy as np
import pytest
from support.poses import (
    OPTICAL_QUATERNION,
    create_odometry_message,
    create_pose_message,
    create_tf_message,
    create_yaw_quaternion,
)

from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.pipeline.pose_source import INVALID_POSE, POSE_LATE, POSE_MISSING, PoseSource

SECOND = 1_000_000_000
#: The robot is at x = 1.5 and faces +y. Its camera is 0.2 m ahead of it and 1 m high.
EXPECTED_POSE = np.array([[1, 0, 0, 1.5], [0, 0, 1, 0.2], [0, -1, 0, 1], [0, 0, 0, 1]])
FACING_Y = create_yaw_quaternion(np.pi / 2)


def create_source(**settings):
    source = PoseSource(StreamSettings(**settings))
    source.add_tf_message(
        create_tf_message(0, "base", "camera", (0.2, 0, 1), OPTICAL_QUATERNION), is_static=True
    )
    return source


def test_source_without_settings_returns_neither_pose_nor_diagnostic():
    lookup = create_source().get_pose("camera", 0)
    assert lookup.matrix is lookup.diagnostic is None


def test_tf_pose_is_missing_then_interpolated_then_late():
    source = create_source(world_frame="odom")
    assert source.get_pose("camera", SECOND).diagnostic.code == POSE_MISSING
    for time in (1, 2):
        source.add_tf_message(create_tf_message(time * SECOND, "odom", "base", (time, 0, 0), FACING_Y))
    assert source.get_pose("camera", 3 * SECOND // 2).matrix == pytest.approx(EXPECTED_POSE)
    lookup = source.get_pose("camera", 3 * SECOND)
    assert (lookup.matrix, lookup.diagnostic.code) == (None, POSE_LATE)
    assert source.lookup_transform("odom", "base", None).matrix[0, 3] == 2


def test_odometry_is_chained_to_the_camera_and_the_world_frame_through_tf():
    source = create_source(pose_topic="/odom")
    assert "pose_topic=/odom" in source.get_pose("camera", SECOND).diagnostic.message
    for time in (1, 2):
        source.add_pose_message(
            create_odometry_message(time * SECOND, "odom", "base", (time, 0, 0), FACING_Y)
        )
    assert source.get_pose("camera", 3 * SECOND // 2).matrix == pytest.approx(EXPECTED_POSE)
    assert source.world_frame == "odom"
    assert "connects 'other' to 'base'" in source.get_pose("other", SECOND).diagnostic.message
    source.settings = source.settings.replace(world_frame="map")
    assert source.get_pose("camera", SECOND).diagnostic.code == POSE_MISSING
    source.add_tf_message(create_tf_message(0, "map", "odom", (10, 0, 0)), is_static=True)
    assert source.get_pose("camera", SECOND).matrix[0, 3] == pytest.approx(11)


def test_pose_stamped_is_the_optical_frame_unless_pose_frame_is_set():
    source = create_source(pose_topic="/pose")
    source.add_pose_message(create_pose_message(SECOND, "map", (1.5, 0, 0), FACING_Y))
    assert source.get_pose("camera", SECOND).matrix[:3, 2:] == pytest.approx(
        np.array([[0, 1.5], [0, 0], [1, 0]])
    )
    source.settings = source.settings.replace(pose_frame="base")
    assert source.get_pose("camera", SECOND).matrix == pytest.approx(EXPECTED_POSE)


def test_changed_pose_topic_discards_the_previous_poses():
    source = create_source(pose_topic="/a")
    source.add_pose_message(create_pose_message(SECOND, "map", (1, 0, 0)))
    source.settings = source.settings.replace(pose_topic="/b")
    source.add_pose_message(create_pose_message(2 * SECOND, "map", (5, 0, 0)))
    assert source.get_pose("camera", SECOND).matrix is None


def test_malformed_message_is_reported_until_a_valid_one_arrives():
    source = create_source(pose_topic="/pose")
    assert (
        source.add_pose_message(create_pose_message(0, "map", (0, 0, 0), (0, 0, 0, 0))).code == INVALID_POSE
    )
    assert "must have norm 1" in source.get_pose("camera", 0).diagnostic.message
    assert source.add_pose_message(create_pose_message(0, "map", (0, 0, 0))) is None
    assert "malformed" not in source.get_pose("camera", SECOND).diagnostic.message


def test_malformed_transform_does_not_discard_the_others_of_its_message():
    source, message = create_source(world_frame="odom"), create_tf_message(0, "base", "arm", (np.nan, 0, 0))
    message.transforms += create_tf_message(0, "odom", "base", (1.5, 0, 0), FACING_Y).transforms
    assert "the transform of 'arm' is malformed" in source.add_tf_message(message).message
    assert source.get_pose("camera", 0).matrix == pytest.approx(EXPECTED_POSE)
