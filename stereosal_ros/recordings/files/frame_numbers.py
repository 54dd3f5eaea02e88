"""Orders and pairs unstamped image files by the numbers in their names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from stereosal_ros.errors import SourceError
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.recordings.base import AmbiguousPairingError
from stereosal_ros.recordings.files.signed_names import SignedName, parse_signed_names
from stereosal_ros.recordings.stream_names import get_natural_sort_key, remove_side_words

#: For each side, the sort key of each file. Files with equal keys form a pair.
_Keys = dict[Side, dict[Path, tuple[Any, ...]]]

_HOURS_PER_DAY, _FILE_COUNTER_PERIOD = 24, 10_000
_YEAR_LAST_DATE = re.compile(r"(?<!\d)[0-3]\d([-_.])[0-3]\d\1(20\d\d)[-_ T]\d\d")


def assign_frame_indices(
    images: Mapping[Side, Sequence[Path]], frame_offset: int | None
) -> dict[Side, dict[Path, int]]:
    """Return each file's index in time. Files of one pair get the same index, even if others are missing.

    Args:
        images: The files of one or two cameras, in natural order.
        frame_offset: The right frame number minus the left one within a pair, if the user gave it.

    Raises:
        AmbiguousPairingError: The two cameras' counters may have different origins.
        SourceError: The names do not determine the order or the pairs.
    """
    if all(len(files) == 1 for files in images.values()):
        return {side: {files[0]: 0} for side, files in images.items()}
    for files in images.values():
        _validate_date_order(files)
    candidates = [keys for keys in _iter_key_candidates(images) if _are_unique(keys)]
    keys = max(candidates, key=_count_pairs, default=None)
    if keys and len(keys) == 2 and all(isinstance(key[-1], int) for key in keys["left"].values()):
        keys = _apply_counter_offset(keys, frame_offset)
    elif frame_offset and len(images) == 2:
        raise SourceError(f"--frame-offset={frame_offset} needs a frame number in each file name")
    if not (keys and _count_pairs(keys)):
        if len({len(files) for files in images.values()}) > 1:
            counts = " and ".join(f"{len(files)} in {files[0].parent}" for files in images.values())
            raise SourceError(
                f"the images cannot be paired: there are {counts}, and their names do not match"
            )
        if len(images) == 2:
            return {side: order_files(files) for side, files in images.items()}
        return {side: {file: index for index, file in enumerate(files)} for side, files in images.items()}
    sorted_keys = sorted({key for side_keys in keys.values() for key in side_keys.values()})
    indices = {key: index for index, key in enumerate(_unwrap_keys(sorted_keys))}
    return {side: {file: indices[key] for file, key in side_keys.items()} for side, side_keys in keys.items()}


def order_files(files: Sequence[Path]) -> dict[Path, int]:
    """Return each file's index in time, for one camera."""
    return assign_frame_indices({"left": files}, None)["left"]


