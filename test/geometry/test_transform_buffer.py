"""Lookups in the frame tree and in time."""

import numpy as np
import pytest

from stereosal_ros.errors import PoseError
from stereosal_ros.geometry.transform_buffer import (
    MAX_FRAME_COUNT,
    LateTransformError,
    TransformBuffer,
    TransformLookupError,
)
from stereosal_ros.geometry.transforms import create_transform

MILLISECOND = 1_000_000


def create_planar_pose(x, yaw=0.0):
    return create_transform((x, 0, 0), (0, 0, np.sin(yaw / 2), np.cos(yaw / 2)))


def add_motion(buffer, times_ms):
    """Move `base` at 1 m/s and 1 rad/s."""
    for time_ms in times_ms:
        buffer.set_transform(
            "odom", "base", create_planar_pose(time_ms / 1e3, time_ms / 1e3), time_ms * MILLISECOND
        )


@pytest.fixture
def buffer():
    buffer = TransformBuffer()
    buffer.set_transform("/base", "/camera", create_planar_pose(0.5))
    buffer.set_transform("base", "laser", create_planar_pose(0.2, np.pi / 2))
    add_motion(buffer, [2000, 2200, 2100])
    return buffer


@pytest.mark.parametrize("time_ms", [1950, 2000, 2030, 2100, 2180, 2200, 2250])
def test_lookup_within_the_tolerance_follows_constant_velocity(buffer, time_ms):
    expected = create_planar_pose(time_ms / 1e3, time_ms / 1e3) @ create_planar_pose(0.5)
    assert buffer.lookup_transform("odom", "camera", time_ms * MILLISECOND) == pytest.approx(expected)
    assert buffer.lookup_transform("camera", "/odom", time_ms * MILLISECOND) == pytest.approx(
        np.linalg.inv(expected)
    )


def test_lookup_between_siblings_needs_no_transform_above_their_parent(buffer):
    assert buffer.lookup_transform("laser", "camera", 0)[:3, 3] == pytest.approx([0, -0.3, 0])


def test_lookup_without_stamp_returns_the_newest_transform(buffer):
    assert buffer.lookup_transform("odom", "base", None)[0, 3] == pytest.approx(2.2)


def test_lookup_outside_the_tolerance_or_in_a_gap_raises(buffer):
    with pytest.raises(LateTransformError, match="newest transform from 'base' to 'odom'"):
        buffer.lookup_transform("odom", "camera", 2251 * MILLISECOND)
    with pytest.raises(TransformLookupError, match="oldest transform"):
        buffer.lookup_transform("odom", "camera", 1949 * MILLISECOND)
    add_motion(buffer, [6000])
    with pytest.raises(TransformLookupError, match="gap"):
        buffer.lookup_transform("odom", "camera", 4000 * MILLISECOND)


def test_lookup_of_unconnected_frames_names_their_roots(buffer):
    with pytest.raises(TransformLookupError, match="root frames are 'odom' and 'map'"):
        buffer.lookup_transform("map", "camera", None)


def test_extrapolation_does_not_amplify_the_noise_of_close_samples(buffer):
    buffer.set_transform("odom", "base", create_planar_pose(2.205, 2.2), 2201 * MILLISECOND)
    assert buffer.lookup_transform("odom", "base", 2250 * MILLISECOND)[0, 3] == pytest.approx(2.25, abs=0.01)


def test_backward_time_jump_clears_stamped_transforms_and_keeps_static_ones(buffer):
    buffer.set_transform("map", "odom", np.eye(4), 2200 * MILLISECOND)
    add_motion(buffer, [0])
    assert buffer.lookup_transform("odom", "camera", 0)[0, 3] == pytest.approx(0.5)
    for target_frame, stamp_ns in (("odom", 2100 * MILLISECOND), ("map", None)):
        with pytest.raises(TransformLookupError):
            buffer.lookup_transform(target_frame, "camera", stamp_ns)


def test_old_samples_and_frames_are_evicted_but_static_ones_are_not(buffer):
    add_motion(buffer, range(3000, 14_000, 1000))
    with pytest.raises(TransformLookupError, match="oldest"):
        buffer.lookup_transform("odom", "base", 2100 * MILLISECOND)
    for index in range(MAX_FRAME_COUNT + 1):
        buffer.set_transform("camera", f"tag_{index}", np.eye(4), 0)
    with pytest.raises(TransformLookupError):
        buffer.lookup_transform("camera", "tag_0", 0)
    assert buffer.lookup_transform("base", f"tag_{MAX_FRAME_COUNT}", 0)[0, 3] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("parent_frame", "child_frame", "reason"),
    [("camera", "odom", "loop"), ("base", "base", "loop"), ("", "base", "must not be empty")],
)
def test_invalid_frame_names_are_rejected_and_change_nothing(buffer, parent_frame, child_frame, reason):
    with pytest.raises(PoseError, match=reason):
        buffer.set_transform(parent_frame, child_frame, np.eye(4))
    assert buffer.lookup_transform("odom", "base", None)[0, 3] == pytest.approx(2.2)
