"""Options that several commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stereosal_ros.errors import SettingsError

if TYPE_CHECKING:
    from stereosal_ros.recordings.base import Selection

_DETECTED = "[default: detected]"

Preset = Annotated[str, typer.Option("--preset", metavar="NAME", help="The model and its defaults.")]
OptionalPreset = Annotated[
    str | None, typer.Option("--preset", metavar="NAME", help="The model and its defaults. [default: live]")
]
Presets = Annotated[
    list[str] | None, typer.Option("--preset", metavar="NAME", help="A model to run; may be repeated.")
]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting; may be repeated.")
]
CalibrationFiles = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="A calibration file; give it twice for the left and the right camera."),
]
OutputDirectory = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The output directory.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the results of an earlier run.")]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="The number of processes. [default: one per core]"),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Run on this Dask scheduler's workers, which need the same file paths."
    ),
]
Left = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help=f"The left or only camera: a topic, or a name in the directory. {_DETECTED}"
    ),
]
Right = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"The right camera: a topic, directory or file. {_DETECTED}"),
]
Depth = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Depth images of the left view: a topic, directory or file."),
]
Disparity = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Disparity images of the left view: a topic, directory or file."),
]
DepthScale = Annotated[
    float | None,
    typer.Option(metavar="VALUE", help="The stored value of one meter. [default: 1000, or 1 for floats]"),
]
DisparityScale = Annotated[
    float | None,
    typer.Option(metavar="VALUE", help="The stored value of one pixel of disparity. [default: 1 for floats]"),
]
LeftInfo = Annotated[str | None, typer.Option(metavar="TOPIC", help=f"The left camera_info. {_DETECTED}")]
RightInfo = Annotated[str | None, typer.Option(metavar="TOPIC", help=f"The right camera_info. {_DETECTED}")]
Layout = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"stereo, side_by_side, single, depth or disparity. {_DETECTED}"),
]
Start = Annotated[float, typer.Option(metavar="SECONDS", help="The start time, relative to the first image.")]
End = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="The end time, relative to the first image.")
]
Fps = Annotated[
    float | None,
    typer.Option(
        metavar="HZ", help="The frame rate of images without stamps [default: 30], or a video's true rate."
    ),
]
FrameOffset = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="Without stamps, pair left frame i with right frame i + N. [default: 0 if certain]"
    ),
]
Poses = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", help="A trajectory of KITTI, EuRoC or TUM RGB-D. [default: visual odometry]"
    ),
]


def parse_assignments(assignments: list[str] | None) -> dict[str, Any]:
    """Return the `--set` options as a dict. Values stay strings, except that `none` becomes None.

    Raises:
        SettingsError: An assignment has no `=`.
    """
    values: dict[str, Any] = {}
    for assignment in assignments or []:
        key, separator, value = (part.strip() for part in assignment.partition("="))
        if not separator:
            raise SettingsError(f"--set takes KEY=VALUE, not '{assignment}'")
        values[key] = None if value.lower() == "none" else value
    return values


def parse_calibration_files(paths: list[Path] | None) -> dict[str, str]:
    """Return the `--calibration` options as settings. One file also unsets `right_calibration_file`.

    Raises:
        SettingsError: There are more than two files.
    """
    if not paths:
        return {}
    if len(paths) > 2:
        raise SettingsError(f"--calibration takes one file, or a left and a right file, not {len(paths)}")
    return {"calibration_file": str(paths[0]), "right_calibration_file": str(paths[1]) if paths[1:] else ""}


def create_selection(arguments: Mapping[str, Any]) -> "Selection":
    """Return the `Selection` for a command's `locals()`, whose parameters are named as its fields."""
    from stereosal_ros.recordings.base import Selection

    return Selection(**{name: value for name, value in arguments.items() if name in Selection.model_fields})
