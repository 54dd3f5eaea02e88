"""Runs one pair of image files through the node's pipeline."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from stereosal_ros.attention.settings import METRIC_SETTINGS
from stereosal_ros.camera import diagnostic_codes
from stereosal_ros.camera.frames import Frame
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.camera.stream import StereoFrame, StereoStream
from stereosal_ros.config import Config
from stereosal_ros.errors import CalibrationError, SettingsError
from stereosal_ros.io.images import read_image, read_views
from stereosal_ros.offline.metadata import describe_problem
from stereosal_ros.pipeline.pipeline import Pipeline, PipelineOutput, split_settings
from stereosal_ros.recordings.base import RecordedFrame
from stereosal_ros.recordings.scaling import apply_scale


@dataclass(frozen=True)
class InputFiles:
    """A view, and at most one source of depth."""

    left: Path
    right: Path | None = None
    depth: Path | None = None
    disparity: Path | None = None
    #: The stored value of one meter in `depth`, and of one pixel in `disparity`.
    depth_scale: float | None = None
    disparity_scale: float | None = None

    def __post_init__(self) -> None:
        if len(self.paths) > 2:
            raise SettingsError("give only one of a right view, --depth and --disparity")
        for role, scale in (("depth", self.depth_scale), ("disparity", self.disparity_scale)):
            if scale is not None and not (role in self.paths and 0 < scale < math.inf):
                raise SettingsError(f"--{role}-scale takes a number above 0, and needs --{role}")

    @property
    def paths(self) -> dict[str, Path]:
        """The supplied files by field name, `left` first."""
        return {role: path for role, path in vars(self).items() if isinstance(path, Path)}

    @property
    def scale(self) -> float | None:
        return self.depth_scale or self.disparity_scale

    def read_frames(self) -> tuple[Frame, Frame | None]:
        """An MPO photo gives both views, if it is the only file."""
        images = read_views(self.left) if len(self.paths) == 1 else map(read_image, self.paths.values())
        left, *others = map(_create_frame, images)
        if self.disparity or self.depth_scale:
            return left, apply_scale(RecordedFrame("right", others[0], 0, {}), self.scale).frame
        return left, others[0] if others else None


class SinglePairResult(NamedTuple):
    files: InputFiles
    output: PipelineOutput
    #: The diagnostics of the views and their calibration, as one line.
    problem: str | None


def process_files(files: InputFiles, parameters: Mapping[str, Any]) -> SinglePairResult:
    """Process `files` with the node's `parameters`. They are rectified if the calibration is of raw cameras.

    Raises:
        ImageError: A file is unreadable, or the images do not match.
        SettingsError: A parameter is invalid, or needs an input that is missing.
        CalibrationError: The calibration file is unusable for these images.
    """
    config, settings = split_settings(parameters)
    left, second = files.read_frames()
    settings = settings.replace(layout=_infer_layout(files, settings, second is not None))
    _validate_settings(config, settings)
    frame = StereoFrame(
        left,
        second if settings.is_paired else None,
        StereoStream(
            settings, stream_names=[str(path) for path in files.paths.values()] if files.right else ()
        ).cameras,
        settings,
        is_raw=settings.rectify != "off",
        time_jump_count=0,
    )
    output = Pipeline(config).process(frame)
    fatal_codes = (diagnostic_codes.NO_INTRINSICS, diagnostic_codes.INVALID_INTRINSICS)
    for diagnostic in output.diagnostics:
        if settings.calibration_file and diagnostic.code in fatal_codes:
            raise CalibrationError(f"{settings.calibration_file} gives {diagnostic.message}")
    return SinglePairResult(files, output, describe_problem(output, bool(settings.calibration_file)))


def _infer_layout(files: InputFiles, settings: StreamSettings, has_second_image: bool) -> str:
    last_role = list(files.paths)[-1]
    layout = {"left": "stereo" if has_second_image else "single", "right": "stereo"}.get(last_role, last_role)
    if "layout" not in settings.model_fields_set or settings.layout == layout:
        return layout
    if last_role == "left" and not settings.is_paired:
        return settings.layout
    raise SettingsError(f"layout={settings.layout} does not match the inputs: {' and '.join(files.paths)}")


def _validate_settings(config: Config, settings: StreamSettings) -> None:
    """Reject a setting whose input is missing. The node ignores it instead, because it must keep running."""
    names = [name for name in METRIC_SETTINGS if getattr(config, name) and settings.layout != "depth"]
    if settings.baseline:
        names.append("baseline")
    if settings.rectify == "on":
        names.append("rectify")
    if names and not settings.calibration_file:
        raise SettingsError(f"{names[0]} needs --calibration")
    if config.reference == "right" and not settings.has_right_view:
        raise SettingsError("reference=right needs a right view")


def _create_frame(image: NDArray[Any]) -> Frame:
    return Frame(0, "", lambda: image)
