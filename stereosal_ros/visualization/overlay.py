"""The saliency heat map and the targets, drawn over the camera image."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.io.images import to_uint8
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.result import Result, Target
from stereosal_ros.visualization.drawing import OBJECT_COLOR, TARGET_COLOR, Color, LabelPainter, RgbImage

_SHADOW_COLOR = (15, 15, 25)


def _create_blend_table() -> NDArray[np.uint32]:
    """Return four bytes for each saliency level: premultiplied R, G and B, and 256 × the view's weight."""
    levels = np.linspace(0, 1, 256)
    # Inferno without its black end. The view stays visible at every level, and is dimmed at level 0.
    colormap_indices = np.uint8(60 + 185 * levels).reshape(-1, 1)
    colors = cv2.applyColorMap(colormap_indices, cv2.COLORMAP_INFERNO)[:, 0, ::-1]
    opacity = 0.62 * np.minimum(1, levels / 0.6)[:, None]
    entries = np.hstack([opacity * colors, 256 * np.minimum(0.7, 1 - opacity)])
    return entries.astype(np.uint8).view("<u4")[:, 0].copy()


_BLEND_TABLE = _create_blend_table()


def draw_result(image: NDArray[Any], result: Result, out: RgbImage | None = None) -> RgbImage:
    """Call `draw_overlay` with the maps and targets of `result`."""
    saliency = result.get_uint8_map("saliency")
    assert saliency is not None
    return draw_overlay(image, saliency, result.targets, result.labels, out)


def draw_overlay(
    image: NDArray[Any],
    saliency: NDArray[Any],
    targets: Sequence[Target],
    labels: NDArray[np.int32] | None = None,
    out: RgbImage | None = None,
) -> RgbImage:
    """Draw the heat map, and each target's outline, id and distance, over a view.

    Args:
        image: The H×W or H×W×3 reference view, of any supported dtype. It is not modified.
        saliency: H×W floats from 0 to 1, or uint8 levels.
        targets: The targets; the first is highlighted.
        labels: H×W, each target's id on its mask. Without it no outlines are drawn.
        out: A contiguous H×W×3 uint8 array to draw into.

    Returns:
        The H×W×3 RGB overlay, which is `out` if that is given.
    """
    overlay = np.empty((*saliency.shape, 3), np.uint8) if out is None else out
    view = to_uint8(image).reshape(*saliency.shape, -1)
    if view.shape[2] == 1:
        cv2.cvtColor(view, cv2.COLOR_GRAY2RGB, dst=overlay)
    else:
        overlay[:] = view
    _blend_heat_map(overlay.reshape(len(overlay), -1), to_uint8(saliency), _BLEND_TABLE)
    scale = max(0.6, math.sqrt(saliency.size) / 550)
    painter = LabelPainter(overlay)
    for target in reversed(targets):
        painter.reserve_area((round(target.u), round(target.v)), round(6 * scale))
        if labels is not None:
            _draw_outline(overlay, labels, target, scale, is_primary=target is targets[0])
    for target in targets:
        _draw_target(overlay, painter, target, scale, is_primary=target is targets[0])
    return overlay


@kernel
def _blend_heat_map(image: RgbImage, levels: NDArray[np.uint8], table: NDArray[np.uint32]) -> None:
    """Blend in place. `image` is H×3W interleaved RGB, `levels` H×W, and `table` has 256 entries.

    The table lookup has its own loop, so that the blending loop vectorizes.
    """
    entries = np.empty(levels.shape[1], np.uint32)
    for y in range(len(levels)):
        row = image[y]
        for x in range(len(entries)):
            entries[x] = table[levels[y, x]]
        for x in range(len(entries)):
            entry = entries[x]
            for channel in range(3):
                weighted_view = np.uint16(np.uint16(entry >> 24) * row[3 * x + channel]) >> 8
                row[3 * x + channel] = np.uint8(entry >> 8 * channel) + np.uint8(weighted_view)


def format_target_label(target: Target) -> str:
    """Return the id, and the Euclidean distance of `point`, which `min_range` and `max_range` also limit."""
    return f"#{target.id}" if target.point is None else f"#{target.id}  {math.hypot(*target.point):.2f} m"


def _draw_outline(
    image: RgbImage, labels: NDArray[np.int32], target: Target, scale: float, is_primary: bool
) -> None:
    if target.box is None:
        return
    # Only the box is searched. Its margin allows for rounding.
    left, top = (max(0, int(value) - 2) for value in target.box[:2])
    right, bottom = (int(value) + 3 for value in target.box[2:])
    mask = (labels[top:bottom, left:right] == target.id).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
    # Smooths the steps of an upsampled mask, and leaves few segments to draw.
    polygons = [cv2.approxPolyDP(contour, 1.5 * scale, True) for contour in contours]
    color, line_width = _get_line_style(scale, is_primary)
    cv2.polylines(image, polygons, True, color, line_width, cv2.LINE_AA)


def _draw_target(
    image: RgbImage, painter: LabelPainter, target: Target, scale: float, is_primary: bool
) -> None:
    """Draw a marker at the target's pixel, and its label. `scale` is 1 for an image of about 640×480."""
    center, radius = (round(target.u), round(target.v)), round((9 if is_primary else 4) * scale)
    color, line_width = _get_line_style(scale, is_primary)
    for line_color, thickness in ((_SHADOW_COLOR, line_width + 2), (color, line_width)):
        if is_primary:
            cv2.drawMarker(image, center, line_color, cv2.MARKER_CROSS, 2 * radius, thickness, cv2.LINE_AA)
        else:
            cv2.circle(image, center, radius, line_color, thickness, cv2.LINE_AA)
    offset = radius + 2 * line_width + 2
    # The label would hide a small object, so it goes outside its box.
    if target.box is not None and target.box[3] - target.box[1] < 60 * scale:
        offset = max(offset, round(max(target.v - target.box[1], target.box[3] - target.v)) + line_width + 2)
    painter.draw_label(
        format_target_label(target), center, offset, scale * (0.5 if is_primary else 0.42), color
    )


def _get_line_style(scale: float, is_primary: bool) -> tuple[Color, int]:
    """Return the color and the line width."""
    return (TARGET_COLOR, max(1, round(2 * scale))) if is_primary else (OBJECT_COLOR, max(1, round(scale)))
