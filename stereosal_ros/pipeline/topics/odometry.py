"""`~/odometry`: the camera's pose and velocity from visual odometry."""

from typing import Any

import cv2
import numpy as np

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.geometry.transforms import get_quaternion, invert_transform
from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.pipeline.topics.factory import MessageFactory

#: Appended to the optical frame's name, it names that frame as it was at the first image.
ODOMETRY_FRAME_SUFFIX = "_odom"
#: Makes a filter ignore the twist of the first pose, which has no predecessor.
UNKNOWN_VARIANCE = 1e6


def build_odometry(output: PipelineOutput, factory: MessageFactory, _header: Any) -> Any:
    """The twist is in the optical frame, as Odometry specifies. Covariances are not estimated, and are 0."""
    if (pose := output.result.pose) is None or output.has_pose_source:
        return None
    linear = angular = np.zeros(3)
    twist_covariance = UNKNOWN_VARIANCE * np.eye(6).ravel()
    previous_pose = output.result.previous_pose
    if previous_pose and (interval := output.stamp_ns / NANOSECONDS_PER_SECOND - previous_pose[0]) > 0:
        backward_step = invert_transform(pose) @ previous_pose[1]
        rate = 1 / interval
        linear, angular = (
            -rate * backward_step[:3, 3],
            -rate * cv2.Rodrigues(backward_step[:3, :3])[0].ravel(),
        )
        twist_covariance = np.zeros(36)
    twist = factory.create(
        "geometry_msgs/Twist",
        linear=factory.create_xyz("geometry_msgs/Vector3", linear),
        angular=factory.create_xyz("geometry_msgs/Vector3", angular),
    )
    return factory.create(
        "nav_msgs/Odometry",
        header=factory.create_header(output.stamp_ns, output.frame_id + ODOMETRY_FRAME_SUFFIX),
        child_frame_id=output.frame_id,
        pose=factory.create(
            "geometry_msgs/PoseWithCovariance",
            pose=factory.create_pose(pose[:3, 3], get_quaternion(pose)),
            covariance=np.zeros(36),
        ),
        twist=factory.create("geometry_msgs/TwistWithCovariance", twist=twist, covariance=twist_covariance),
    )
