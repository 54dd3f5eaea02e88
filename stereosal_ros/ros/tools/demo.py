"""Publishes one stereo pair to the node over DDS, and collects its outputs."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.camera.frames import get_stamp_ns
from stereosal_ros.pipeline.topics import TOPICS
from stereosal_ros.ros.messages import get_message_class
from stereosal_ros.ros.tools.camera_publisher import CameraPublisher
from stereosal_ros.ros.tools.sandbox import Sandbox
from stereosal_ros.sample_data.motorcycle import StereoSample

_DEMO_TOPICS = {name: TOPICS[name] for name in ("targets", "overlay", "saliency", "near", "zero", "far")}
#: After this many outputs, one without ranges is accepted.
_MAX_OUTPUT_COUNT = 20


def run_node_on_sample(sample: StereoSample, on_line: Callable[[str], object]) -> dict[str, Any]:
    """Return the node's messages for `sample`, by topic name. `on_line` receives the node's log."""
    height, width = sample.left.shape[:2]
    messages_by_stamp: dict[int, dict[str, Any]] = {}

    def store_message(name: str, message: Any) -> None:
        messages_by_stamp.setdefault(get_stamp_ns(message.header), {})[name] = message

    def find_complete_output() -> dict[str, Any] | None:
        outputs = [messages for messages in messages_by_stamp.values() if len(messages) == len(_DEMO_TOPICS)]
        if not outputs:
            return None
        # The first pairs can reach the node before camera_info does, and then have no ranges.
        has_ranges = np.isfinite(parse_target_cloud(outputs[-1]["targets"])["z"]).any()
        return outputs[-1] if has_ranges or len(outputs) >= _MAX_OUTPUT_COUNT else None

    with Sandbox() as sandbox:
        camera = CameraPublisher(
            sandbox, StereoCameraModel.from_calibration(sample.calibration, width, height)
        )
        for name, topic in _DEMO_TOPICS.items():
            sandbox.node.create_subscription(
                get_message_class(topic.type), f"stereosal/{name}", partial(store_message, name), 10
            )
        on_line(f"Playing to stereosal_node on localhost, in ROS domain {sandbox.domain_id}.")
        sandbox.start_node(on_line=on_line)
        return sandbox.retry_until(
            lambda: camera.publish_frame(time.time_ns(), sample.left, sample.right),
            find_complete_output,
            "the node's outputs",
            period=0.25,
        )


def parse_target_cloud(cloud: Any) -> NDArray[Any]:
    """Return the points of a `~/targets` message as a structured array."""
    fields = [(field.name, "<u4" if field.datatype == field.UINT32 else "<f4") for field in cloud.fields]
    return np.frombuffer(cloud.data, fields)
