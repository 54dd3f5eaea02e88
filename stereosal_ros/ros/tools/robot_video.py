"""Draws the robot demo from the node's own topics: the overlay beside a map from above, under a caption."""

import math

import cv2
import numpy as np

from stereosal_ros.camera.decoding import decode_image
from stereosal_ros.ros.messages import get_xyz
from stereosal_ros.ros.tools.simulated_robot import RobotFrame
from stereosal_ros.visualization.drawing import BACKGROUND_COLOR, FONT, RgbImage
from stereosal_ros.visualization.top_view import MapObject, TopView

_CAPTION_HEIGHT, _CAPTION_COLOR = 48, (235, 235, 235)
#: The marker of a detected object is more opaque than this, and that of a remembered one less.
_VISIBLE_OPACITY = 0.35


def draw_robot_frame(frame: RobotFrame, target_id: int | None, top_view: TopView, caption: str) -> RgbImage:
    overlay = decode_image(frame.outputs["overlay"])
    height, width = overlay.shape[:2]
    field_of_view = 2 * math.atan(width / 2 / frame.truth.calibration.fx)
    panels = np.hstack(
        [overlay, top_view.draw(frame.truth.pose, field_of_view, _parse_markers(frame, target_id), height)]
    )
    image = cv2.copyMakeBorder(panels, _CAPTION_HEIGHT, 0, 0, 0, cv2.BORDER_CONSTANT, value=BACKGROUND_COLOR)
    cv2.putText(image, caption, (14, _CAPTION_HEIGHT - 15), FONT, 0.85, _CAPTION_COLOR, 2, cv2.LINE_AA)
    return image


def _parse_markers(frame: RobotFrame, target_id: int | None) -> list[MapObject]:
    markers = frame.outputs["markers"].markers
    velocities = {
        marker.id: np.subtract(get_xyz(marker.points[1]), get_xyz(marker.points[0]))
        for marker in markers
        if marker.ns == "velocities"
    }
    return [
        MapObject(
            marker.id,
            np.array(get_xyz(marker.pose.position)),
            marker.scale.x,
            velocities.get(marker.id),
            marker.color.a > _VISIBLE_OPACITY,
            marker.id == target_id,
        )
        for marker in markers
        if marker.ns == "boxes"
    ]
