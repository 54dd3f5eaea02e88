"""The contents of `dataset.yaml`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from stereosal_ros.common.arrays import Shape
from stereosal_ros.common.settings import Settings
from stereosal_ros.config import Config
from stereosal_ros.errors import DatasetError, StereosalError
from stereosal_ros.evaluation.dataset.image_directory import find_child
from stereosal_ros.evaluation.dataset.stimulus import DEFAULT_VISUAL_ANGLE
from stereosal_ros.geometry.calibration import Calibration, Side
from stereosal_ros.io.yaml_files import parse_mapping, read_text


class DatasetMetadata(Settings):
    format_version: int = Field(1, ge=1, le=1)
    pixels_per_degree: float | None = Field(None, ge=1, le=10_000)
    reference: Side = "left"
    #: The unit of x and y in the gaze table. None means pixels, and rejects values that suggest another.
    gaze_unit: Literal["pixels", "percent", "fraction"] | None = None
    first_pixel: int = Field(0, ge=0, le=1)
    disparity_scale: float = Field(1.0, gt=0)
    calibration: Calibration | None = None
    #: `Config` settings that belong to the data set, such as its screen geometry.
    settings: dict[str, Any] = Field(default_factory=dict)

    def compute_visual_angle(self, shape: Shape) -> float:
        """Return the degrees that the longer side of an image of `shape` spans."""
        return max(shape) / self.pixels_per_degree if self.pixels_per_degree else DEFAULT_VISUAL_ANGLE


def read_metadata(directory: Path) -> DatasetMetadata:
    """Read and validate the metadata file of a data set. Return the defaults if there is none."""
    # Windows Notepad appends .txt, and Explorer hides it.
    path = find_child(directory, "dataset.yaml", "dataset.yml", "dataset.yaml.txt", "dataset.yml.txt")
    if path is None:
        return DatasetMetadata()
    values = parse_mapping(read_text(path, DatasetError), path, DatasetError)
    try:
        metadata = DatasetMetadata(**{str(key): value for key, value in values.items()})
        Config.preset(**metadata.settings)
    except StereosalError as error:
        raise DatasetError(f"{path}: {error}") from None
    return metadata