def _unwrap_keys(keys: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """Rotate sorted keys that wrap: a time of day at midnight, or a camera's file counter after 9999."""
    values = [key[0] for key in keys]
    if not isinstance(values[0], int):
        return keys
    period = _HOURS_PER_DAY if len(keys[0]) >= 3 else _FILE_COUNTER_PERIOD
    has_both_ends = values[-1] < period and values[0] + period - values[-1] <= 1 + period // 1000
    if not has_both_ends or any(period / 4 < value < 3 * period / 4 for value in values):
        return keys
    return sorted(keys, key=lambda key: key[0] < period / 2)


def _iter_key_candidates(images: Mapping[Side, Sequence[Path]]) -> Iterator[_Keys]:
    """Yield the ways to identify a frame, most likely first."""
    numbers = {
        side: {file: _parse_numbers(name) for file, name in parse_signed_names(files).items()}
        for side, files in images.items()
    }
    fields = _select_varying_fields(numbers)
    field_counts = {len(key) for side_fields in fields.values() for key in side_fields.values()}
    if len(field_counts) == 1 and (field_count := field_counts.pop()):
        single_fields = [_select_field(fields, index) for index in range(field_count)]
        yield from (keys for index, keys in enumerate(single_fields) if _is_counter(fields["left"], index))
        yield fields
        yield from single_fields
    if all(key for side_numbers in numbers.values() for key in side_numbers.values()):
        yield _select_field(numbers, -1)
    yield {
        side: {file: (tuple(get_natural_sort_key(remove_side_words(file.stem))),) for file in files}
        for side, files in images.items()
    }


def _parse_numbers(name: SignedName) -> tuple[int, ...]:
    return tuple(name.get_sign(match.start()) * int(match[0]) for match in re.finditer(r"\d+", name.stem))


def _select_varying_fields(numbers: _Keys) -> _Keys:
    """Remove the numbers that are the same in all names of a camera, such as its index or the image size."""
    varying_indices: dict[int, set[int]] = {}
    for side_numbers in numbers.values():
        lengths = set(map(len, side_numbers.values()))
        if len(lengths) > 1:
            return {}
        columns = enumerate(zip(*side_numbers.values(), strict=True))
        # Cameras with equally many numbers share their pattern, which a short stream may not reveal.
        varying_indices.setdefault(lengths.pop(), set()).update(
            index for index, column in columns if len(set(column)) > 1
        )
    return {
        side: {
            file: tuple(key[index] for index in sorted(varying_indices[len(key)]))
            for file, key in side_numbers.items()
        }
        for side, side_numbers in numbers.items()
    }


def _select_field(keys: _Keys, index: int) -> _Keys:
    return {
        side: {file: (key[index],) for file, key in side_keys.items()} for side, side_keys in keys.items()
    }


def _is_counter(keys: dict[Path, tuple[int, ...]], index: int) -> bool:
    """Return whether a field counts the frames. One that wraps once, as seconds do at a minute, does not."""
    values = [key[index] for key in sorted(keys.values())]
    wrap_count = sum(later < earlier for earlier, later in pairwise(values))
    return max(values) - min(values) < 2 * len(values) and wrap_count != 1


def _are_unique(keys: _Keys) -> bool:
    return all(len(set(side_keys.values())) == len(side_keys) for side_keys in keys.values())


def _count_pairs(keys: _Keys) -> int:
    return len(set.intersection(*(set(side_keys.values()) for side_keys in keys.values())))


def _apply_counter_offset(keys: _Keys, frame_offset: int | None) -> _Keys:
    """Subtract the offset between the cameras' counters from the right keys."""
    left, right = (_unwrap_keys(sorted(keys[side].values())) for side in ("left", "right"))
    if frame_offset is None:
        start_shift, end_shift = right[0][-1] - left[0][-1], right[-1][-1] - left[-1][-1]
        if not _count_pairs(keys):
            frame_offset = start_shift if start_shift == end_shift else 0
        elif start_shift * end_shift > 0:
            raise AmbiguousPairingError(
                f"the left images are numbered {left[0][-1]} to {left[-1][-1]} and the right ones "
                f"{right[0][-1]} to {right[-1][-1]}, so the counters may be offset: give --frame-offset "
                f"{start_shift} if the first images are simultaneous, or 0 if those with equal numbers are"
            )
    shifted_keys = {file: (*key[:-1], key[-1] - (frame_offset or 0)) for file, key in keys["right"].items()}
    return {**keys, "right": shifted_keys}


def _validate_date_order(files: Sequence[Path]) -> None:
    """Dates that end with the year sort correctly only while one of their fields varies."""
    dates = {
        tuple(re.findall(r"\d+", match[0])[:3])
        for file in files
        if (match := _YEAR_LAST_DATE.search(file.stem))
    }
    if sum(len(set(column)) > 1 for column in zip(*dates, strict=True)) > 1:
        raise SourceError(
            f"the order of names like {files[0].name} is ambiguous, because the date may start with the "
            "day or the month: rename the files to start with the year"
        )
