"""Finds the image streams in a directory tree."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from stereosal_ros.common.file_names import RUN_FILE, TARGETS_FILE, is_replay_output
from stereosal_ros.io.manifest import read_manifest
from stereosal_ros.recordings.files.signed_names import parse_signed_names
from stereosal_ros.recordings.files.video import VIDEO_SUFFIXES, VideoReader
from stereosal_ros.recordings.stream_names import find_stereo_pairs, get_natural_sort_key, is_range_name

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".mpo", ".pfm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
#: Sufficient for the deepest known layout, EuRoC's mav0/cam0/data.
_MAX_SEARCH_DEPTH = 3
_FRAME_NUMBER = re.compile(r"(?<!cam)(?<!infra)\d[\d.]*")
#: Middlebury numbers the simultaneous views of a scene with one digit.
_MIDDLEBURY_VIEW = re.compile(r"(view|im|disp)\d")

FileStream = list[Path] | VideoReader


def find_streams(path: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> dict[str, FileStream]:
    """Return the streams in the file or directory `path`, by name.

    Each video is a stream. The images of a directory are one stream, unless their names identify
    several cameras.
    """
    if path.is_file():
        suffix = path.suffix.lower()
        if suffix in VIDEO_SUFFIXES:
            return {path.name: VideoReader(path)}
        return {path.name: [path]} if suffix in suffixes else {}
    streams: dict[str, FileStream] = {}
    for relative_path, files in walk_directories(path):
        for file in files:
            if file.suffix.lower() in VIDEO_SUFFIXES:
                streams[str(relative_path / file.name)] = VideoReader(file)
        if images := [file for file in files if file.suffix.lower() in suffixes]:
            directory_name = str(relative_path) if relative_path.parts else path.absolute().name
            groups = {str(relative_path / name): group for name, group in _group_by_camera(images).items()}
            streams.update(groups or {directory_name: images})
    return streams


def walk_directories(root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Yield each directory's path relative to `root`, and its files in natural order.

    Hidden files, hidden directories and the results of earlier runs below `root` are skipped.
    """
    for directory, subdirectories, file_names in os.walk(root, followlinks=True):
        relative_path = Path(directory).relative_to(root)
        if relative_path.parts and RUN_FILE in file_names:
            # Only the results: a camera's directory can have been used as an output directory.
            for names in (subdirectories, file_names):
                names[:] = [name for name in names if not is_replay_output(name)]
        if TARGETS_FILE in file_names:
            result_names = read_manifest(Path(directory))
            file_names[:] = [name for name in file_names if name not in result_names]
        subdirectories[:] = [
            name
            for name in sorted(subdirectories)
            if not name.startswith(".") and len(relative_path.parts) < _MAX_SEARCH_DEPTH
        ]
        visible_names = sorted(
            (name for name in file_names if not name.startswith(".")), key=get_natural_sort_key
        )
        yield relative_path, [Path(directory, name) for name in visible_names]


def get_first_file(stream: FileStream) -> Path:
    return (stream.path if isinstance(stream, VideoReader) else stream[0]).absolute()


def get_camera_directory(file: Path) -> Path:
    """Return the directory of an image's camera. KITTI and EuRoC store the images in its `data`."""
    directory = file.parent
    return directory.parent if directory.name == "data" else directory


def _group_by_camera(images: list[Path]) -> dict[str, list[Path]]:
    """Group by name pattern, as left_*.png and right_*.png. Empty if the images are of one camera."""
    is_sequence = any(re.fullmatch(rf"{_MIDDLEBURY_VIEW.pattern}\d+", image.stem) for image in images)
    groups = defaultdict(list)
    for image, name in parse_signed_names(images).items():
        is_view = not is_sequence and _MIDDLEBURY_VIEW.fullmatch(image.stem)
        groups[(image.stem if is_view else _FRAME_NUMBER.sub("*", name.stem)) + image.suffix].append(image)
    has_range_images = any(map(is_range_name, groups))
    has_name_pattern = len(groups) < len(images) or len(groups) == 2
    return groups if (has_range_images and has_name_pattern) or find_stereo_pairs(groups) else {}
