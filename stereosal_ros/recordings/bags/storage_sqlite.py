"""Reads the .db3 files of ROS 2 bags."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stereosal_ros.errors import SourceError
from stereosal_ros.recordings.bags.sqlite_recovery import PageReader
from stereosal_ros.recordings.bags.storage import Channel, RawMessage, Storage

SQLITE_MAGIC = b"SQLite format 3\0"


class _RecoveredRow(NamedTuple):
    channel_id: int
    cell_offset: int


class SqliteStorage(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        # Without immutable=1, SQLite creates files in the directory of a database in WAL mode.
        mode = "mode=rw" if find_write_ahead_log(path) else "immutable=1"
        self._database = sqlite3.connect(
            f"{path.absolute().as_uri()}?{mode}", uri=True, check_same_thread=False
        )
        #: Replaces `_database` once that is found to be corrupt.
        self._page_reader: PageReader | None = None
        self._recovered_rows: dict[int, _RecoveredRow] = {}

    def load_index(self) -> None:
        try:
            execute = self._database.execute
            for channel_id, *names in execute(
                "SELECT id, name, type, serialization_format FROM topics"
            ).fetchall():
                self.channels[channel_id] = Channel.from_stored_names(*map(str, names))
            self.message_counts.update(
                channel_id for (channel_id,) in execute("SELECT topic_id FROM messages")
            )
            # SQLite silently pads a truncated last page with zeros.
            is_complete = self._size % execute("PRAGMA page_size").fetchone()[0] == 0
        except sqlite3.OperationalError as error:
            raise SourceError(f"{self.path} is a database, but not a ROS 2 bag: {error}") from error
        except (sqlite3.DatabaseError, UnicodeError):
            is_complete = False
        if not is_complete:
            self._recover_rows()

    def iter_messages(self, channel_ids: set[int]) -> Iterator[RawMessage]:
        last_row_id = -1
        if not self._page_reader:
            id_list = ",".join(map(str, channel_ids))
            query = f"SELECT id, topic_id, timestamp FROM messages WHERE topic_id IN ({id_list}) ORDER BY id"
            try:
                for row_id, channel_id, log_time_ns in self._database.execute(query):
                    (data,) = self._database.execute(
                        "SELECT data FROM messages WHERE id = ?", (row_id,)
                    ).fetchone()
                    yield RawMessage(channel_id, int(log_time_ns), memoryview(data))
                    last_row_id = row_id
                return
            except (sqlite3.DatabaseError, TypeError, ValueError):
                self._recover_rows()
        assert self._page_reader
        for row_id, row in sorted(self._recovered_rows.items()):
            if row.channel_id in channel_ids and row_id > last_row_id:
                with suppress(EOFError):
                    _, channel_id, log_time_ns, data, *_ = self._page_reader.read_row(row.cell_offset)
                    yield RawMessage(channel_id, log_time_ns, data)

    def close(self) -> None:
        self._database.close()
        super().close()

    def _recover_rows(self) -> None:
        self._mark_truncated()
        self._page_reader = PageReader(self._read_bytes, self._size)
        if not self._page_reader.is_truncated:
            self.read_error = "is a corrupt database, of which only the complete rows were read"
        for row_id, cell_offset in self._page_reader.iter_cells():
            with suppress(EOFError, ValueError):
                # The column types identify the table: messages or topics.
                match self._page_reader.read_row(cell_offset, include_overflow=False):
                    case [None, int(channel_id), int(), bytes()]:
                        self._recovered_rows[row_id] = _RecoveredRow(channel_id, cell_offset)
                    case [None, str(topic), str(type_name), "cdr", *_]:
                        self.channels[row_id] = Channel.from_stored_names(topic, type_name, "cdr")
        self.message_counts.clear()
        self.message_counts.update(row.channel_id for row in self._recovered_rows.values())


def find_write_ahead_log(database: Path) -> Path | None:
    """Return the non-empty -wal file, which has the last messages of a recorder that was killed."""
    log_file = database.with_name(f"{database.name}-wal")
    return log_file if log_file.is_file() and log_file.stat().st_size else None
