"""TF and pose messages of `rosbags`, for a robot that moves in the xy plane."""

import math

import numpy as np

from stereosal_ros.offline.writers.bag import MESSAGE_FACTORY
from support.recordings import FIRST_NS, PERIOD_NS, create_stereo_messages, render_views

#: The rotation of an optical frame in a body frame (REP 103), as (x, y, z, w).
OPTICAL_QUATERNION = (-0.5, 0.5, -0.5, 0.5)
IDENTITY_QUATERNION = (0.0, 0.0, 0.0, 1.0)

create_message = MESSAGE_FACTORY.create


def create_yaw_quaternion(yaw):
    return 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)


def create_tf_message(stamp_ns, parent_frame, child_frame, translation, quaternion=IDENTITY_QUATERNION):
    transform = create_message(
        "geometry_msgs/Transform",
        translation=_create_vector("Vector3", translation),
        rotation=_create_vector("Quaternion", quaternion),
    )
    header = MESSAGE_FACTORY.create_header(stamp_ns, parent_frame)
    stamped = create_message(
        "geometry_msgs/TransformStamped", header=header, child_frame_id=child_frame, transform=transform
    )
    return create_message("tf2_msgs/TFMessage", transforms=[stamped])


def create_pose_message(stamp_ns, parent_frame, translation, quaternion=IDENTITY_QUATERNION):
    pose = create_message(
        "geometry_msgs/Pose",
        position=_create_vector("Point", translation),
        orientation=_create_vector("Quaternion", quaternion),
    )
    return create_message(
        "geometry_msgs/PoseStamped", header=MESSAGE_FACTORY.create_header(stamp_ns, parent_frame), pose=pose
    )


def create_odometry_message(stamp_ns, parent_frame, child_frame, translation, quaternion=IDENTITY_QUATERNION):
    stamped = create_pose_message(stamp_ns, parent_frame, translation, quaternion)
    zero, covariance = _create_vector("Vector3", (0, 0, 0)), np.zeros(36)
    twist = create_message("geometry_msgs/Twist", linear=zero, angular=zero)
    return create_message(
        "nav_msgs/Odometry",
        header=stamped.header,
        child_frame_id=child_frame,
        pose=create_message("geometry_msgs/PoseWithCovariance", pose=stamped.pose, covariance=covariance),
        twist=create_message("geometry_msgs/TwistWithCovariance", twist=twist, covariance=covariance),
    )


def create_driving_rows(log_delay_ns=0, pose_count=5, speed=1.0, frame_count=4):
    """Return the rows of a bag whose poses lie halfway between its images. /tf_static is logged last."""
    rows = list(create_stereo_messages(frame_count, scene=lambda index: render_views(0)))
    for index in range(pose_count):
        stamp_ns, position = FIRST_NS + index * PERIOD_NS - PERIOD_NS // 2, (speed * (index - 0.5) / 10, 0, 0)
        messages = {
            "/tf": create_tf_message(stamp_ns, "odom", "base", position),
            "/robot/odom": create_odometry_message(stamp_ns, "odom", "base", position),
            "/pose": create_pose_message(stamp_ns, "odom", position),
        }
        rows += [(topic, message, stamp_ns + log_delay_ns) for topic, message in messages.items()]
    static_message = create_tf_message(0, "base", "camera", (0.2, 0, 1), OPTICAL_QUATERNION)
    return [*sorted(rows, key=lambda row: row[2]), ("/tf_static", static_message, FIRST_NS + 10**9)]


def _create_vector(type_name, values):
    return create_message(f"geometry_msgs/{type_name}", **dict(zip("xyzw", map(float, values), strict=False)))
