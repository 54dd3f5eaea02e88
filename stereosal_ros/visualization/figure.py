"""A titled grid of views and maps in one image.

It is drawn with OpenCV, because Matplotlib would add over a second to `stereosal image`.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.io.images import to_uint8, write_image
from stereosal_ros.visualization.drawing import BACKGROUND_COLOR, FONT, RgbImage

_TEXT_COLOR, _COLORBAR_TEXT_COLOR = (236, 238, 243), (150, 155, 168)
#: Unknown values are hatched in two grays, which neither colormap contains.
_HATCH_COLORS = np.array([(58, 60, 68), (88, 90, 98)], np.uint8)
#: In pixels.
_PANEL_AREA, _GAP, _HEADER_HEIGHT, _COLORBAR_WIDTH = 400 * 290, 12, 30, 56
_TEXT_BASELINE = _HEADER_HEIGHT - 9
#: Width divided by height.
_PREFERRED_ASPECT_RATIO = 1.7


def write_figure(path: Path | str, panels: Mapping[str, NDArray[Any]]) -> None:
    """Write `panels` as a grid in row-major order, each with the aspect ratio of the first.

    Args:
        path: The image file; its suffix selects the format.
        panels: Arrays by title. H×W×3 and integer arrays are drawn as images. An H×W float array is drawn
            with a colorbar: from 0 to 1 if its values are in that range, otherwise over its own range.
            NaN is hatched.

    Raises:
        ImageError: The suffix of `path` is not an image format.
    """
    height, width = next(iter(panels.values())).shape[:2]
    scale = math.sqrt(_PANEL_AREA / (height * width))
    panel_size = round(width * scale), round(height * scale)
    cells = [_draw_cell(title, panel, panel_size) for title, panel in panels.items()]
    column_count = _select_column_count(len(cells), cells[0].shape[1] / cells[0].shape[0])
    cells += [np.full_like(cells[0], BACKGROUND_COLOR)] * (-len(cells) % column_count)
    rows = [np.hstack(cells[start : start + column_count]) for start in range(0, len(cells), column_count)]
    grid = np.vstack(rows)
    write_image(
        path, cv2.copyMakeBorder(grid, _GAP // 2, 0, _GAP, 0, cv2.BORDER_CONSTANT, value=BACKGROUND_COLOR)
    )


def _select_column_count(cell_count: int, cell_aspect_ratio: float) -> int:
    def compute_layout_cost(column_count: int) -> float:
        row_count = math.ceil(cell_count / column_count)
        aspect_ratio = cell_aspect_ratio * column_count / row_count
        empty_fraction = 1 - cell_count / (row_count * column_count)
        return abs(math.log(aspect_ratio / _PREFERRED_ASPECT_RATIO)) + 2 * empty_fraction

    return min(range(1, cell_count + 1), key=compute_layout_cost)


def _draw_cell(title: str, panel: NDArray[Any], panel_size: tuple[int, int]) -> RgbImage:
    """Return the panel below its header, including the gaps on its right and bottom."""
    width, height = panel_size
    cell = np.full((_HEADER_HEIGHT + height + _GAP, width + _GAP, 3), BACKGROUND_COLOR, np.uint8)
    header, body = cell[:_HEADER_HEIGHT, :width].copy(), cell[_HEADER_HEIGHT:-_GAP, :width]
    if panel.ndim == 3 or panel.dtype.kind != "f":
        body[:] = np.atleast_3d(_resize_panel(to_uint8(panel), panel_size))
    else:
        step = max(1, panel.shape[1] // (2 * width))  # Maps are smooth, so subsampling them does not alias.
        panel = panel[step // 2 :: step, step // 2 :: step]
        valid_mask = np.isfinite(panel)
        minimum, maximum, colormap = _select_color_scale(panel[valid_mask])
        levels = np.where(valid_mask, (np.clip(panel, minimum, maximum) - minimum) / (maximum - minimum), 0)
        valid_fraction = _resize_panel(valid_mask.astype(np.float32), panel_size)
        # Dividing by the valid fraction prevents a hole from darkening its border.
        levels = _resize_panel(levels.astype(np.float32), panel_size) / np.maximum(valid_fraction, 0.5)
        body[:] = _apply_colormap(levels, colormap)
        y, x = np.nonzero(valid_fraction < 0.5)
        body[y, x] = _HATCH_COLORS[(x + y) // 4 % 2]
        _draw_colorbar(header, minimum, maximum, colormap)
    cv2.putText(header, title, (0, _TEXT_BASELINE), FONT, 0.6, _TEXT_COLOR, 1, cv2.LINE_AA)
    cell[:_HEADER_HEIGHT, :width] = header
    return cell


def _select_color_scale(values: NDArray[Any]) -> tuple[float, float, int]:
    """Return the minimum, the maximum and the OpenCV colormap. Percentiles exclude outliers."""
    if not values.size or (values.min() >= 0 and values.max() <= 1):
        return 0, 1, cv2.COLORMAP_INFERNO
    minimum, maximum = np.percentile(values[:: 1 + values.size // 50_000], [0.5, 99.5])
    return math.floor(minimum), max(math.ceil(maximum), math.floor(minimum) + 1), cv2.COLORMAP_VIRIDIS


def _draw_colorbar(header: RgbImage, minimum: float, maximum: float, colormap: int) -> None:
    """Draw the colorbar and its limits at the right end of `header`, unless it could overlap the title."""
    min_text, max_text = f"{minimum:g}", f"{maximum:g}"
    min_width, max_width = (cv2.getTextSize(text, FONT, 0.42, 1)[0][0] for text in (min_text, max_text))
    end = header.shape[1] - max_width - 5
    start = end - _COLORBAR_WIDTH
    if start > header.shape[1] // 2:
        gradient = np.linspace(0, 1, _COLORBAR_WIDTH)[None]
        header[_TEXT_BASELINE - 8 : _TEXT_BASELINE, start:end] = _apply_colormap(gradient, colormap)
        for text, x in ((min_text, start - min_width - 5), (max_text, end + 5)):
            cv2.putText(header, text, (x, _TEXT_BASELINE), FONT, 0.42, _COLORBAR_TEXT_COLOR, 1, cv2.LINE_AA)


def _apply_colormap(levels: NDArray[Any], colormap: int) -> NDArray[Any]:
    return cv2.applyColorMap(to_uint8(levels), colormap)[..., ::-1]


def _resize_panel(image: NDArray[Any], panel_size: tuple[int, int]) -> NDArray[Any]:
    interpolation = cv2.INTER_AREA if image.shape[1] > panel_size[0] else cv2.INTER_LINEAR
    return cv2.resize(image, panel_size, interpolation=interpolation)
