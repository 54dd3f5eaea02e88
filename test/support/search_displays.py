"""Visual search displays: one singleton in a jittered grid of distractors."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

_ARC_Y = np.linspace(-1, 1, 12)
#: The polylines of each glyph, in coordinates from −1 to 1.
GLYPHS = {
    "bar": [[(0, -1), (0, 1)]],
    "curve": [np.c_[0.9 * _ARC_Y**2 - 0.45, _ARC_Y]],
    "cross": [[(0, -1), (0, 1)], [(-1, 0), (1, 0)]],
    "three bars": [[(x, -1), (x, 1)] for x in (-0.9, 0, 0.9)],
}
RED, GREEN, BLUE, YELLOW = (220, 30, 30), (30, 220, 30), (40, 40, 240), (160, 160, 0)


@dataclass(frozen=True)
class Item:
    glyph: str = "bar"
    color: tuple = (255, 255, 255)
    angle: float = 0
    scale: float = 1


#: The singleton and the distractor, by the feature in which they differ.
SEARCH_CONDITIONS = {
    "color": (Item(color=RED), Item(color=GREEN)),
    "blue-yellow": (Item(color=BLUE), Item(color=YELLOW)),
    "intensity": (Item(), Item(color=(110, 110, 110))),
    "orientation": (Item(angle=90), Item()),
    "tilt": (Item(angle=45), Item()),
    "oblique": (Item(angle=45), Item(angle=135)),
    "size": (Item(scale=1.7), Item()),
    "curve": (Item("curve"), Item()),
    "intersection": (Item("cross"), Item()),
    "density": (Item("three bars"), Item()),
}


def create_singleton_display(
    singleton, distractor, seed, shape=(480, 640), grid=(5, 7), background=0, jitter=0.12, noise_sigma=0
):
    """Return the image, and a predicate that is true if a saliency map's maximum is on the singleton."""
    rng = np.random.default_rng(seed)
    image = np.full((*shape, 3), background, np.uint8)
    cell_size = np.array([shape[1] / (grid[1] + 0.5), shape[0] / (grid[0] + 0.5)])
    singleton_cell = rng.integers(grid[0]), rng.integers(grid[1])
    for row, column in np.ndindex(grid):
        center = (np.array([column, row]) + 0.75 + rng.uniform(-jitter, jitter, 2)) * cell_size
        item = singleton if (row, column) == singleton_cell else distractor
        _draw_item(image, replace(item, scale=item.scale * 0.27 * cell_size.min()), center)
        if (row, column) == singleton_cell:
            singleton_center = center

    def is_peak_on_singleton(saliency):
        y, x = np.unravel_index(saliency.argmax(), saliency.shape)
        peak = (np.array([x, y]) + 0.5) * shape[1] / saliency.shape[1]
        return bool(np.hypot(*(peak - singleton_center)) < 0.55 * cell_size.min())

    noisy_image = np.clip(image + rng.normal(0, noise_sigma, image.shape), 0, 255).astype(np.uint8)
    return noisy_image, is_peak_on_singleton


def _draw_item(image, item, center):
    cosine, sine = np.cos(np.radians(item.angle)), np.sin(np.radians(item.angle))
    for polyline in GLYPHS[item.glyph]:
        points = np.array(polyline) @ [[cosine, sine], [-sine, cosine]] * item.scale + center
        thickness = max(1, round(item.scale / 3.5))
        cv2.polylines(image, [np.int32(points * 16)], False, item.color, thickness, cv2.LINE_AA, shift=4)
