"""`~/markers`: the objects' boxes, ids and velocities, and the gaze ray."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.pipeline.topics.factory import MessageFactory
from stereosal_ros.pipeline.topics.objects import ObjectBox, get_object_frame, list_object_boxes
from stereosal_ros.visualization.drawing import TARGET_COLOR, VELOCITY_COLOR, Color, get_object_color

#: The type and action constants of visualization_msgs/Marker.
_ARROW, _CUBE, _TEXT_VIEW_FACING = 0, 1, 9
_ADD, _DELETEALL = 0, 3
#: Seconds after which RViz removes the markers of a node that is paused or has stopped.
_LIFETIME = 2
#: Each object takes 0.1 ms in rclpy, so only the visible and then the nearest objects get markers.
MAX_OBJECT_COUNT = 48
#: In meters: the ray to a target without a range, and the thinnest box, since RViz warns of a scale of 0.
_DEFAULT_RAY_LENGTH, _MIN_BOX_SIDE = 1.0, 0.005
#: Text and arrows grow with the distance from the camera, to be legible on a table and in a street.
_TEXT_HEIGHT_PER_METER, _ARROW_WIDTH_PER_METER = 0.04, 0.006


def build_markers(output: PipelineOutput, factory: MessageFactory, _header: Any) -> Any:
    """The first marker deletes those of the previous frame."""
    frame_id, camera_pose = get_object_frame(output)
    builder = _MarkerBuilder(factory, factory.create_header(output.stamp_ns, frame_id))
    markers = [builder.create_marker("", 0, _ARROW, TARGET_COLOR, (1, 1, 1), action=_DELETEALL)]
    origin, target = camera_pose[:3, 3], output.target
    if target is not None and target.direction is not None:
        ray = _DEFAULT_RAY_LENGTH * target.direction if target.point is None else target.point
        tip = origin + camera_pose[:3, :3] @ ray
        markers.append(builder.create_arrow("gaze", 0, TARGET_COLOR, origin, tip, math.hypot(*ray)))
    boxes = list_object_boxes(output.result, camera_pose)
    boxes.sort(key=lambda box: 0 if box.target.is_visible else math.dist(box.center, origin))
    for box in boxes[:MAX_OBJECT_COUNT]:
        is_target = target is not None and box.target.id == target.id
        markers += _iter_object_markers(builder, box, camera_pose, is_target)
    return factory.create("visualization_msgs/MarkerArray", markers=markers)


def _iter_object_markers(
    builder: "_MarkerBuilder", box: ObjectBox, camera_pose: Transform, is_target: bool
) -> Iterator[Any]:
    item, factory, rotation = box.target, builder.factory, camera_pose[:3, :3]
    color, distance = get_object_color(is_target, item.is_visible), math.dist(box.center, camera_pose[:3, 3])
    yield builder.create_marker(
        "boxes",
        item.id,
        _CUBE,
        color,
        np.maximum(box.size, _MIN_BOX_SIDE),
        opacity=0.5 if item.is_visible else 0.2,
        pose=factory.create_pose(box.center, box.quaternion),
    )
    text_height = _TEXT_HEIGHT_PER_METER * max(distance, 1)
    text_pose = factory.create_pose(box.center - rotation[:, 1] * (box.size[1] / 2 + text_height))
    yield builder.create_marker(
        "ids", item.id, _TEXT_VIEW_FACING, color, [text_height] * 3, pose=text_pose, text=f"#{item.id}"
    )
    if box.velocity is not None:
        tip = box.center + box.velocity
        yield builder.create_arrow("velocities", item.id, VELOCITY_COLOR, box.center, tip, distance)


class _MarkerBuilder:
    """Shares the submessages that are equal in all markers, because creating one is slow in rclpy."""

    def __init__(self, factory: MessageFactory, header: Any) -> None:
        self.factory = factory
        no_bytes = factory.create_byte_array(np.empty(0, np.uint8))
        # rosbags has no default values, so every field is given.
        self._defaults = {
            "header": header,
            "action": _ADD,
            "pose": factory.create_pose((0, 0, 0)),
            "lifetime": factory.create("builtin_interfaces/Duration", sec=_LIFETIME, nanosec=0),
            "frame_locked": False,
            "points": [],
            "colors": [],
            "texture_resource": "",
            "texture": factory.create("sensor_msgs/CompressedImage", header=header, format="", data=no_bytes),
            "uv_coordinates": [],
            "text": "",
            "mesh_resource": "",
            "mesh_file": factory.create("visualization_msgs/MeshFile", filename="", data=no_bytes),
            "mesh_use_embedded_materials": False,
        }

    def create_marker(
        self,
        namespace: str,
        marker_id: int,
        marker_type: int,
        color: Color,
        scale: Any,
        opacity: float = 1.0,
        **fields: Any,
    ) -> Any:
        red, green, blue = (channel / 255 for channel in color)
        return self.factory.create(
            "visualization_msgs/Marker",
            ns=namespace,
            id=int(marker_id),
            type=marker_type,
            scale=self.factory.create_xyz("geometry_msgs/Vector3", scale),
            color=self.factory.create("std_msgs/ColorRGBA", r=red, g=green, b=blue, a=opacity),
            **(self._defaults | fields),
        )

    def create_arrow(
        self, namespace: str, marker_id: int, color: Color, start: Any, end: Any, distance: float
    ) -> Any:
        """`distance` from the camera, in meters, sets the width."""
        width = _ARROW_WIDTH_PER_METER * max(distance, 1)
        points = [self.factory.create_xyz("geometry_msgs/Point", point) for point in (start, end)]
        # The scale of an arrow is its shaft's diameter, and its head's diameter and length.
        return self.create_marker(
            namespace, marker_id, _ARROW, color, (width, 3 * width, 4 * width), points=points
        )
