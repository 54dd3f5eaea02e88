"""The colors and the text labels that the overlay, the top view and the RViz markers share."""

import cv2
import numpy as np
from numpy.typing import NDArray

RgbImage = NDArray[np.uint8]
Color = tuple[int, int, int]

TARGET_COLOR, OBJECT_COLOR, REMEMBERED_COLOR = (80, 255, 230), (255, 255, 255), (150, 155, 168)
VELOCITY_COLOR, BACKGROUND_COLOR = (255, 170, 50), (22, 24, 31)
FONT = cv2.FONT_HERSHEY_SIMPLEX


def get_object_color(is_target: bool, is_visible: bool) -> Color:
    return TARGET_COLOR if is_target else OBJECT_COLOR if is_visible else REMEMBERED_COLOR


class LabelPainter:
    """Draws text on a dark background, avoiding the labels that it drew before."""

    def __init__(self, image: RgbImage) -> None:
        self._image = image
        #: The left, top, right and bottom of each label and reserved area.
        self._boxes: list[tuple[int, int, int, int]] = []

    def reserve_area(self, center: tuple[int, int], radius: int) -> None:
        """Make labels avoid a square around `center`."""
        self._boxes.append((center[0] - radius, center[1] - radius, center[0] + radius, center[1] + radius))

    def draw_label(
        self,
        text: str,
        center: tuple[int, int],
        offset: int,
        font_scale: float,
        color: Color,
        is_optional: bool = False,
    ) -> None:
        """Draw `text` at `offset` pixels below, above or beside `center`, where it covers least.

        An optional label is omitted if it would cover anything.
        """
        thickness = max(1, round(1.6 * font_scale))
        (width, height), _ = cv2.getTextSize(text, FONT, font_scale, thickness)
        padding = max(2, height // 3)
        width, height = width + 2 * padding, height + 2 * padding
        (x, y), (image_height, image_width) = center, self._image.shape[:2]
        centered_left, centered_top = max(0, min(x - width // 2, image_width - width)), y - height // 2
        corners = [
            (centered_left, y + offset),
            (centered_left, y - offset - height),
            (x + offset, centered_top),
            (x - offset - width, centered_top),
        ]
        box = min(
            ((left, top, left + width, top + height) for left, top in corners), key=self._get_hidden_area
        )
        if is_optional and self._get_hidden_area(box):
            return
        left, top = max(0, min(box[0], image_width - width)), max(0, min(box[1], image_height - height))
        self._boxes.append((left, top, left + width, top + height))
        self._image[top : top + height, left : left + width] //= 4
        origin = left + padding, top + height - padding - 1
        cv2.putText(self._image, text, origin, FONT, font_scale, color, thickness, cv2.LINE_AA)

    def _get_hidden_area(self, box: tuple[int, int, int, int]) -> int:
        """Return the area of `box` that is outside the image or on earlier labels."""
        left, top, right, bottom = box
        height, width = self._image.shape[:2]
        inside_area = max(0, min(right, width) - max(left, 0)) * max(0, min(bottom, height) - max(top, 0))
        covered_area = sum(
            (min(right, x1) - max(left, x0)) * (min(bottom, y1) - max(top, y0))
            for x0, y0, x1, y1 in self._boxes
            if x0 < right and left < x1 and y0 < bottom and top < y1
        )
        return (right - left) * (bottom - top) - inside_area + covered_area
