"""Resolves the paths that a user gives: the files that settings name, and the recordings to read."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stereosal_ros.errors import SourceError
from stereosal_ros.pipeline.pipeline import split_settings
from stereosal_ros.recordings.bags.discovery import is_bag
from stereosal_ros.recordings.base import Selection
from stereosal_ros.recordings.source import is_single_stream
from stereosal_ros.recordings.stream_names import find_stereo_pairs


def resolve_setting_paths(settings: Mapping[str, Any]) -> tuple[dict[str, Any], list[Path]]:
    """Make the paths in `settings` absolute, for a worker with another working directory.

    Returns:
        The settings with absolute paths, and those paths.

    Raises:
        SettingsError: A setting is unknown or invalid.
    """
    paths = {}
    for group in split_settings(settings):
        for key, field in type(group).model_fields.items():
            if field.annotation in (str, str | None) and settings.get(key):
                path = Path(str(settings[key]).removeprefix("file://")).expanduser()
                if path.is_file() or (key.endswith("_folder") and path.is_dir()):
                    paths[key] = path.absolute()
    return {**settings, **{key: str(path) for key, path in paths.items()}}, list(paths.values())


def group_recordings(paths: list[Path], selection: Selection, layout: str | None) -> dict[Path, Selection]:
    """Return the selection for each recording. Two paths named as left and right form one recording.

    Raises:
        SourceError: `selection` names one external stream for several recordings.
    """
    recordings = {}
    option, name = selection.second_stream or ("", "")
    for path in paths:
        is_internal = not Path(name).is_absolute() and (path / name).exists()
        if name and not is_internal and Path(name).exists() and path.exists() and not is_bag(path):
            if len(paths) > 1:
                raise SourceError(f"--{option} {name} cannot belong to each of {len(paths)} recordings")
            recordings[path] = selection.replace(**{option: str(Path(name).absolute())})
        else:
            recordings[path] = selection
        if selection.poses and not (path / selection.poses).is_file() and Path(selection.poses).is_file():
            recordings[path] = recordings[path].replace(poses=str(Path(selection.poses).absolute()))
    if layout in (None, "stereo") and not (selection.left or selection.second_stream):
        for pair in find_stereo_pairs({str(path) for path in paths}):
            left, right = Path(pair.left), Path(pair.right)
            if all(path in recordings and is_single_stream(path) for path in (left, right)):
                recordings[left] = recordings[left].replace(right=pair.right)
                del recordings[right]
    pose_files = {
        (path / recording.poses).resolve() for path, recording in recordings.items() if recording.poses
    }
    if 0 < len(pose_files) < len(recordings):
        raise SourceError(f"--poses {selection.poses} cannot belong to each of {len(recordings)} recordings")
    return recordings


def create_unique_names(paths: list[Path]) -> list[str]:
    """Return each path's stem. Duplicates get the suffix, then parent names, and then an index."""
    names = [path.resolve().name if path.is_dir() else path.stem for path in paths]
    for part_count in range(1, max((len(path.parts) for path in paths), default=0)):
        name_counts = Counter(name.casefold() for name in names)
        names = [
            name if name_counts[name.casefold()] == 1 else "_".join(path.parts[1:][-part_count:])
            for name, path in zip(names, paths, strict=True)
        ]
    return [name if names.count(name) == 1 else f"{name}_{index}" for index, name in enumerate(names)]
