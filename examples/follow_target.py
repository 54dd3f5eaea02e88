"""Turns a mobile base toward the target, and stops it when there is none."""

import rclpy
from geometry_msgs.msg import TwistStamped, Vector3Stamped


def publish_yaw_rate(yaw_rate):
    command = TwistStamped()
    command.header.stamp, command.header.frame_id = node.get_clock().now().to_msg(), "base_link"
    command.twist.angular.z = yaw_rate
    publisher.publish(command)
    watchdog.reset()


rclpy.init()
node = rclpy.create_node("follow_target")
publisher = node.create_publisher(TwistStamped, "cmd_vel", 1)
watchdog = node.create_timer(0.5, lambda: publish_yaw_rate(0.0))
# The optical frame's x points right, and a positive yaw turns left.
node.create_subscription(
    Vector3Stamped, "stereosal/gaze_direction", lambda ray: publish_yaw_rate(-ray.vector.x), 1
)
rclpy.spin(node)
