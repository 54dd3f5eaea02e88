"""The interface of every bag file format."""

import os
import struct
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import zstandard

Bytes = bytes | memoryview

#: The exceptions that parsing or decompressing corrupt bytes can raise.
PARSE_ERRORS = (struct.error, ValueError, KeyError, EOFError, RuntimeError, MemoryError, zstandard.ZstdError)
_DISK_BLOCK_SIZE = 4096
#: ROS 1 types whose ROS 2 equivalent has another name.
_RENAMED_TYPES = {"tf/msg/tfMessage": "tf2_msgs/msg/TFMessage"}


class Channel(NamedTuple):
    #: With a leading slash.
    topic: str
    #: In the ROS 2 form, package/msg/Type.
    message_type: str
    #: `cdr` or `ros1` for ROS messages.
    encoding: str

    @classmethod
    def from_stored_names(cls, topic: str, type_name: str, encoding: str) -> "Channel":
        """Normalize the topic and type name that a file stores."""
        parts = type_name.split("/")
        message_type = f"{parts[0]}/msg/{parts[-1]}" if len(parts) > 1 else type_name
        message_type = _RENAMED_TYPES.get(message_type, message_type)
        return cls("/" + topic.strip("/"), message_type, encoding)


class RawMessage(NamedTuple):
    """A serialized message."""

    channel_id: int
    #: The time at which the recorder wrote it, which can differ greatly from its header stamp.
    log_time_ns: int
    data: Bytes


class Storage(ABC):
    """One file of a bag. Any number of `iter_messages` iterators can be active at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.channels: dict[int, Channel] = {}
        self.message_counts: Counter[int] = Counter()
        #: The truncation or corruption found so far, as a predicate for the file name.
        self.read_error: str | None = None
        self._file = path.open("rb")
        self._size = path.stat().st_size

    @abstractmethod
    def load_index(self) -> None:
        """Set `channels` and `message_counts`."""

    @abstractmethod
    def iter_messages(self, channel_ids: set[int]) -> Iterator[RawMessage]:
        """Yield the complete messages of `channel_ids`, in file order."""

    def close(self) -> None:
        self._file.close()

    def _read_bytes(self, offset: int, length: int) -> bytes:
        """Return `length` bytes at `offset`, or fewer at the end of the file."""
        return os.pread(
            self._file.fileno(), max(0, min(length, self._size - offset)), min(offset, self._size)
        )

    def _mark_truncated(self) -> None:
        """Set `read_error`, and exclude trailing zeros: after a power loss they are not black pixels."""
        end, block = self._size, b""
        while end:
            block = self._read_bytes(max(0, end - _DISK_BLOCK_SIZE), min(end, _DISK_BLOCK_SIZE))
            if block.strip(b"\0"):
                break
            end -= len(block)
        if 0 < end < self._size:
            self._size = end - (len(block) - len(block.rstrip(b"\0")))
        self.read_error = f"is truncated at byte {self._size:,}"
