"""Publishes transforms over real DDS. It needs tf2_msgs."""

from geometry_msgs.msg import TransformStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from scipy.spatial.transform import Rotation
from tf2_msgs.msg import TFMessage

from stereosal_ros.ros.messages import MESSAGE_FACTORY


class TfPublisher:
    def __init__(self, ros):
        self._publisher = ros.node.create_publisher(TFMessage, "/tf", 100)
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._static_publisher = ros.node.create_publisher(TFMessage, "/tf_static", latched)

    def publish_transform(self, parent_frame, child_frame, matrix, stamp_ns=None):
        """Without `stamp_ns`, the transform is static."""
        header = MESSAGE_FACTORY.create_header(stamp_ns or 0, parent_frame)
        message = TransformStamped(header=header, child_frame_id=child_frame)
        translation, rotation = message.transform.translation, message.transform.rotation
        translation.x, translation.y, translation.z = matrix[:3, 3].tolist()
        rotation.x, rotation.y, rotation.z, rotation.w = (
            Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist()
        )
        publisher = self._static_publisher if stamp_ns is None else self._publisher
        publisher.publish(TFMessage(transforms=[message]))
