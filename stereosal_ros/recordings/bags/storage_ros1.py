"""Reads ROS 1 bag files of format 2.0 (wiki.ros.org/Bags/Format/2.0)."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.errors import SourceError
from stereosal_ros.recordings.bags.storage import PARSE_ERRORS, Bytes, Channel, RawMessage
from stereosal_ros.recordings.bags.storage_chunked import ChunkedStorage, ChunkInfo

ROS1_MAGIC = b"#ROSBAG V2.0\n"

_OP_MESSAGE, _OP_CHUNK, _OP_CONNECTION = b"\x02", b"\x05", b"\x07"
_UINT32 = struct.Struct("<I")
_UINT32_PAIR = struct.Struct("<II")


class _Record(NamedTuple):
    fields: dict[bytes, bytes]
    data_offset: int
    data_length: int

    @property
    def end_offset(self) -> int:
        return self.data_offset + self.data_length


class Ros1Storage(ChunkedStorage):
    def _read_stored_index(self) -> bool:
        try:
            self._read_chunk_infos()
        except SourceError:
            raise
        except PARSE_ERRORS:
            self._chunks.clear()
            self.message_counts.clear()
            self._mark_truncated()
            return False
        return True

    def _read_chunk_infos(self) -> None:
        bag_header = self._read_record(len(ROS1_MAGIC)).fields
        if bag_header.get(b"encryptor"):
            raise SourceError(f"{self.path} is encrypted: run `rosbag decrypt` on it")
        offset = _parse_integer(bag_header[b"index_pos"])
        if offset == 0:
            raise EOFError
        for _ in range(
            _parse_integer(bag_header[b"conn_count"]) + _parse_integer(bag_header[b"chunk_count"])
        ):
            record = self._read_record(offset)
            if record.end_offset > self._size:
                raise EOFError
            data = self._read_bytes(record.data_offset, record.data_length)
            if record.fields[b"op"] == _OP_CONNECTION:
                self._register_connection(record.fields, data)
            else:
                message_counts = dict(_UINT32_PAIR.iter_unpack(data))
                if not all(message_counts.values()):
                    raise EOFError
                self.message_counts.update(message_counts)
                self._chunks.append(
                    ChunkInfo(_parse_integer(record.fields[b"chunk_pos"]), tuple(message_counts))
                )
            offset = record.end_offset
        self._chunks.sort()

    def _scan_record_offsets(self) -> Iterator[int]:
        offset = len(ROS1_MAGIC)
        while True:
            try:
                record = self._read_record(offset)
            except PARSE_ERRORS:
                return
            if record.fields.get(b"op") == _OP_CHUNK:
                yield offset
            offset = record.end_offset

    def _parse_record(self, offset: int) -> Iterator[RawMessage]:
        chunk = self._read_record(offset)
        compression, uncompressed_size = (
            chunk.fields[b"compression"].decode(),
            _parse_integer(chunk.fields[b"size"]),
        )
        records = self._decompress_chunk(chunk.data_offset, chunk.data_length, compression, uncompressed_size)
        while records:
            header, records = _split_length_prefixed(records)
            data, records = _split_length_prefixed(records)
            fields = _parse_header_fields(header)
            if fields[b"op"] == _OP_MESSAGE:
                seconds, nanoseconds = _UINT32_PAIR.unpack(fields[b"time"])
                yield RawMessage(
                    _parse_integer(fields[b"conn"]), seconds * NANOSECONDS_PER_SECOND + nanoseconds, data
                )
            elif fields[b"op"] == _OP_CONNECTION:
                self._register_connection(fields, data)

    def _read_record(self, offset: int) -> _Record:
        (header_length,) = _UINT32.unpack(self._read_bytes(offset, _UINT32.size))
        data_offset = offset + header_length + 2 * _UINT32.size
        (data_length,) = _UINT32.unpack(self._read_bytes(data_offset - _UINT32.size, _UINT32.size))
        fields = _parse_header_fields(self._read_bytes(offset + _UINT32.size, header_length))
        if fields[b"op"] == _OP_CHUNK and data_length == 0:
            # The recorder writes the length when it closes a chunk, so this chunk extends to the end.
            data_length = self._size - data_offset
        return _Record(fields, data_offset, data_length)

    def _register_connection(self, fields: dict[bytes, bytes], data: Bytes) -> None:
        topic, type_name = fields[b"topic"].decode(), _parse_header_fields(data)[b"type"].decode()
        self.channels[_parse_integer(fields[b"conn"])] = Channel.from_stored_names(topic, type_name, "ros1")


def _split_length_prefixed(data: memoryview) -> tuple[memoryview, memoryview]:
    """Return the block that follows a 32-bit length, and the remaining data."""
    end = _UINT32.size + _UINT32.unpack_from(data)[0]
    if end > len(data):
        raise EOFError
    return data[_UINT32.size : end], data[end:]


def _parse_header_fields(header: Bytes) -> dict[bytes, bytes]:
    fields, remainder = {}, memoryview(header)
    while remainder:
        field, remainder = _split_length_prefixed(remainder)
        name, value = bytes(field).split(b"=", 1)
        fields[name] = value
    return fields


def _parse_integer(field: bytes) -> int:
    return int.from_bytes(field, "little")
