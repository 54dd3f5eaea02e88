import math

import numpy as np
import pytest

from stereosal_ros.objects.scoring import GridMaps
from stereosal_ros.objects.target_pixel import RangeMaps, find_target_cell

SHAPE = 40, 60
ZEROS, ONES = np.zeros(SHAPE, np.float32), np.ones(SHAPE, np.float32)
UNIFORM_COLORS = np.zeros((3, *SHAPE), np.float32)
#: Left, top, right and bottom. Its center is (30, 20).
BOX = 20, 10, 41, 31


def find_cell(
    matchability=ZEROS,
    disparity=ZEROS,
    previous=(math.nan, math.nan),
    box=BOX,
    is_masked=ZEROS,
    has_motion=False,
    colors=UNIFORM_COLORS,
):
    labels = np.zeros(SHAPE, np.int32)
    labels[box[1] : box[3], box[0] : box[2]] = 1
    maps = GridMaps(ONES, ONES, ZEROS, ZEROS, is_masked.astype(np.uint8))
    ranges = RangeMaps(disparity, ONES, matchability, 4.0)
    return find_target_cell(labels, 1, np.array(box), maps, colors, ranges, *map(float, previous), has_motion)


def create_matchability(values_by_cell):
    matchability = ZEROS.copy()
    for (x, y), value in values_by_cell.items():
        matchability[y, x] = value
    return matchability


@pytest.mark.parametrize(
    ("box", "expected"), [(BOX, (30, 20)), ((55, 35, 60, 40), (57, 37)), ((0, 0, 1, 1), (0, 0))]
)
def test_plain_object_gets_its_centroid_and_no_alternatives(box, expected):
    x, y, is_pixel_reused, alternatives = find_cell(box=box)
    assert (x, y) == pytest.approx(expected, abs=0.01)
    assert (is_pixel_reused, alternatives) == (False, (-1, -1))


def test_matchable_cells_are_ranked_unless_they_are_near_the_outline():
    matchability = create_matchability({(21, 20): 1, (35, 20): 0.9, (24, 19): 0.7, (30, 26): 0.5})
    assert find_cell(matchability) == (35, 20, False, (19 * 60 + 24, 26 * 60 + 30))


def test_cell_on_the_front_is_preferred_to_a_more_matchable_recess():
    disparity = 30 * ONES
    disparity[17:24, 32:39] = 27
    assert find_cell(create_matchability({(35, 20): 0.9, (25, 20): 0.7}), disparity)[:2] == (25, 20)


def test_masked_cells_are_not_chosen():
    x, *_ = find_cell(create_matchability({(35, 20): 1}), is_masked=np.indices(SHAPE)[1] >= 30)
    assert x < 28


@pytest.mark.parametrize(("previous_matchability", "expected"), [(0.6, True), (0.0, False)])
def test_previous_cell_is_reused_unless_it_is_much_less_matchable(previous_matchability, expected):
    matchability = create_matchability({(32, 20): 1, (24, 20): previous_matchability})
    assert find_cell(matchability, previous=(24, 20))[2] == expected


@pytest.mark.parametrize(("has_motion", "expected_x"), [(False, 38), (True, 30)])
def test_moving_object_keeps_its_pixel_nearer_to_the_centroid(has_motion, expected_x):
    x, *_ = find_cell(create_matchability({(38, 20): 0.3}), has_motion=has_motion)
    assert x == pytest.approx(expected_x, abs=0.01)


def create_striped_maps(column, intensities, box=BOX):
    """Return a dark object on a bright surround, with a vertical stripe of `intensities` from `column` on."""
    colors = np.zeros((3, *SHAPE), np.float32)
    colors[0] = 0.55
    colors[0, box[1] : box[3], box[0] : box[2]] = 0.1
    colors[0, box[1] : box[3], column : column + len(intensities)] = intensities
    matchability = ZEROS.copy()
    matchability[:, column - 1 : column + len(intensities) + 1] = 0.5
    matchability[:, column : column + len(intensities)] = 1
    return {"colors": colors, "matchability": matchability, "box": box}


@pytest.mark.parametrize("intensities", [[0.55], [0.22], [0.17], [0.2, 0.2]])
@pytest.mark.parametrize(("box", "column"), [(BOX, 32), ((0, 10, 13, 31), 5), ((47, 10, 60, 31), 54)])
def test_cell_and_alternatives_avoid_a_gap_even_if_it_is_narrower_than_a_cell(intensities, box, column):
    x, _, _, alternatives = find_cell(**create_striped_maps(column, intensities, box))
    adjacent_columns = {column - 1, column + len(intensities)}
    assert round(x) in adjacent_columns
    assert {index % SHAPE[1] for index in alternatives if index >= 0} <= adjacent_columns


def test_previous_cell_in_a_narrow_gap_is_not_reused():
    *_, is_pixel_reused, _ = find_cell(**create_striped_maps(32, [0.22]), previous=(32, 26))
    assert not is_pixel_reused


def test_stripe_that_differs_from_the_surround_is_chosen_as_texture():
    assert find_cell(**create_striped_maps(32, [0.0]))[:2] == (32, 20)
