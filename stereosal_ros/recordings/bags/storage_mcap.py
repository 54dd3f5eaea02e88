"""Reads MCAP files (mcap.dev/spec)."""

import struct
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader

from stereosal_ros.recordings.bags.storage import PARSE_ERRORS, Channel, RawMessage
from stereosal_ros.recordings.bags.storage_chunked import ChunkedStorage, ChunkInfo

MCAP_MAGIC = b"\x89MCAP0\r\n"

_RECORD_HEADER = struct.Struct("<BQ")  # opcode, length
_MESSAGE_HEADER = struct.Struct("<H4xQ8x")  # channel id, log time
_CHUNK_HEADER = struct.Struct("<16xQ4xI")  # uncompressed size, length of the compression name
_INVALID_OPCODE = 0


class McapStorage(ChunkedStorage):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._schema_names: dict[int, str] = {}

    def _read_stored_index(self) -> bool:
        magic_size = len(MCAP_MAGIC)
        if self._read_bytes(self._size - magic_size, magic_size) != MCAP_MAGIC or self._size == magic_size:
            self._mark_truncated()
            return False
        try:
            summary = SeekingReader(self._file).get_summary()
        except (McapError, OSError, *PARSE_ERRORS):
            return False
        if not (summary and summary.schemas and summary.channels and summary.chunk_indexes):
            return False
        if not (summary.statistics and summary.statistics.channel_message_counts):
            return False
        self._schema_names = {schema_id: schema.name for schema_id, schema in summary.schemas.items()}
        for channel in summary.channels.values():
            self._register_channel(channel)
        self.message_counts.update(summary.statistics.channel_message_counts)
        self._chunks = sorted(
            ChunkInfo(index.chunk_start_offset, tuple(index.message_index_offsets or summary.channels))
            for index in summary.chunk_indexes
        )
        return True

    def _scan_record_offsets(self) -> Iterator[int]:
        offset = len(MCAP_MAGIC)
        while offset + _RECORD_HEADER.size <= self._size:
            opcode, length = _RECORD_HEADER.unpack(self._read_bytes(offset, _RECORD_HEADER.size))
            if opcode in (Opcode.DATA_END, Opcode.FOOTER):
                return
            if opcode == _INVALID_OPCODE:
                break
            if opcode in (Opcode.CHUNK, Opcode.SCHEMA, Opcode.CHANNEL, Opcode.MESSAGE):
                yield offset
            offset += _RECORD_HEADER.size + length
        self.read_error = self.read_error or "has a corrupt record, and nothing after it can be read"

    def _parse_record(self, offset: int) -> Iterator[RawMessage]:
        opcode, length = _RECORD_HEADER.unpack(self._read_bytes(offset, _RECORD_HEADER.size))
        if opcode != Opcode.CHUNK:
            return self._parse_record_sequence(
                memoryview(self._read_bytes(offset, _RECORD_HEADER.size + length))
            )
        offset += _RECORD_HEADER.size
        uncompressed_size, name_length = _CHUNK_HEADER.unpack(self._read_bytes(offset, _CHUNK_HEADER.size))
        offset += _CHUNK_HEADER.size
        compression_header = struct.Struct(f"<{name_length}sQ")  # compression name, compressed size
        compression, length = compression_header.unpack(self._read_bytes(offset, compression_header.size))
        offset += compression_header.size
        return self._parse_record_sequence(
            self._decompress_chunk(offset, length, compression.decode(), uncompressed_size)
        )

    def _parse_record_sequence(self, data: memoryview) -> Iterator[RawMessage]:
        while data:
            opcode, length = _RECORD_HEADER.unpack_from(data)
            end = _RECORD_HEADER.size + length
            body, data = data[_RECORD_HEADER.size : end], data[end:]
            if opcode == _INVALID_OPCODE or len(body) < length:
                raise EOFError
            if opcode == Opcode.MESSAGE:
                channel_id, log_time_ns = _MESSAGE_HEADER.unpack_from(body)
                yield RawMessage(channel_id, log_time_ns, body[_MESSAGE_HEADER.size :])
            elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
                self._register_declaration(opcode, ReadDataStream(BytesIO(body)))

    def _register_declaration(self, opcode: int, stream: ReadDataStream) -> None:
        try:
            if opcode == Opcode.SCHEMA:
                schema = records.Schema.read(stream)
                self._schema_names[schema.id] = schema.name
            else:
                self._register_channel(records.Channel.read(stream))
        except McapError as error:
            raise EOFError from error

    def _register_channel(self, channel: records.Channel) -> None:
        type_name = self._schema_names.get(channel.schema_id, "no type")
        self.channels[channel.id] = Channel.from_stored_names(
            channel.topic, type_name, channel.message_encoding
        )
