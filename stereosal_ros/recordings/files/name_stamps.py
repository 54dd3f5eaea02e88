"""Parses the capture times in file names: Unix times, dates with times, and decimal seconds."""

import re
import statistics
from collections.abc import Sequence
from datetime import datetime, timezone
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.recordings.files.signed_names import parse_signed_names

#: A Unix time between 2001 and 2065, in seconds with a fraction, or in ms, µs or ns.
_UNIX_TIME = re.compile(
    r"(?<!\d)(?<!\d\.)(?P<seconds>[12]\d{9})"
    r"(?:(?P<separator>[._-])(?P<fraction>\d{1,9})(?![\dx])|(?P<digits>\d{3}|\d{6}|\d{9})?(?!\d))"
)
#: Year, month, day, hour, minute and second, with or without separators.
_DATE_TIME = re.compile(
    r"(?<!\d)(?P<date>(?:19|20)\d\d(?:[-_.]?\d\d){2})(?:[-_ T.]| at )?"
    r"(?P<hour>\d\d|(?<=\D)\d(?=\D))(?P<minute_second>(?:[-_.:hm]?\d\d){2})"
    r"(?:(?P<separator>[._,-])(?P<fraction>\d{1,9})(?![\dx])|(?P<digits>\d{3}|\d{6}|\d{9})?(?!\d))"
    r"(?:[-_\s]?(?P<half_day>[AP]M|[ap]m)(?![A-Za-z]))?"
)
#: Seconds since the start of a recording or a simulation.
_RELATIVE_TIME = re.compile(r"(?<!\d)(?P<seconds>\d{1,9})(?P<separator>[._,])(?P<fraction>\d{1,18})(?![\dx])")
#: A shorter interval shows that the digits after the seconds are a counter.
_MIN_INTERVAL_NS = 1_500_000


class _NameTime(NamedTuple):
    seconds: int
    #: Empty if `fraction` is missing or follows the seconds directly.
    separator: str
    fraction: str
    sign: int


