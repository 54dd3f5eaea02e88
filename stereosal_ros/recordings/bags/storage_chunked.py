"""The base class of formats that store messages in compressed chunks, with an index at the end."""

import bz2
from abc import abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import lz4.frame
import zstandard

from stereosal_ros.errors import SourceError
from stereosal_ros.recordings.bags.storage import PARSE_ERRORS, Bytes, RawMessage, Storage

#: Several topics are read concurrently, mostly from the same chunks.
_CHUNK_CACHE_SIZE = 4


class ChunkInfo(NamedTuple):
    offset: int
    channel_ids: tuple[int, ...]


class ChunkedStorage(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._chunks: list[ChunkInfo] = []
        self._read_chunk_cached = lru_cache(_CHUNK_CACHE_SIZE)(self._read_chunk)

    def load_index(self) -> None:
        if self._read_stored_index():
            return
        for offset in self._scan_record_offsets():
            if channel_ids := [message.channel_id for message in self._read_chunk(offset)]:
                self.message_counts.update(channel_ids)
                self._chunks.append(ChunkInfo(offset, tuple(set(channel_ids))))

    def iter_messages(self, channel_ids: set[int]) -> Iterator[RawMessage]:
        for chunk in self._chunks:
            if not channel_ids.isdisjoint(chunk.channel_ids):
                messages = self._read_chunk_cached(chunk.offset)
                yield from (message for message in messages if message.channel_id in channel_ids)

    def close(self) -> None:
        self._read_chunk_cached.cache_clear()
        super().close()

    @abstractmethod
    def _read_stored_index(self) -> bool:
        """Load the index at the end of the file. Return False if it is missing or unusable."""

    @abstractmethod
    def _scan_record_offsets(self) -> Iterator[int]:
        """Yield the offset of each top-level record that can contain channels or messages."""

    @abstractmethod
    def _parse_record(self, offset: int) -> Iterator[RawMessage]:
        """Yield the complete messages of one top-level record, and register its channels."""

    def _read_chunk(self, offset: int) -> list[RawMessage]:
        messages: list[RawMessage] = []
        try:
            messages.extend(self._parse_record(offset))
        except SourceError:
            raise
        except PARSE_ERRORS:
            self.read_error = self.read_error or f"has a corrupt chunk at byte {offset:,}"
        return messages

    def _decompress_chunk(
        self, offset: int, length: int, compression: str, uncompressed_size: int
    ) -> memoryview:
        """Return a chunk's records. The streaming decompressors also return the start of a truncated one."""
        data: Bytes = self._read_bytes(offset, length)
        if compression == "zstd":
            data = (
                zstandard.ZstdDecompressor()
                .stream_reader(data, read_across_frames=True)
                .read(uncompressed_size)
            )
        elif compression == "lz4":
            data = lz4.frame.LZ4FrameDecompressor().decompress(data)
        elif compression == "bz2":
            try:
                data = bz2.BZ2Decompressor().decompress(data)
            except OSError as error:
                raise ValueError from error
        elif compression not in ("", "none"):
            raise SourceError(f"{self.path} has chunks with the unknown compression {compression[:20]!r}")
        return memoryview(data)
