"""Kernels must compute what their Python source does, and release what they allocate."""

import itertools
import math
import sys
from typing import NamedTuple

import numpy as np
import pytest

from stereosal_ros.kernels.jit import kernel


class Planes(NamedTuple):
    first: np.ndarray
    second: np.ndarray


@kernel
def summarize_range(start, stop, step):
    count = total = 0
    for value in range(start, stop, step):
        count += 1
        total += count * value
    return count, total


@kernel
def compute_extrema(a, b):
    return min(a, b), max(a, b), max(a, 1, b)


@kernel
def swap_elements(volume, z, y, x):
    volume[z, y, x], volume[0, np.uint8(1), -1] = volume[0, np.uint8(1), -1], volume[z, y, x]


@kernel
def select_row(planes, index):
    plane = planes.first if index < 2 else planes.second
    return plane[index]


@kernel
def accumulate_rows(planes):
    """`total` starts as a view of an argument, and is then replaced by allocations."""
    total = select_row(planes, 0)
    for index in range(1, 4):
        scratch = np.zeros((4, len(total)), np.float32)
        row = select_row(Planes(scratch, scratch), index)
        for x in range(len(row)):
            row[x] += total[x] + select_row(planes, index)[x]
        total = row
    return total, planes.first[:1], planes.second[np.array([2, 0])]


@kernel
def allocate_zeros(length):
    return np.zeros(length), np.zeros((2, length), dtype=np.int16), np.zeros((length, 1), np.bool_)


@kernel
def swap_planes(planes):
    return Planes(planes.second, planes.first)


@kernel
def copy_records(records):
    records[0] = records[1]
    records[1] = records[1]
    records[2].inner = records[1].inner


@kernel
def scale_with_closure(values, factor):
    def scale(value):
        return value * factor

    return scale(values) + 1


@kernel
def print_array(values):
    print(values)


@kernel
def call_print_array(values):
    print_array(values)


def test_range_with_any_bounds_and_step_matches_python():
    for arguments in itertools.product(range(-4, 5), range(-4, 5), (-3, -1, 1, 2, 9)):
        assert summarize_range(*arguments) == summarize_range.py_func(*arguments)


def test_range_with_zero_step_raises():
    with pytest.raises(ValueError, match="must not be zero"):
        summarize_range(0, 1, 0)


def test_min_and_max_of_nan_and_mixed_types_match_python():
    floats = itertools.product((-2.5, 0.5, 3.0, math.nan), repeat=2)
    for a, b in [*floats, (np.uint8(200), -3)]:
        np.testing.assert_array_equal(compute_extrema(a, b), compute_extrema.py_func(a, b))


@pytest.mark.parametrize("order", ["C", "F"])
def test_indexing_with_negative_indices_matches_numpy(order):
    actual = np.arange(24).reshape(2, 3, 4).copy(order)
    expected = actual.copy()
    for index in itertools.product(range(-2, 2), range(-3, 3), range(-4, 4)):
        swap_elements(actual, *index)
        swap_elements.py_func(expected, *index)
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.slow
def test_views_of_arguments_and_allocations_are_retained_and_released():
    planes = Planes(*(np.arange(start, start + 12, dtype=np.float32).reshape(4, 3) for start in (0, 50)))
    expected = [each.copy() for each in accumulate_rows.py_func(planes)]
    reference_counts = list(map(sys.getrefcount, planes))

    actual = accumulate_rows(planes)
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array)
    assert list(map(sys.getrefcount, planes)) == [reference_counts[0] + 1, reference_counts[1]]

    del actual, actual_array
    assert list(map(sys.getrefcount, planes)) == reference_counts


def test_zeros_matches_numpy_and_rejects_negative_length():
    for actual, expected in zip(allocate_zeros(5), allocate_zeros.py_func(5), strict=True):
        np.testing.assert_array_equal(actual, expected)
        assert actual.dtype == expected.dtype
    with pytest.raises(ValueError, match="negative dimensions"):
        allocate_zeros(-1)


def test_callee_prints_array(capsys):
    call_print_array(np.arange(3))
    assert capsys.readouterr().out == "[0 1 2]\n"


def test_returned_named_tuple_keeps_its_class_and_leaks_no_reference_to_it():
    planes = Planes(np.zeros(1), np.ones(1))
    assert swap_planes(planes) == planes[::-1]
    assert type(swap_planes(planes)) is Planes
    reference_count = sys.getrefcount(Planes)
    for _ in range(10):
        swap_planes(planes)
    assert sys.getrefcount(Planes) == reference_count


def test_record_assignment_copies_only_that_record_or_field():
    dtype = np.dtype([("flag", "u1"), ("inner", [("x", "f8"), ("y", "i2")]), ("last", "u1")], align=True)
    records = np.array([(1, (2, 3), 4), (5, (6, 7), 8), (9, (10, 11), 12)], dtype)
    copy_records(records)
    assert records.tolist() == [(5, (6, 7), 8), (5, (6, 7), 8), (9, (6, 7), 12)]


def test_closure_and_array_expression_match_numpy():
    np.testing.assert_array_equal(scale_with_closure(np.arange(3.0), 2.0), [1, 3, 5])
