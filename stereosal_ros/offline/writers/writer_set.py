"""The writers of one recording's output files."""

import errno
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from stereosal_ros.common.file_names import BAG_DIRECTORY, CSV_FILE, MAP_DIRECTORY, RUN_FILE, VIDEO_FILE
from stereosal_ros.common.settings import create_unknown_name_error
from stereosal_ros.errors import OutputError
from stereosal_ros.io.output_directory import OutputDirectory, OutputLayout
from stereosal_ros.offline.writers.base import Writer
from stereosal_ros.offline.writers.maps import MAP_NAMES, MapWriter
from stereosal_ros.offline.writers.targets_csv import TargetsCsvWriter
from stereosal_ros.offline.writers.video import VideoWriter
from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.pipeline.topics import TOPICS

_BAG_FILES = (f"{BAG_DIRECTORY}/{BAG_DIRECTORY}.mcap", f"{BAG_DIRECTORY}/metadata.yaml")
REPLAY_LAYOUT = OutputLayout(
    (RUN_FILE, CSV_FILE, MAP_DIRECTORY, VIDEO_FILE, BAG_DIRECTORY),
    marker_name=RUN_FILE,
    file_pattern="|".join(
        [
            *map(re.escape, (CSV_FILE, VIDEO_FILE, *_BAG_FILES)),
            rf"{MAP_DIRECTORY}/({'|'.join(MAP_NAMES)})/\d{{6,}}_-?\d+\.(png|npy)",
        ]
    ),
)
#: Reserved so that run.json can record why a run stopped.
CHECKPOINT_BYTES = 1 << 14


@dataclass(frozen=True)
class Extras:
    """The outputs to write in addition to targets.csv and run.json."""

    maps: bool = False
    video: bool = False
    bag: bool = False
    #: The names of the maps and topics to write; empty for all.
    only: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in self.only:
            if name not in TOPICS:
                raise create_unknown_name_error("map or topic", name, TOPICS)
        if self.only and not self.bag and not (self.maps and self.filter_names(MAP_NAMES)):
            raise OutputError(f"--only needs --bag, or --maps and one of {', '.join(MAP_NAMES)}")

    @property
    def files(self) -> list[str]:
        """The names of the files and directories to write, except run.json."""
        outputs = {CSV_FILE: True, MAP_DIRECTORY: self.maps, VIDEO_FILE: self.video, BAG_DIRECTORY: self.bag}
        return [name for name, is_enabled in outputs.items() if is_enabled]

    def filter_names(self, names: Sequence[str]) -> list[str]:
        """Return the `names` that `only` selects."""
        return [name for name in names if name in self.only or not self.only]


class WriterSet:
    def __init__(self, directory: OutputDirectory, extras: Extras) -> None:
        self._directory, self._extras = directory, extras
        self._writers: list[Writer] = []

    def open(self, resources: ExitStack) -> None:
        """Open the output files, which stay open until `resources` is closed."""
        directory, extras = self._directory, self._extras

        def add_writer(writer: Writer) -> None:
            self._writers.append(resources.enter_context(closing(writer)))

        add_writer(TargetsCsvWriter(directory.reserve_file(CSV_FILE)))
        if extras.maps:
            add_writer(MapWriter(directory, extras.filter_names(MAP_NAMES)))
        if extras.video:
            add_writer(VideoWriter(directory.reserve_file(VIDEO_FILE)))
        if extras.bag:
            from stereosal_ros.offline.writers.bag import BagWriter

            for name in _BAG_FILES:
                directory.reserve_file(name)
            if (directory.path / BAG_DIRECTORY).is_dir():
                # rosbags rejects even an empty directory, as a killed run can leave it.
                (directory.path / BAG_DIRECTORY).rmdir()
            add_writer(BagWriter(directory.path / BAG_DIRECTORY, extras.filter_names(list(TOPICS))))

    def write(self, output: PipelineOutput) -> None:
        """Write one frame, or raise OSError while there is still disk space to close the video and bag."""
        reserved_bytes = CHECKPOINT_BYTES + sum(writer.reserved_bytes for writer in self._writers)
        if shutil.disk_usage(self._directory.path).free < reserved_bytes:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        # The CSV row is written last, so that every row has all its files.
        for writer in reversed(self._writers):
            writer.write(output)
