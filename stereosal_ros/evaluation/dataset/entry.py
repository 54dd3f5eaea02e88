"""The files and the gaze of one image of a data set, before they are decoded."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.config import Config
from stereosal_ros.core import StereoSaliency
from stereosal_ros.errors import DatasetError, ImageError
from stereosal_ros.evaluation.dataset.fixations import Gaze
from stereosal_ros.evaluation.dataset.map_files import (
    convert_to_labels,
    convert_to_mask,
    read_map,
    read_value_image,
    reject_color,
)
from stereosal_ros.evaluation.dataset.metadata import DatasetMetadata
from stereosal_ros.evaluation.dataset.stimulus import Stimulus
from stereosal_ros.io.images import convert_to_units, read_image
from stereosal_ros.stereo.depth_input import convert_depth_to_disparity

_CONVERTER_BY_ROLE: dict[str, Callable[[NDArray[Any], Path], NDArray[Any]]] = {
    "depth": reject_color,
    "disparity": reject_color,
    "masks": convert_to_mask,
    "instances": convert_to_labels,
}


@dataclass(frozen=True)
class DatasetEntry:
    #: The image's POSIX path, relative to its directory.
    name: str
    #: None if the image is unreadable. The entry then has no gaze, and keeps its index in the data set.
    shape: Shape | None
    #: Keyed by role: left, and any of right, depth, disparity, density, masks and instances.
    files: dict[str, Path]
    gaze: Gaze
    metadata: DatasetMetadata

    @property
    def has_gaze(self) -> bool:
        return len(self.gaze) > 0 or "density" in self.files

    def load_stimulus(self) -> Stimulus:
        """Decode the files at full size, and map the gaze of both eyes to the reference view.

        Raises:
            ImageError: A file cannot be decoded.
            DatasetError: A file's size differs from the image's, or the density map is constant.
        """
        files, metadata = self.files, self.metadata
        left = read_image(files["left"])
        shape = left.shape[0], left.shape[1]
        if shape != self.shape:
            raise ImageError(f"cannot read {files['left']}: its size differs from that in its header")
        disparity = self._read_optional_image("disparity", shape)
        stimulus = Stimulus(
            left,
            self._read_optional_image("right", shape),
            self._read_optional_image("depth", shape) if disparity is None else None,
            None if disparity is None else convert_to_units(disparity, metadata.disparity_scale),
            metadata.calibration,
            metadata.reference,
            self.gaze,
            read_map(files["density"]) if "density" in files else None,
            metadata.compute_visual_angle(shape),
            self._read_optional_image("masks", shape),
            self._read_optional_image("instances", shape),
        )
        if stimulus.density is not None and np.ptp(stimulus.density) == 0:
            raise DatasetError(f"{files['density']} is blank: all its pixels have the same value")
        if not stimulus.gaze.is_other_eye.any():
            return stimulus
        gaze = stimulus.gaze.map_to_reference_view(_compute_disparity(stimulus), stimulus.reference)
        return replace(stimulus, gaze=gaze)

    def _read_optional_image(self, role: str, shape: Shape) -> NDArray[Any] | None:
        if role not in self.files:
            return None
        values = (read_image if role == "right" else read_value_image)(self.files[role])
        if values.shape[:2] != shape:
            raise DatasetError(
                f"{self.files[role]} is {values.shape[1]}×{values.shape[0]}, "
                f"but its image is {shape[1]}×{shape[0]}"
            )
        return _CONVERTER_BY_ROLE[role](values, self.files[role]) if role in _CONVERTER_BY_ROLE else values


def _compute_disparity(stimulus: Stimulus) -> FloatArray:
    """Return the supplied disparity, or else that of the supplied depth, or else match the views."""
    if stimulus.disparity is not None:
        return stimulus.disparity
    if stimulus.depth is not None and stimulus.calibration and stimulus.calibration.baseline:
        return convert_depth_to_disparity(stimulus.depth, stimulus.calibration)
    if stimulus.right is None:
        # Both eyes saw the same 2D image.
        return np.zeros(stimulus.shape, np.float32)
    # Pairs made for a stereoscopic display have negative disparities too.
    max_disparity = 0.2 * stimulus.shape[1]
    config = Config(
        reference=stimulus.reference, min_disparity=-max_disparity / 2, max_disparity=max_disparity, threads=1
    )
    disparity = StereoSaliency(config).process(stimulus.left, stimulus.right).disparity
    assert disparity is not None
    return disparity
