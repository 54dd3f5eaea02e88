"""A map from above: the camera's trajectory and field of view, and the remembered objects."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.result import Result
from stereosal_ros.visualization.drawing import (
    BACKGROUND_COLOR,
    FONT,
    REMEMBERED_COLOR,
    VELOCITY_COLOR,
    LabelPainter,
    RgbImage,
    get_object_color,
)

_GRID_COLOR, _VIEW_COLOR, _TRAJECTORY_COLOR = (44, 48, 60), (32, 44, 58), (90, 150, 255)
#: From world coordinates to right and down in the map.
_Z_UP_PROJECTION, _Y_DOWN_PROJECTION = np.array([[[0.0, -1, 0], [-1, 0, 0]], [[1, 0, 0], [0, 0, -1]]])
#: The world is an optical frame if its y axis is this parallel to that of the first camera pose.
_MIN_DOWN_COSINE = 0.9
#: The limits of half the map's side, in meters.
_MIN_RADIUS, _MAX_RADIUS = 1.0, 60.0
#: The fractions by which the radius approaches that of the objects in each frame. Zooming in is slow.
_ZOOM_OUT_RATE, _ZOOM_IN_RATE = 0.3, 0.02
#: Bounds the memory and the drawing time. Points are at least `_MIN_STEP` meters apart.
_MAX_TRAJECTORY_LENGTH, _MIN_STEP = 4000, 0.02
#: A velocity arrow ends where the object will be after this many seconds.
_ARROW_DURATION = 1.0
#: Bounds the drawing time. Further objects are drawn without their id.
_MAX_LABEL_COUNT = 32
#: OpenCV takes 32-bit coordinates.
_MAX_PIXEL = 1 << 14


class MapObject(NamedTuple):
    id: int
    #: In the world frame, in meters.
    position: NDArray[np.float64]
    diameter: float
    #: In m/s; None unless the object moves.
    velocity: NDArray[np.float64] | None = None
    is_visible: bool = True
    is_target: bool = False


def list_map_objects(result: Result) -> list[MapObject]:
    """Return the remembered objects of `result` that have a world position."""
    target_id = result.target.id if result.target else None
    return [
        MapObject(
            item.id,
            item.position,
            0.0 if item.size is None else float(item.size[0]),
            item.velocity if item.is_moving else None,
            item.is_visible,
            item.id == target_id,
        )
        for item in result.objects
        if item.position is not None
    ]


class TopView:
    """Follows the camera at a fixed orientation, and zooms to include the objects.

    Args:
        is_z_up: The world frame has x forward and z up, as in REP 103. Otherwise it is an optical frame,
            with z forward and y down, as in visual odometry or KITTI. None infers it from the first pose.
    """

    def __init__(self, is_z_up: bool | None = None) -> None:
        self._is_z_up = is_z_up
        #: Each point, and whether it is connected to the previous one.
        self._trajectory: deque[tuple[float, float, bool]] = deque(maxlen=_MAX_TRAJECTORY_LENGTH)
        self._had_pose = False
        self._center = np.zeros(2)
        self._radius: float | None = None
        self._side = 0

    def draw(
        self, pose: NDArray[np.float64] | None, field_of_view: float, objects: Sequence[MapObject], side: int
    ) -> RgbImage:
        """Add `pose` to the trajectory, and return the map as a `side`×`side` RGB image.

        Args:
            pose: 4×4, from the optical frame to the world frame; None while it is unknown.
            field_of_view: The camera's horizontal field of view, in radians.
            objects: The objects to draw.
            side: The map's width and height in pixels.
        """
        self._side = side
        if pose is not None:
            if self._is_z_up is None:
                self._is_z_up = bool(pose[1, 1] < _MIN_DOWN_COSINE)
            self._add_position(self._projection @ pose[:3, 3])
            self._update_radius(objects)
        self._had_pose = pose is not None
        image: RgbImage = np.empty((side, side, 3), np.uint8)
        cv2.rectangle(image, (0, 0), (side, side), BACKGROUND_COLOR, cv2.FILLED)
        scale = max(0.7, side / 480)
        if pose is not None:
            self._draw_field_of_view(image, pose, field_of_view)
        caption = f"grid {self._draw_grid(image):g} m" + ("   no pose" if pose is None else "")
        self._draw_trajectory(image, scale)
        self._draw_objects(image, objects, scale)
        if pose is not None:
            cv2.circle(
                image, self._to_pixel(self._center), round(5 * scale), _TRAJECTORY_COLOR, -1, cv2.LINE_AA
            )
        cv2.putText(image, caption, (8, side - 8), FONT, 0.45 * scale, REMEMBERED_COLOR, 1, cv2.LINE_AA)
        return image

    @property
    def _projection(self) -> NDArray[np.float64]:
        return _Z_UP_PROJECTION if self._is_z_up else _Y_DOWN_PROJECTION

    @property
    def _pixels_per_meter(self) -> float:
        return self._side / 2 / (self._radius or _MIN_RADIUS)

    def _to_pixels(self, points: NDArray[Any]) -> NDArray[np.int32]:
        pixels = (points - self._center) * self._pixels_per_meter + self._side / 2
        return np.rint(pixels.clip(-_MAX_PIXEL, _MAX_PIXEL)).astype(np.int32)

    def _to_pixel(self, point: NDArray[Any]) -> tuple[int, int]:
        x, y = self._to_pixels(point).tolist()
        return x, y

    def _add_position(self, position: NDArray[Any]) -> None:
        self._center = position
        if not self._had_pose or math.dist(position, self._trajectory[-1][:2]) >= _MIN_STEP:
            self._trajectory.append((position[0], position[1], self._had_pose))

    def _update_radius(self, objects: Sequence[MapObject]) -> None:
        """Include the target and most other objects, so that one distant object does not shrink the rest."""
        if not objects:
            return
        distances = np.abs([self._projection @ item.position - self._center for item in objects]).max(axis=1)
        target_distances = distances[[item.is_target for item in objects]]
        distance = max([min(distances.max(), 1.5 * np.median(distances)), *target_distances])
        radius = min(max(1.3 * float(distance), _MIN_RADIUS), _MAX_RADIUS)
        previous_radius = self._radius or radius
        rate = _ZOOM_OUT_RATE if radius > previous_radius else _ZOOM_IN_RATE
        self._radius = previous_radius + rate * (radius - previous_radius)

    def _draw_field_of_view(self, image: RgbImage, pose: NDArray[Any], field_of_view: float) -> None:
        """Draw the sector of the image's middle row, which is foreshortened if the camera is tilted."""
        angles = np.linspace(-field_of_view / 2, field_of_view / 2, 9)
        rays = np.outer(np.sin(angles), pose[:3, 0]) + np.outer(np.cos(angles), pose[:3, 2])
        arc = self._center + rays @ self._projection.T * self._side / self._pixels_per_meter
        cv2.fillPoly(image, [self._to_pixels(np.vstack([self._center, arc]))], _VIEW_COLOR, cv2.LINE_AA)

    def _draw_grid(self, image: RgbImage) -> float:
        """Return the spacing in meters."""
        radius = self._radius or _MIN_RADIUS
        spacing = next(step for step in (0.25, 0.5, 1, 2, 5, 10, 20) if radius / step <= 6)
        line_count = math.ceil(radius / spacing) + 1
        steps = np.arange(-line_count, line_count + 1)[:, None] + np.round(self._center / spacing)
        for x, y in self._to_pixels(steps * spacing).tolist():
            cv2.line(image, (x, 0), (x, self._side), _GRID_COLOR)
            cv2.line(image, (0, y), (self._side, y), _GRID_COLOR)
        return spacing

    def _draw_trajectory(self, image: RgbImage, scale: float) -> None:
        if self._trajectory:
            x, y, is_connected = np.array(self._trajectory).T
            segments = np.split(self._to_pixels(np.column_stack([x, y])), np.flatnonzero(is_connected == 0))
            segments = [segment for segment in segments if len(segment)]
            cv2.polylines(image, segments, False, _TRAJECTORY_COLOR, round(2 * scale), cv2.LINE_AA)

    def _draw_objects(self, image: RgbImage, objects: Sequence[MapObject], scale: float) -> None:
        """Visible objects are filled, and those that are only remembered are outlined."""
        labels, painter = [], LabelPainter(image)
        painter.reserve_area(self._to_pixel(self._center), round(6 * scale))
        for item in sorted(objects, key=lambda item: (item.is_target, item.is_visible)):
            position = self._projection @ item.position
            center, text = self._to_pixel(position), f"#{item.id}"
            color = get_object_color(item.is_target, item.is_visible)
            radius = round(min(max(item.diameter / 2 * self._pixels_per_meter, 3 * scale), 24 * scale))
            if item.is_target:
                cv2.line(image, self._to_pixel(self._center), center, color, 1, cv2.LINE_AA)
            cv2.circle(image, center, radius, color, cv2.FILLED if item.is_visible else 1, cv2.LINE_AA)
            if item.velocity is not None:
                tip = self._to_pixel(position + _ARROW_DURATION * self._projection @ item.velocity)
                cv2.arrowedLine(
                    image, center, tip, VELOCITY_COLOR, round(2 * scale), cv2.LINE_AA, tipLength=0.25
                )
                text += f" {math.hypot(*item.velocity):.1f} m/s"
            if min(center) >= 0 and max(center) < self._side:
                labels.append((text, center, radius + 2, 0.4 * scale, color, not item.is_target))
                if item.is_visible:
                    painter.reserve_area(center, radius)
        for label in labels[::-1][:_MAX_LABEL_COUNT]:
            painter.draw_label(*label)
