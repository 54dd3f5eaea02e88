"""Reads the capture times of image files from a stamp file or from their names."""

import re
from collections.abc import Sequence
from datetime import datetime, timezone
from decimal import Decimal, InvalidOperation
from itertools import dropwhile
from pathlib import Path

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.errors import SourceError
from stereosal_ros.recordings.files.name_stamps import convert_to_nanoseconds, parse_name_stamps
from stereosal_ros.recordings.files.text_tables import iter_data_lines, split_cells

_STAMP_TABLE, *_STAMP_LISTS = STAMP_FILES = "data.csv", "timestamps.txt", "times.txt"
_NUMBER = re.compile(r"\d{1,19}(\.\d*)?([eE]\+?\d\d?)?")
_DATE_TIME = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)[ T](?P<time>\d\d:\d\d:\d\d)(?:\.(?P<fraction>\d{1,9}))?Z?"
)
#: A spreadsheet keeps 15 significant digits of a 19-digit stamp.
_SPREADSHEET_RESOLUTION_NS = 10_000


def read_stamps(streams: Sequence[Sequence[Path]]) -> list[dict[Path, int] | None]:
    """Return the stamp of each stream's images in nanoseconds; None for a stream without recorded stamps.

    The sources are EuRoC's data.csv, the file names, and KITTI's timestamps.txt or times.txt, in that order.

    Raises:
        SourceError: A stamp file is malformed, or has no stamp for an image.
    """
    name_stamps = parse_name_stamps(streams)
    return [
        _read_stream_stamps(images, stamps or {}) for images, stamps in zip(streams, name_stamps, strict=True)
    ]


def _read_stream_stamps(images: Sequence[Path], name_stamps: dict[Path, int]) -> dict[Path, int] | None:
    camera_directory = images[0].absolute().parent.parent
    if images[0].parent.name == "data" and (table := camera_directory / _STAMP_TABLE).is_file():
        return _read_stamp_table(table, images, name_stamps)
    if name_stamps:
        return name_stamps
    for stamp_list in (camera_directory / name for name in _STAMP_LISTS):
        if stamp_list.is_file() and all(image.stem.isdecimal() for image in images):
            return _read_stamp_list(stamp_list, images)
    return None


def _read_stamp_table(table: Path, images: Sequence[Path], name_stamps: dict[Path, int]) -> dict[Path, int]:
    """Read rows of nanoseconds and a file name. Header rows and rows of deleted images are ignored."""
    images_by_name, stamps = {image.name: image for image in images}, dict(name_stamps)
    for line_number, line in iter_data_lines(table):
        cells = split_cells(line, ";\t|,")
        if image := next((images_by_name[cell] for cell in cells if cell in images_by_name), None):
            # The stamp is the largest number, since another column may contain a row index.
            stamp = max((Decimal(cell) for cell in cells if _NUMBER.fullmatch(cell)), default=Decimal("NaN"))
            resolution = 10 ** int(stamp.as_tuple().exponent) if stamp.is_finite() else 0
            # EuRoC's file names contain the exact stamp, even if a spreadsheet has rounded the table.
            rounding_error = max(resolution, _SPREADSHEET_RESOLUTION_NS)
            if image in name_stamps and resolution and abs(stamp - name_stamps[image]) <= rounding_error:
                continue
            if resolution > 1 or stamp != stamp.to_integral_value():
                raise SourceError(
                    f"{table}, line {line_number}: {line[:60]!r} has no stamp in integer nanoseconds"
                )
            stamps[image] = int(stamp)
    if missing_names := [image.name for image in images if image not in stamps]:
        raise SourceError(
            f"{table} has no row for {len(missing_names)} of the images, such as {missing_names[0]}"
        )
    return stamps


def _read_stamp_list(file: Path, images: Sequence[Path]) -> dict[Path, int]:
    """Read one time per line. Line n belongs to image number n, so a missing image shifts no stamp."""
    # Leading lines without digits are a title or a column name.
    lines = dropwhile(lambda line: not re.search(r"\d", line[1]), iter_data_lines(file))
    stamps = [_parse_time(line.strip('",; '), f"{file}, line {number}") for number, line in lines]
    if len(stamps) == len(images):
        return dict(zip(images, stamps, strict=True))
    if int(images[-1].stem) >= len(stamps):
        raise SourceError(f"{file} has {len(stamps)} stamps, and therefore none for {images[-1].name}")
    return {image: stamps[int(image.stem)] for image in images}


def _parse_time(text: str, location: str) -> int:
    """Return nanoseconds. A date without a time zone is UTC, so that every machine gives the same stamp."""
    try:
        if match := _DATE_TIME.fullmatch(text):
            date_time = datetime.fromisoformat(f"{match['date']}T{match['time']}").replace(
                tzinfo=timezone.utc
            )
            return convert_to_nanoseconds(int(date_time.timestamp()), match["fraction"] or "")
        if 0 <= (seconds := Decimal(text)) < 2**31:
            return round(seconds * NANOSECONDS_PER_SECOND)
    except (ValueError, InvalidOperation):
        pass
    raise SourceError(
        f"{location}: {text[:60]!r} is neither seconds nor a time like 2011-09-26 13:08:24.967930880"
    )
