"""Reads rows directly from the leaf pages of an SQLite file (sqlite.org/fileformat.html).

SQLite reaches rows through interior pages, which it writes after their leaves and which a truncated
file can lack.
"""

import struct
from collections.abc import Callable, Iterator
from typing import Any

_PAGE_SIZE_OFFSET, _PAGE_COUNT_OFFSET = 16, 28
_TABLE_LEAF_TYPE = b"\x0d"
_LEAF_HEADER_SIZE = 8
_PAGE_NUMBER_SIZE = 4
#: The size in bytes of each serial type below 12. Higher types are blobs (even) and text (odd).
_SERIAL_TYPE_SIZES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0)
#: The serial types that encode a constant.
_SERIAL_TYPE_CONSTANTS = {0: None, 8: 0, 9: 1}
_MAX_VARINT_SIZE = 9


class PageReader:
    """Parses the pages of a database, given a function that reads bytes by offset and length."""

    def __init__(self, read_bytes: Callable[[int, int], bytes], file_size: int) -> None:
        self._read_bytes, self._file_size = read_bytes, file_size
        stored_page_size = int.from_bytes(read_bytes(_PAGE_SIZE_OFFSET, 2), "big")
        self._page_size = 65536 if stored_page_size == 1 else max(stored_page_size, 512)
        page_count = int.from_bytes(read_bytes(_PAGE_COUNT_OFFSET, 4), "big")
        self.is_truncated = file_size < page_count * self._page_size or file_size % self._page_size > 0

    def iter_cells(self) -> Iterator[tuple[int, int]]:
        """Yield the row id and the file offset of every row of every table."""
        for page_offset in range(self._page_size, self._file_size - self._page_size + 1, self._page_size):
            if self._read_bytes(page_offset, 1) != _TABLE_LEAF_TYPE:
                continue
            page = self._read_bytes(page_offset, self._page_size)
            cell_count = min(int.from_bytes(page[3:5], "big"), (self._page_size - _LEAF_HEADER_SIZE) // 2)
            for cell_offset in struct.unpack_from(f">{cell_count}H", page, _LEAF_HEADER_SIZE):
                _, position = _parse_varint(page, cell_offset)
                row_id, _ = _parse_varint(page, position)
                yield row_id, page_offset + cell_offset

    def read_row(self, cell_offset: int, include_overflow: bool = True) -> list[Any]:
        """Return a row's values. Without `include_overflow`, they are truncated at the end of the cell.

        Raises:
            EOFError: An overflow page of the row is missing.
        """
        cell_header = self._read_bytes(cell_offset, 2 * _MAX_VARINT_SIZE)
        payload_size, position = _parse_varint(cell_header, 0)
        _, position = _parse_varint(cell_header, position)
        payload_offset, local_size = cell_offset + position, self._compute_local_size(payload_size)
        segments, remaining_size = [self._read_bytes(payload_offset, local_size)], payload_size - local_size
        next_page = self._read_bytes(payload_offset + local_size, _PAGE_NUMBER_SIZE)
        if payload_size > self._file_size:
            raise EOFError
        while include_overflow and remaining_size:
            page_number = int.from_bytes(next_page, "big")
            byte_count = min(_PAGE_NUMBER_SIZE + remaining_size, self._page_size)
            page = self._read_bytes((page_number - 1) * self._page_size, byte_count) if page_number else b""
            if len(page) < byte_count:
                raise EOFError
            next_page, segment = page[:_PAGE_NUMBER_SIZE], page[_PAGE_NUMBER_SIZE:]
            remaining_size -= len(segment)
            segments.append(segment)
        return list(_parse_record(b"".join(segments)))

    def _compute_local_size(self, payload_size: int) -> int:
        """Return the number of payload bytes on the leaf page. The rest is on overflow pages."""
        max_size, min_size = self._page_size - 35, (self._page_size - 12) * 32 // 255 - 23
        if payload_size <= max_size:
            return payload_size
        local_size = min_size + (payload_size - min_size) % (self._page_size - _PAGE_NUMBER_SIZE)
        return local_size if local_size <= max_size else min_size


def _parse_record(record: bytes) -> Iterator[Any]:
    header_size, position = _parse_varint(record, 0)
    offset = header_size
    while position < min(header_size, len(record)):
        serial_type, position = _parse_varint(record, position)
        is_blob_or_text = serial_type >= len(_SERIAL_TYPE_SIZES)
        size = (serial_type - 12) // 2 if is_blob_or_text else _SERIAL_TYPE_SIZES[serial_type]
        value, offset = record[offset : offset + size], offset + size
        if is_blob_or_text:
            yield value.decode(errors="replace") if serial_type % 2 else value
        else:
            yield _SERIAL_TYPE_CONSTANTS.get(serial_type, int.from_bytes(value, "big", signed=True))


def _parse_varint(data: bytes, position: int) -> tuple[int, int]:
    """Return the variable-length integer at `position`, and the position after it."""
    value = 0
    for size, byte in enumerate(data[position : position + _MAX_VARINT_SIZE - 1], 1):
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            return value, position + size
    return value, position + _MAX_VARINT_SIZE
