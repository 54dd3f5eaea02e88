"""Subscriptions to the camera's topics."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from stereo_msgs.msg import DisparityImage

from stereosal_ros.camera.decoding import decode_image
from stereosal_ros.camera.frames import Frame
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.camera.stream import StereoFrame, StereoStream
from stereosal_ros.camera.synchronizer import StereoSynchronizer
from stereosal_ros.errors import SettingsError
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.pipeline.settings import NodeSettings
from stereosal_ros.ros.adaptive_subscription import AdaptiveSubscription
from stereosal_ros.ros.messages import SERIALIZED_STAMP, get_type_name

IMAGE_TYPES = [Image, CompressedImage]
_IMAGE_TYPE_NAMES = set(map(get_type_name, [*IMAGE_TYPES, DisparityImage]))


class CameraSubscriptions:
    """Subscribes to the topics of the `layout`, and passes synchronized frames to `on_stereo_frame`."""

    def __init__(self, node: Node, on_stereo_frame: Callable[[StereoFrame], object]) -> None:
        self.stream = StereoStream()
        self._node, self._on_stereo_frame = node, on_stereo_frame
        self._image_subscriptions: dict[Side, AdaptiveSubscription] = {}
        self._info_subscriptions: dict[Side, AdaptiveSubscription] = {}
        self._subscription_config: object = None
        #: Of the streams before a change of the topics, the layout or the front end.
        self._earlier_counts: Counter[str] = Counter()

    def apply_settings(
        self, stream_settings: StreamSettings, settings: NodeSettings, reload_calibration: bool = False
    ) -> None:
        """Resubscribe if necessary. Invalid settings raise before anything changes."""
        topic_names = [value for name, value in settings if name.endswith("_topic")]
        subscription_config = topic_names, settings.frontend, stream_settings.layout
        if subscription_config == self._subscription_config:
            self.stream.apply_settings(stream_settings, reload_calibration)
            return
        synchronizer_class, self._decode = _load_frontend(settings.frontend)
        topics = [
            self._node.resolve_topic_name(topic) for topic in (settings.left_topic, settings.right_topic)
        ]
        self.stream, self._earlier_counts = (
            StereoStream(stream_settings, stream_names=topics),
            self.get_counts(),
        )
        self.stream.synchronizer = synchronizer_class(self.stream.drop_counts)
        self._subscription_config = subscription_config
        for subscription in self._get_subscriptions():
            subscription.destroy_subscription()
        self._create_subscriptions(stream_settings, settings)

    def get_counts(self) -> Counter[str]:
        """Return the totals since the node's start, by their keys on /diagnostics."""
        stream = self.stream
        return self._earlier_counts + Counter(
            paired=stream.pair_count,
            restarts=stream.time_jump_count,
            **{f"received_{side}": count for side, count in stream.received_counts.items()},
            **{f"dropped_{cause}": count for cause, count in stream.drop_counts.items()},
        )

    def refresh_profiles(self) -> None:
        for subscription in self._get_subscriptions():
            subscription.refresh_profile()

    def diagnose_sync_failure(self) -> str:
        """Describe why no pairs arrive, with message counts and the existing image topics."""
        counts = ", ".join(
            f"{self.stream.received_counts[side]} on {subscription.topic}"
            f"{'' if subscription.has_publisher else ' (no publisher)'}"
            for side, subscription in self._image_subscriptions.items()
        )
        image_topics = [
            name
            for name, types in self._node.get_topic_names_and_types()
            if _IMAGE_TYPE_NAMES.intersection(types)
            and self._node.count_publishers(name)
            and not name.startswith(f"{self._node.get_fully_qualified_name()}/")
        ]
        return (
            f"{self.stream.diagnose_sync_failure()}. Received {counts}; {self.stream.pair_count} paired. "
            f"Image topics that exist: {', '.join(sorted(image_topics)) or 'none'}"
        )

    def _create_subscriptions(self, stream_settings: StreamSettings, settings: NodeSettings) -> None:
        second_topic, compression = (
            (settings.depth_topic, "compressedDepth")
            if stream_settings.has_range_image
            else (settings.right_topic, "compressed")
        )
        self._image_subscriptions = {
            "left": self._subscribe_to_images("left", settings.left_topic, "compressed")
        }
        self._info_subscriptions = {"left": self._subscribe_to_camera_info("left", settings.left_info_topic)}
        if stream_settings.is_paired:
            self._image_subscriptions["right"] = self._subscribe_to_images("right", second_topic, compression)
        if stream_settings.has_right_camera:
            self._info_subscriptions["right"] = self._subscribe_to_camera_info(
                "right", settings.right_info_topic
            )
        self.stream.topic = self._image_subscriptions["left"].topic

    def _subscribe_to_images(self, side: Side, topic: str, compression: str) -> AdaptiveSubscription:
        # Falls back to image_transport's compressed topic.
        topics = [topic, f"{self._node.resolve_topic_name(topic)}/{compression}"]
        is_disparity = side == "right" and self.stream.settings.layout == "disparity"
        message_types = [*IMAGE_TYPES, DisparityImage] if is_disparity else IMAGE_TYPES
        return AdaptiveSubscription(self._node, message_types, topics, partial(self._on_image, side))

    def _subscribe_to_camera_info(self, side: Side, topic: str) -> AdaptiveSubscription:
        topics = [topic]
        if side in self._image_subscriptions:
            # MultiSense publishes it under the image topic, and image_transport beside it.
            image_topic = self._image_subscriptions[side].topic.removesuffix("/compressed")
            topics += [f"{image_topic}/camera_info", f"{image_topic.rpartition('/')[0]}/camera_info"]
        previous_content = None

        def on_camera_info(serialized: bytes) -> None:
            # Most drivers repeat one calibration with every image, and deserializing it takes 0.2 ms.
            nonlocal previous_content
            if (content := serialized[SERIALIZED_STAMP.size :]) != previous_content:
                self.stream.set_camera_info(side, deserialize_message(serialized, CameraInfo))
                previous_content = content

        # A callback would occupy a core just as the image arrives, and Fast DDS would drop that image.
        return AdaptiveSubscription(
            self._node, [CameraInfo], topics, on_camera_info, depth=1, latched=True, on_demand=True, raw=True
        )

    def _on_image(self, side: Side, message: Any) -> None:
        try:
            for info_subscription in self._info_subscriptions.values():
                info_subscription.take_message()
        finally:  # A corrupt camera_info must not drop the image.
            if stereo_frame := self.stream.add_frame(side, Frame.from_message(message, self._decode)):
                self._on_stereo_frame(stereo_frame)

    def _get_subscriptions(self) -> list[AdaptiveSubscription]:
        return [*self._image_subscriptions.values(), *self._info_subscriptions.values()]


def _load_frontend(name: str) -> tuple[type[StereoSynchronizer], Callable[[Any], Any]]:
    """Return the synchronizer class and the decoder of the front end `name`."""
    if name == "builtin":
        return StereoSynchronizer, decode_image
    try:
        from stereosal_ros.ros.saliency_node.message_filters_frontend import (
            MessageFiltersSynchronizer,
            decode_with_bridge,
        )
    except ModuleNotFoundError as error:
        raise SettingsError(
            f"frontend={name} needs the ROS packages message_filters and cv_bridge: {error.name} is missing"
        ) from error
    return MessageFiltersSynchronizer, decode_with_bridge
