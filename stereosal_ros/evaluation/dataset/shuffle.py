"""The negatives of shuffled AUC."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.evaluation.dataset.fixations import Gaze, to_pixel_indices
from stereosal_ros.evaluation.scoring.dct_blur import PixelIndices

#: Bounds the work per image of a large data set. The sampling error of sAUC is then below 1e-3.
_MAX_NEGATIVE_COUNT = 100_000
#: Pixels. Keeps float32 rounding from moving a point on a pixel's edge into the previous pixel.
_ROUNDING_MARGIN = 1e-3


@dataclass(frozen=True)
class ShuffledAucNegatives:
    """The fixations on all images, as fractions of the image's height and width."""

    y: FloatArray
    x: FloatArray
    image_indices: NDArray[np.int32]

    @classmethod
    def from_gazes(cls, gazes: Sequence[Gaze], shapes: Sequence[Shape]) -> "ShuffledAucNegatives":
        """Pool one `Gaze` per image. The points are sorted by row, so that sampling a map is cache-local."""
        coordinates = np.hstack(
            [gaze.get_normalized_coordinates(shape) for gaze, shape in zip(gazes, shapes, strict=True)]
        )
        image_indices = np.repeat(np.arange(len(gazes), dtype=np.int32), [len(gaze) for gaze in gazes])
        order = np.lexsort(coordinates[::-1])
        if len(order) > _MAX_NEGATIVE_COUNT:
            order = order[np.linspace(0, len(order) - 1, _MAX_NEGATIVE_COUNT).astype(np.intp)]
        y, x = coordinates[:, order].astype(np.float32)
        return cls(y, x, image_indices[order])

    def get_pixel_indices(self, image_index: int, shape: Shape) -> PixelIndices:
        """Return the fixations on every image except `image_index`, as pixels of an image of `shape`."""
        is_other_image = self.image_indices != image_index
        y, x = self.y[is_other_image] * shape[0], self.x[is_other_image] * shape[1]
        return to_pixel_indices(y + _ROUNDING_MARGIN, x + _ROUNDING_MARGIN, shape)