def parse_name_stamps(streams: Sequence[Sequence[Path]]) -> list[dict[Path, int] | None]:
    """Return the stamps of each stream's files in nanoseconds; None for a stream whose names are not times.

    The streams of one recording are parsed together, so that all interpret their fractions in the same way.
    If a time is negative, all stamps are later by the whole seconds that make it at least 0.
    """
    times = [_parse_stream_times(files) for files in streams]
    stamps: list[dict[Path, int] | None] = []
    for stream_times in times:
        if not stream_times:
            stamps.append(None)
            continue
        separator = _get_separator(stream_times)
        similar_streams = [other for other in times if other and _get_separator(other) == separator]
        stream_stamps = _convert_times(stream_times, _infer_integer_width(similar_streams))
        is_plausible = _is_plausible(stream_stamps, has_separator=bool(separator))
        stamps.append(stream_stamps if is_plausible else None)
    # A stamp is never negative, so times before a trigger shift the whole recording.
    min_stamp = min((min(each.values()) for each in stamps if each), default=0)
    shift = -min(0, min_stamp // NANOSECONDS_PER_SECOND) * NANOSECONDS_PER_SECOND
    return [each and {file: stamp + shift for file, stamp in each.items()} for each in stamps]


def convert_to_nanoseconds(seconds: int, decimal_places: str) -> int:
    return seconds * NANOSECONDS_PER_SECOND + int(decimal_places[:9].ljust(9, "0"))


def _parse_stream_times(files: Sequence[Path]) -> dict[Path, _NameTime]:
    """Return the time in each name if all have one of the same kind, and else nothing."""
    names = parse_signed_names(files)
    for pattern in (_UNIX_TIME, _DATE_TIME, _RELATIVE_TIME):
        matches = {}
        for file in files:
            if not (file_matches := list(pattern.finditer(names[file].stem))):
                break
            matches[file] = file_matches[-1]
        if len(matches) < len(files) or (
            pattern is _RELATIVE_TIME and not _are_relative_times(list(matches.values()))
        ):
            continue
        try:
            return {
                file: _convert_match(match, names[file].get_sign(match.start()))
                for file, match in matches.items()
            }
        except ValueError:
            continue  # The digits are not a valid date.
    return {}


def _are_relative_times(matches: list[re.Match[str]]) -> bool:
    """Exclude other numbers of this form: scene and frame, as in 000001_10, or the end of 12-00-59.250."""
    if len({(match.string[: match.start()], match.string[match.end() :]) for match in matches}) > 1:
        return False
    if (
        len({match["seconds"] for match in matches}) == 1
        and matches[0].string[: matches[0].start()][-1:].isalpha()
    ):
        return False  # A camera index and a counter, as in cam0.01.
    fractions = [match["fraction"] for match in matches]
    if matches[0]["separator"] == "_" or _has_unpadded_integers(fractions):
        return max(map(len, fractions)) == 9
    return len(matches) > 1


def _convert_match(match: re.Match[str], sign: int) -> _NameTime:
    groups = match.groupdict("")
    if "date" in groups:
        hour = int(groups["hour"])
        if half_day := groups["half_day"].upper():
            hour = hour % 12 + (12 if half_day == "PM" else 0)
        digits = re.sub(r"\D", "", f"{groups['date']}{hour:02}{groups['minute_second']}")
        # A name has no time zone. UTC gives the same stamps on every machine.
        date_time = datetime.strptime(digits, "%Y%m%d%H%M%S")
        seconds = int(date_time.replace(tzinfo=timezone.utc).timestamp())
    else:
        seconds = int(groups["seconds"])
    return _NameTime(seconds, groups["separator"], groups["fraction"] or groups.get("digits", ""), sign)


def _get_separator(times: dict[Path, _NameTime]) -> str:
    return max(time.separator for time in times.values())


def _has_unpadded_integers(fractions: list[str]) -> bool:
    """Decimal places have either a fixed width or no trailing zeros, and integers have no leading zeros."""
    return (
        len(set(map(len, fractions))) > 1
        and any(re.fullmatch(r"\d+0", fraction) for fraction in fractions)
        and not any(re.match(r"0\d", fraction) for fraction in fractions)
    )


def _infer_integer_width(streams: list[dict[Path, _NameTime]]) -> int:
    """Return 3, 6 or 9 if the fractions are unpadded ms, µs or ns, and 0 if they are decimal places."""
    fractions = [time.fraction for times in streams for time in times.values() if time.separator]
    if not fractions or any(re.match(r"0\d", fraction) for fraction in fractions):
        return 0
    max_length = max(map(len, fractions))
    width = next((width for width in (3, 6, 9) if max_length <= width), 0)
    if _has_unpadded_integers(fractions):
        return width

    def compute_irregularity(integer_width: int) -> float:
        all_intervals = (_compute_intervals(_convert_times(times, integer_width)) for times in streams)
        return round(
            sum(
                statistics.pstdev(intervals) / max(statistics.fmean(intervals), 1)
                for intervals in all_intervals
                if intervals
            ),
            6,
        )

    # Both readings are possible, so the more regular frame rate decides. The first wins a tie.
    prefers_integers = max_length > 7 or _get_separator(streams[0]) not in (".", ",")
    return min((width, 0) if prefers_integers else (0, width), key=compute_irregularity)


def _convert_times(times: dict[Path, _NameTime], integer_width: int) -> dict[Path, int]:
    return {
        file: time.sign * convert_to_nanoseconds(time.seconds, time.fraction.zfill(integer_width))
        for file, time in times.items()
    }


def _compute_intervals(stamps: dict[Path, int]) -> list[int]:
    return [later - earlier for earlier, later in pairwise(sorted(stamps.values()))]


def _is_plausible(stamps: dict[Path, int], has_separator: bool) -> bool:
    intervals = _compute_intervals(stamps)
    if not intervals:
        return True
    # Equal stamps are the start time of a session, or a resolution below the frame rate.
    return min(intervals) > 0 and (not has_separator or statistics.median_low(intervals) >= _MIN_INTERVAL_NS)
