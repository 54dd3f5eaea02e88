"""Publishers for the node's input topics."""

import posixpath
from collections.abc import Mapping
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.publisher import PublisherEventCallbacks
from sensor_msgs.msg import CameraInfo, Image

from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.pipeline.settings import NodeSettings
from stereosal_ros.ros.messages import MESSAGE_FACTORY, try_publish
from stereosal_ros.ros.tools.session import Session

DEFAULT_NODE_SETTINGS = NodeSettings()
DEFAULT_FRAME_ID = "left_optical"


class CameraPublisher:
    """Publishes images, and camera_info for each camera in `cameras`."""

    def __init__(
        self,
        session: Session,
        cameras: StereoCameraModel | None = None,
        topics: Mapping[str, Any] | None = None,
        qos: Any = 10,
        namespace: str = "",
    ) -> None:
        """`topics` gives the message type of the left image and of any second one."""
        self.cameras = cameras or StereoCameraModel()
        self._node = session.node
        topics = topics or {DEFAULT_NODE_SETTINGS.left_topic: Image, DEFAULT_NODE_SETTINGS.right_topic: Image}
        #: Messages that the middleware rejected.
        self.unsent_count = 0
        # The default callbacks warn of a mismatch until the node has adapted its QoS.
        event_callbacks = PublisherEventCallbacks(use_default_callbacks=False)
        self.image_publishers = [
            self._node.create_publisher(
                message_type, posixpath.join(namespace, topic), qos, event_callbacks=event_callbacks
            )
            for topic, message_type in topics.items()
        ]
        self._info_publishers = [
            self._node.create_publisher(CameraInfo, posixpath.join(namespace, topic), 10)
            for topic in (DEFAULT_NODE_SETTINGS.left_info_topic, DEFAULT_NODE_SETTINGS.right_info_topic)
        ]

    def has_subscribers(self) -> bool:
        return all(publisher.get_subscription_count() for publisher in self.image_publishers)

    def publish_frame(self, stamp_ns: int, *views: Any, frame_id: str = DEFAULT_FRAME_ID) -> None:
        """Each view is an array, a message that gets this header, or None where there is no image."""
        header = MESSAGE_FACTORY.create_header(stamp_ns, frame_id)
        if not views or views[0] is not None:
            for publisher, camera in zip(self._info_publishers, self.cameras, strict=True):
                if camera:
                    self.unsent_count += not try_publish(
                        publisher, MESSAGE_FACTORY.create_camera_info(header, camera)
                    )
        for publisher, view in zip(self.image_publishers, views, strict=False):
            if view is not None:
                message = MESSAGE_FACTORY.create_image(header, view) if isinstance(view, np.ndarray) else view
                message.header = header
                self.unsent_count += not try_publish(publisher, message)

    def wait_for_acknowledgments(self, timeout: float = 5) -> None:
        """Wait until reliable subscribers have acknowledged all images."""
        for publisher in self.image_publishers:
            publisher.wait_for_all_acked(Duration(seconds=timeout))

    def destroy_publishers(self) -> None:
        for publisher in (*self.image_publishers, *self._info_publishers):
            self._node.destroy_publisher(publisher)
