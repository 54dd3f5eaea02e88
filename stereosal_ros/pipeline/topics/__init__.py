"""The content of each output topic, shared by the node and the bag writer."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.pipeline.topics.factory import MessageFactory
from stereosal_ros.pipeline.topics.images import build_disparity, build_labels, build_map, build_overlay
from stereosal_ros.pipeline.topics.markers import build_markers
from stereosal_ros.pipeline.topics.objects import build_objects
from stereosal_ros.pipeline.topics.odometry import build_odometry
from stereosal_ros.pipeline.topics.targets import (
    build_gaze_direction,
    build_salient_pixel,
    build_salient_point,
    build_targets,
)

__all__ = ["TOPICS", "MessageFactory", "Topic"]


class Topic(NamedTuple):
    #: Such as "sensor_msgs/msg/Image".
    type: str
    description: str
    builder: Callable[[PipelineOutput, MessageFactory, Any], Any]
    #: The node publishes it only if the package of `type` is installed.
    is_optional: bool = False

    def build_message(self, output: PipelineOutput, factory: MessageFactory) -> Any | None:
        """Return the message, or None if `output` has no data for it. Other maps are not computed."""
        return self.builder(output, factory, factory.create_header(output.stamp_ns, output.frame_id))


def _create_map_topic(name: str, description: str) -> Topic:
    return Topic("sensor_msgs/msg/Image", description, partial(build_map, name))


#: By private topic name.
TOPICS = {
    "salient_point": Topic(
        "geometry_msgs/msg/PointStamped",
        "The target in meters, in the optical frame; only when its range is measured.",
        build_salient_point,
    ),
    "gaze_direction": Topic(
        "geometry_msgs/msg/Vector3Stamped",
        "The unit ray to the target; needs only intrinsics.",
        build_gaze_direction,
    ),
    "salient_pixel": Topic(
        "geometry_msgs/msg/PointStamped",
        "The target's u, v and disparity; needs no calibration.",
        build_salient_pixel,
    ),
    "targets": Topic(
        "sensor_msgs/msg/PointCloud2",
        "x, y, z, u, v, disparity, score, id and the other fields of each target; empty when there is none.",
        build_targets,
    ),
    "odometry": Topic(
        "nav_msgs/msg/Odometry",
        "The camera's pose from visual odometry; not while it is lost, or while a pose is supplied.",
        build_odometry,
    ),
    "objects": Topic(
        "vision_msgs/msg/Detection3DArray",
        "The remembered objects' boxes and covariances, in the world frame if set; needs vision_msgs.",
        build_objects,
        is_optional=True,
    ),
    "markers": Topic(
        "visualization_msgs/msg/MarkerArray",
        "The objects' boxes, ids and velocities, and the gaze ray, for RViz.",
        build_markers,
    ),
    "saliency": _create_map_topic("saliency", "The saliency map."),
    "object_saliency": _create_map_topic("object_saliency", "High over the whole of each salient object."),
    "labels": Topic(
        "sensor_msgs/msg/Image", "32SC1: each target's id on its mask, and 0 elsewhere.", build_labels
    ),
    "near": _create_map_topic("near", "The map of the depth band in front of the zero plane."),
    "zero": _create_map_topic("zero", "The map of the depth band at the zero plane."),
    "far": _create_map_topic("far", "The map of the depth band behind the zero plane."),
    "disparity": Topic(
        "stereo_msgs/msg/DisparityImage",
        "Disparity d, with range f·t/d. Unknown pixels are below min_disparity; t is 0 without meters.",
        build_disparity,
    ),
    "overlay": Topic(
        "sensor_msgs/msg/Image",
        "The heat map and the targets' outlines, ids and distances over the camera image.",
        build_overlay,
    ),
}
