"""Rates each match, from its own neighborhood and from the connected surface that it belongs to.

A false match has no prominence on average. A periodic pattern has as much at the alternative as at the match.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    absolute,
    iota,
    load,
    load_scalar,
    maximum,
    minimum,
    reduce_sum,
    splat,
    store,
    where,
)
from stereosal_ros.stereo.surfaces import INVALID_DISPARITY, label_surfaces
from stereosal_ros.stereo.volume import BORDER
from stereosal_ros.stereo.winner_take_all import ALTERNATIVE_PROMINENCE, MARGIN, PROMINENCE

#: In cells.
_PROMINENCE_RADIUS, _AMBIGUITY_RADIUS, _MIN_SURFACE_SIZE = 2, BORDER, 10
#: A surface with a smaller sum of prominences is false.
_MIN_SURFACE_PROMINENCE = 130.0
# Each range gives the values at which a measure limits the confidence to 0 and to 1.
_MARGIN_RANGE = -1.0, 5.0
_LOCAL_PROMINENCE_RANGE = -1.0, 3.0
#: The energy of a surface sums p·|p| over the prominences p of its cells, minus that of noise.
_SURFACE_ENERGY_RANGE = 1500.0, 6500.0
#: Noise forms surfaces with up to this energy per cell, and up to this many cells.
_NOISE_ENERGY, _MAX_NOISE_SURFACE_SIZE = 12.0, 1000.0
#: The ambiguity is the prominence of the alternatives, relative to that of the matches.
_LOCAL_AMBIGUITY_RANGE, _SURFACE_AMBIGUITY_RANGE = (0.95, 0.65), (0.6, 0.4)
#: Added to the mean squared prominence, so that a window without texture is not ambiguous.
_AMBIGUITY_SEMISATURATION = 1.0
#: The sums over a window or a surface. Only a surface has the last two.
_MATCH_VOTES, _ALTERNATIVE_VOTES, _PROMINENCE_SUM, _ENERGY, _SIZE = range(5)
#: The scratch maps are each window's votes, and the rating of each cell's surface.
_SURFACE_RATING, SCRATCH_MAP_COUNT = 2, 3


@kernel
def estimate_confidence(
    matches: FloatArray, disparity: FloatArray, scratch: FloatArray, confidence: FloatArray
) -> None:
    """Fill `confidence`, and set the padded `disparity` to NaN where the match is invalid or false."""
    row_count, column_count = confidence.shape
    _rate_windows(matches, scratch, confidence)
    bounds, labels, surface_count = label_surfaces(disparity)
    ratings = _rate_surfaces(bounds, labels, surface_count, matches, disparity, scratch)
    for run in range(len(labels)):
        for index in range(bounds[run], bounds[run + 1], LANES):  # The next run overwrites the excess.
            store(scratch, (_SURFACE_RATING, 0, index), splat(ratings[labels[run]]))
    for y in range(row_count):
        for start in range(0, column_count, LANES):
            x = min(start, column_count - LANES)
            rating = load(scratch, (_SURFACE_RATING, y + BORDER, x + BORDER))
            store(confidence, (y, x), minimum(load(confidence, (y, x)), maximum(rating, 0)))
            cell = y + BORDER, x + BORDER
            store(disparity, cell, where(rating < 0, np.nan, load(disparity, cell)))


@kernel
def _rate_windows(matches: FloatArray, scratch: FloatArray, confidence: FloatArray) -> None:
    """Set `confidence` from each cell's own window, and store the window's mean votes in `scratch`."""
    row_count, column_count = confidence.shape
    column_sums = np.zeros((_PROMINENCE_SUM + 1, matches.shape[2]), np.float32)
    for y in range(BORDER, row_count + BORDER):
        for x in range(BORDER, column_count + BORDER, LANES):
            match_votes = alternative_votes = prominence_sum = splat(0)
            for dy in range(-_AMBIGUITY_RADIUS, _AMBIGUITY_RADIUS + 1):
                prominence = load(matches, (PROMINENCE, y + dy, x))
                match_votes += maximum(prominence, 0) * prominence
                alternative_votes += maximum(prominence, 0) * load(
                    matches, (ALTERNATIVE_PROMINENCE, y + dy, x)
                )
                if abs(dy) <= _PROMINENCE_RADIUS:
                    prominence_sum += prominence
            store(column_sums, (_MATCH_VOTES, x), match_votes)
            store(column_sums, (_ALTERNATIVE_VOTES, x), alternative_votes)
            store(column_sums, (_PROMINENCE_SUM, x), prominence_sum)
        for start in range(BORDER, column_count + BORDER, LANES):
            x = min(start, column_count + BORDER - LANES)
            match_votes = _average_window(column_sums, _MATCH_VOTES, x, _AMBIGUITY_RADIUS)
            alternative_votes = _average_window(column_sums, _ALTERNATIVE_VOTES, x, _AMBIGUITY_RADIUS)
            store(scratch, (_MATCH_VOTES, y, x), match_votes)
            store(scratch, (_ALTERNATIVE_VOTES, y, x), alternative_votes)
            uniqueness = minimum(
                _apply_ramp(
                    alternative_votes / (match_votes + _AMBIGUITY_SEMISATURATION), _LOCAL_AMBIGUITY_RANGE
                ),
                _apply_ramp(load(matches, (MARGIN, y, x)), _MARGIN_RANGE),
            )
            texture = _apply_ramp(
                _average_window(column_sums, _PROMINENCE_SUM, x, _PROMINENCE_RADIUS), _LOCAL_PROMINENCE_RANGE
            )
            store(confidence, (y - BORDER, x - BORDER), minimum(uniqueness, texture))


@kernel
def _average_window(column_sums: FloatArray, row: int, x: int, radius: int) -> Any:
    total = load(column_sums, (row, x))
    for dx in range(1, radius + 1):
        total += load(column_sums, (row, x - dx)) + load(column_sums, (row, x + dx))
    return total * (1 / ((2 * radius + 1) * (2 * radius + 1)))


@kernel
def _rate_surfaces(
    bounds: NDArray[np.int32],
    labels: NDArray[np.int32],
    surface_count: int,
    matches: FloatArray,
    disparity: FloatArray,
    votes: FloatArray,
) -> FloatArray:
    """Return each surface's confidence; −1 if it is false."""
    sums = np.zeros((_SIZE + 1, surface_count + LANES), np.float32)
    for run in range(len(labels)):
        begin, end, label = bounds[run], bounds[run + 1], np.uint32(labels[run])
        if load_scalar(disparity, (0, begin)) == INVALID_DISPARITY:
            continue
        match_votes = alternative_votes = prominence_sum = energy = splat(0)
        for index in range(begin, end, LANES):
            is_inside = iota() < end - index
            prominence = where(is_inside, load(matches, (PROMINENCE, 0, index)), 0)
            match_votes += where(is_inside, load(votes, (_MATCH_VOTES, 0, index)), 0)
            alternative_votes += where(is_inside, load(votes, (_ALTERNATIVE_VOTES, 0, index)), 0)
            prominence_sum, energy = prominence_sum + prominence, energy + prominence * absolute(prominence)
        sums[_MATCH_VOTES, label] += reduce_sum(match_votes)
        sums[_ALTERNATIVE_VOTES, label] += reduce_sum(alternative_votes)
        sums[_PROMINENCE_SUM, label] += reduce_sum(prominence_sum)
        sums[_ENERGY, label] += reduce_sum(energy)
        sums[_SIZE, label] += np.float32(end - begin)
    ratings = np.empty(surface_count + LANES, np.float32)
    for first in range(0, surface_count, LANES):
        size = load(sums, (_SIZE, first))
        energy = load(sums, (_ENERGY, first)) - _NOISE_ENERGY * minimum(size, _MAX_NOISE_SURFACE_SIZE)
        ambiguity = load(sums, (_ALTERNATIVE_VOTES, first)) / (
            load(sums, (_MATCH_VOTES, first)) + _AMBIGUITY_SEMISATURATION
        )
        rating = minimum(
            _apply_ramp(energy, _SURFACE_ENERGY_RANGE), _apply_ramp(ambiguity, _SURFACE_AMBIGUITY_RANGE)
        )
        is_false = (size < _MIN_SURFACE_SIZE) | (
            load(sums, (_PROMINENCE_SUM, first)) < _MIN_SURFACE_PROMINENCE
        )
        store(ratings, (first,), where(is_false, -1, rating))
    return ratings


@kernel
def _apply_ramp(values: Any, ends: tuple[float, float]) -> Any:
    """Return 0 at `ends[0]` and 1 at `ends[1]`, interpolated and clamped."""
    return minimum(maximum((values - ends[0]) * (1 / (ends[1] - ends[0])), 0), 1)
