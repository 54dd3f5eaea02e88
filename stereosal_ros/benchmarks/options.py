"""The options of one `stereosal bench` run, and the inputs that its suites share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from stereosal_ros.benchmarks.clips import Clip, create_full_frame_clip, read_recorded_clip
from stereosal_ros.benchmarks.inputs import StereoScene, load_scenes, select_timing_scenes
from stereosal_ros.benchmarks.presets import PresetSet
from stereosal_ros.common.arrays import Shape
from stereosal_ros.config import PRESETS
from stereosal_ros.errors import SettingsError
from stereosal_ros.sample_data.synthetic import VGA_SHAPE

_RECORDING_NAMES = ("kitti", "euroc")
#: The subdirectories of `data_directory` that the suites read.
_DATASET_NAMES = (
    *_RECORDING_NAMES,
    "kitti2015",
    "kitti_odometry",
    "kitti_tracking",
    "middlebury",
    "middlebury2014",
    "salient_objects",
    "tabletop",
)


@dataclass(frozen=True)
class BenchmarkOptions:
    """Each property is loaded on first use, and raises a `StereosalError` for invalid input."""

    preset_names: Sequence[str] = ()
    #: Settings that apply to every preset.
    overrides: Mapping[str, Any] = field(default_factory=dict)
    data_directory: Path | None = None
    image_paths: tuple[Path, Path] | None = None
    recording_paths: Sequence[Path] = ()
    #: Of the timed clips.
    shape: Shape = VGA_SHAPE
    #: The first seed of the accuracy suites' generated scenes.
    seed: int = 0

    def __post_init__(self) -> None:
        if self.data_directory and not any(map(self.find_dataset, _DATASET_NAMES)):
            names = ", ".join(_DATASET_NAMES)
            raise SettingsError(f"{self.data_directory} is not a data directory: it has none of {names}")

    def find_dataset(self, name: str) -> Path | None:
        """Return the subdirectory `name` of `data_directory`, or None if there is none."""
        if self.data_directory and (self.data_directory / name).is_dir():
            return self.data_directory / name
        return None

    def describe_missing_datasets(self, *names: str) -> list[str]:
        """Return a table note for each of the data sets that `find_dataset` does not find."""
        return [
            f"{name} was not measured: pass --data with a directory that contains {name}/."
            for name in names
            if not self.find_dataset(name)
        ]

    @cached_property
    def presets(self) -> PresetSet:
        """The named presets, by default `live`. At least one of them can run."""
        presets = PresetSet(self.preset_names or ["live"], self.overrides)
        if not presets.configs:
            raise SettingsError(presets.notes[0])
        return presets

    @cached_property
    def all_presets(self) -> PresetSet:
        """The named presets, by default all."""
        return self.presets if self.preset_names else PresetSet(PRESETS, self.overrides)

    @cached_property
    def scenes(self) -> list[StereoScene]:
        return load_scenes(self.data_directory, self.image_paths)

    @cached_property
    def timing_scenes(self) -> list[StereoScene]:
        return select_timing_scenes(self.scenes)

    @cached_property
    def full_frame_clip(self) -> Clip:
        return create_full_frame_clip(self.timing_scenes, self.shape)

    @cached_property
    def recorded_clips(self) -> list[Clip]:
        paths = filter(None, map(self.find_dataset, _RECORDING_NAMES))
        return [read_recorded_clip(path) for path in [*paths, *self.recording_paths]]
