"""Reads the topics and messages of a bag, across all its files."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import zstandard
from rosbags import typesys
from rosbags.serde import SerdeError
from rosbags.typesys.store import Typestore

from stereosal_ros.camera.calibration.camera_model import CameraModel
from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.errors import SourceError
from stereosal_ros.recordings.bags.discovery import ZSTD_MAGIC, EmptyFileError, find_bag_files, open_storage
from stereosal_ros.recordings.bags.storage import PARSE_ERRORS, Bytes, Channel, Storage

ValueT = TypeVar("ValueT")
#: The size of CDR's encapsulation header, and of the sequence number that starts a ROS 1 header.
_PREFIX_SIZE = 4
_STAMP_END = _PREFIX_SIZE + 8
#: The types that start with their only header, and the stamp by itself.
_SINGLE_HEADER_TYPES = {
    "builtin_interfaces/msg/Time",
    *(f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "CameraInfo")),
}


class StampedCamera(NamedTuple):
    stamp_ns: int
    camera: CameraModel


@cache
def get_typestore() -> Typestore:
    """Return the message definitions. Those of cameras are equal in every release, so a bag needs none."""
    return typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)


class BagReader:
    """An open bag. Its files stay open until `resources` closes.

    Raises:
        SourceError: `path` is not a readable bag.
    """

    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.path = path
        files, missing_names = find_bag_files(path)
        self._file_errors = [f"{name} is missing" for name in missing_names]
        #: The topic and log time of each message that could not be deserialized.
        self._corrupt_messages: set[tuple[str, int]] = set()
        self._storages: list[Storage] = []
        for file in files:
            try:
                self._storages.append(open_storage(file, resources))
            except EmptyFileError:
                if len(files) == 1:
                    raise
                self._file_errors.append(f"{file.name} is empty")
        self.message_types: dict[str, str] = {}
        self.message_counts: Counter[str] = Counter()
        for storage in self._storages:
            for channel_id, channel in storage.channels.items():
                self.message_types[channel.topic] = channel.message_type
                self.message_counts[channel.topic] += storage.message_counts[channel_id]

    @property
    def read_errors(self) -> list[str]:
        """One message for each truncated, corrupt or missing part in the data read so far."""
        corrupt_counts = Counter(topic for topic, _ in list(self._corrupt_messages))
        return [
            *(
                f"{storage.path.name} {storage.read_error}"
                for storage in self._storages
                if storage.read_error
            ),
            *self._file_errors,
            *(
                f"{count} of the messages on {topic} cannot be read"
                for topic, count in sorted(corrupt_counts.items())
            ),
        ]

    def iter_messages(self, topic: str) -> Iterator[tuple[int, Any]]:
        """Yield the log time and the ROS 2 form of each message."""
        return self.iter_parsed(topic, deserialize_message)

    def iter_cameras(self, topic: str) -> Iterator[tuple[int, StampedCamera]]:
        """Yield the log time and content of each CameraInfo. Repeated content is parsed only once."""
        camera_cache: dict[bytes, CameraModel] = {}

        def parse_camera_info(data: Bytes, channel: Channel) -> StampedCamera:
            data = _decompress_message(data, channel)
            if (content := bytes(data[_STAMP_END:])) not in camera_cache:
                camera_cache.clear()
                camera_cache[content] = CameraModel.from_info(deserialize_message(data, channel))
            stamp = deserialize_message(
                data[:_STAMP_END], channel._replace(message_type="builtin_interfaces/msg/Time")
            )
            return StampedCamera(stamp.sec * NANOSECONDS_PER_SECOND + stamp.nanosec, camera_cache[content])

        return self.iter_parsed(topic, parse_camera_info)

    def iter_parsed(
        self, topic: str, parse: Callable[[Bytes, Channel], ValueT]
    ) -> Iterator[tuple[int, ValueT]]:
        """Yield the log time and `parse(data, channel)` of each message. Corrupt messages are counted."""
        for storage in self._storages:
            channels = {key: channel for key, channel in storage.channels.items() if channel.topic == topic}
            for channel_id, log_time_ns, data in storage.iter_messages(set(channels)):
                try:
                    yield log_time_ns, parse(data, channels[channel_id])
                except SourceError:
                    raise
                except (SerdeError, AssertionError, IndexError, *PARSE_ERRORS):
                    self._corrupt_messages.add((topic, log_time_ns))


def deserialize_message(data: Bytes, channel: Channel) -> Any:
    if channel.encoding == "ros1":
        return _deserialize_ros1(memoryview(data), channel.message_type)
    if channel.encoding != "cdr":
        raise SourceError(
            f"{channel.topic} is encoded as {channel.encoding!r}; only cdr and ros1 can be read"
        )
    return get_typestore().deserialize_cdr(_decompress_message(data, channel), channel.message_type)


def _deserialize_ros1(data: memoryview, message_type: str) -> Any:
    typestore = get_typestore()
    if message_type in _SINGLE_HEADER_TYPES:
        # Without the header's sequence number, the fields are those of ROS 2, and no copy is needed.
        return typestore.deserialize_ros1(data[_PREFIX_SIZE:], message_type)
    return typestore.deserialize_cdr(typestore.ros1_to_cdr(data, message_type), message_type)


def _decompress_message(data: Bytes, channel: Channel) -> Bytes:
    """Undo rosbag2's per-message compression, if it was applied."""
    if channel.encoding == "cdr" and data[: len(ZSTD_MAGIC)] == ZSTD_MAGIC:
        return zstandard.ZstdDecompressor().decompressobj().decompress(data)
    return data
