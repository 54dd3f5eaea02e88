"""The order and the pairs of image files and videos."""

from pathlib import Path

import numpy as np
import pytest
from support.recordings import assert_pairs_match_scene, read_pairs, render_views, write_video

from stereosal_ros.errors import SourceError
from stereosal_ros.io.images import write_image
from stereosal_ros.recordings.base import Selection
from stereosal_ros.recordings.files.name_stamps import parse_name_stamps

UNIX_SECONDS = 1_750_000_000
DECIMAL_TIMES = ["9.500", "9.804", "10.108", "10.413"]


def write_views(directory, side, names):
    """Write the view of frame i as `names[i]`, unless that is None."""
    directory.mkdir(exist_ok=True)
    for index, name in enumerate(names):
        if name is not None:
            write_image(directory / f"{name}.png", render_views(index)[side])


def write_rig(directory, left_names, right_names):
    write_views(directory / "left", 0, left_names)
    write_views(directory / "right", 1, right_names)
    return directory


@pytest.mark.parametrize(
    ("names", "seconds", "expected_ms"),
    [
        (DECIMAL_TIMES, 0, [9500, 9804, 10108, 10413]),
        (["t9.5", "t9.75", "t10.0", "t10.25"], 0, [9500, 9750, 10000, 10250]),
        (["9_950000000", "10_0", "10_50000000"], 0, [9950, 10000, 10050]),
        (
            ["1750000000.976000000", "1750000001.10000000", "1750000001.44000000"],
            UNIX_SECONDS,
            [976, 1010, 1044],
        ),
        (["1750000000_950000", "1750000001_50000", "1750000001_150000"], UNIX_SECONDS, [950, 1050, 1150]),
        (["1750000000_967", "1750000001_1", "1750000001_34"], UNIX_SECONDS, [967, 1001, 1034]),
        (["1750000000_10000000", "1750000000_43000000"], UNIX_SECONDS, [10, 43]),
        (
            ["1750000000.9", "1750000000.95", "1750000001.0", "1750000001.05"],
            UNIX_SECONDS,
            [900, 950, 1000, 1050],
        ),
        (["1750000000.1", "1750000000.15", "1750000000.2"], UNIX_SECONDS, [100, 150, 200]),
        (["1750000000100_cam0", "1750000000200_cam0"], UNIX_SECONDS, [100, 200]),
        (["2024-01-01_12-00-59", "2024-01-01_12-01-00"], 1_704_110_400, [59_000, 60_000]),
        (["2024-01-01T12.00.59.950", "2024-01-01T12.01.00.050"], 1_704_110_400, [59_950, 60_050]),
        (
            ["IMG_20240101_120059_950_L", "IMG_20240101_120100_50_L", "IMG_20240101_120100_150_L"],
            1_704_110_400,
            [59_950, 60_050, 60_150],
        ),
        (["20240101120059950", "20240101120100050"], 1_704_110_400, [59_950, 60_050]),
    ],
)
def test_time_in_file_names_gives_the_stamps(names, seconds, expected_ms):
    (stamps,) = parse_name_stamps([[Path(f"{name}.png") for name in names]])
    assert list(stamps.values()) == [seconds * 10**9 + time_ms * 10**6 for time_ms in expected_ms]


@pytest.mark.parametrize(
    "pattern",
    [
        "1750000000_{:04}",
        "2024-01-01_12-00-59_{}",
        "cam0.{:02}",
        "000001_{}",
        "{}_10",
        "cam0_{:09}",
        "{}_320x240",
    ],
)
def test_counter_in_file_names_gives_no_stamps(pattern):
    assert parse_name_stamps([[Path(f"{pattern.format(index)}.png") for index in range(12)]]) == [None]


@pytest.mark.parametrize(
    ("left_names", "right_names"),
    [
        (DECIMAL_TIMES, DECIMAL_TIMES),
        ([f"frame{index:04}_cam0" for index in range(4)], [f"frame{index:04}_cam1" for index in range(4)]),
        (
            [f"left_{index:04}_320x240" for index in range(4)],
            [f"right_{index:04}_320x240" for index in range(4)],
        ),
        ([f"cam0_{index}" for index in range(8, 12)], range(8, 12)),
        (
            [f"{index}_exposure{time}" for index, time in enumerate((9, 7, 8, 1))],
            [f"{index}_exposure{time}" for index, time in enumerate((9, 8, 2, 5))],
        ),
        (["gain7_0", "gain3_1", "gain5_2", "gain1_3"],) * 2,
        (["12-00-58", "12-00-59", "12-01-00", "12-01-01"],) * 2,
        (["12-00-59.500", "12-00-59.900", "12-01-00.300", "12-01-00.700"],) * 2,
        (["23-59-58", "23-59-59", "00-00-00", "00-00-01"],) * 2,
        (["IMG_9998", "IMG_9999", "IMG_0001", "IMG_0002"],) * 2,
        (["9,8", "9,85", "9,9", "10,0"],) * 2,
        ([f"2024-01-01 at {time} PM" for time in ("12.59.58", "12.59.59", "1.00.00", "1.00.01")],) * 2,
        (["1_8", "1_9", "2_0", "2_1"],) * 2,
        ([f"{name}_left" for name in "abcd"], [f"{name}_right" for name in "abcd"]),
        (range(4), range(100, 104)),
    ],
)
def test_names_of_any_pattern_keep_order_and_pairs_when_each_side_lacks_a_file(
    left_names, right_names, tmp_path
):
    left_names, right_names = list(left_names), list(right_names)
    left_names[1] = right_names[2] = None
    assert_pairs_match_scene(read_pairs(write_rig(tmp_path, left_names, right_names))[1], [0, 3])


def test_dates_that_end_with_the_year_are_rejected_if_their_order_is_ambiguous(tmp_path):
    names = ["31-01-2024_23-59-59", "01-02-2024_00-00-00"]
    with pytest.raises(SourceError, match="start with the year"):
        read_pairs(write_rig(tmp_path, names, names))


@pytest.mark.parametrize("offset", [1, -1, 3])
def test_offset_counters_use_only_the_left_camera_until_the_offset_is_given(offset, tmp_path):
    write_rig(tmp_path, range(1, 7), range(1 + offset, 7 + offset))
    source, pairs = read_pairs(tmp_path)
    assert [right for _, _, right in pairs] == [None] * 6
    assert f"give --frame-offset {offset} if" in source.recording.notes[0]
    assert_pairs_match_scene(read_pairs(tmp_path, Selection(frame_offset=offset))[1], range(6))


@pytest.mark.parametrize("right_names", [[None, 1, 2, 3], [0, 1, 2, None], [None, 1, 2, None]])
def test_missing_first_or_last_file_is_not_an_offset(right_names, tmp_path):
    _, pairs = read_pairs(write_rig(tmp_path, range(4), right_names))
    assert_pairs_match_scene(pairs, [name for name in right_names if name is not None])


@pytest.mark.parametrize(
    ("left_indices", "right_indices", "offset"),
    [(range(5), range(4), 0), (range(1, 5), range(5), 1), (range(5), range(2, 5), -2)],
)
def test_videos_of_different_lengths_use_only_the_left_camera_until_the_offset_is_given(
    left_indices, right_indices, offset, tmp_path
):
    for side, (name, indices) in enumerate((("left.mkv", left_indices), ("right.mkv", right_indices))):
        write_video(tmp_path / name, (render_views(index)[side] for index in indices))
    source, pairs = read_pairs(tmp_path)
    assert [right for _, _, right in pairs] == [None] * len(left_indices)
    assert "may have lost frames" in source.recording.notes[0]
    _, pairs = read_pairs(tmp_path, Selection(frame_offset=offset))
    assert_pairs_match_scene(pairs, sorted(set(left_indices) & set(right_indices)))


def test_videos_of_different_rates_and_equal_duration_are_paired_by_time(tmp_path):
    write_video(tmp_path / "left.mkv", (render_views(index)[0] for index in range(6)), fps=20)
    write_video(tmp_path / "right.mkv", (render_views(index)[1] for index in range(0, 6, 2)), fps=10)
    assert_pairs_match_scene(read_pairs(tmp_path)[1], [0, 2, 4])


def test_rgbd_frames_almost_half_a_period_apart_are_paired_with_their_nearest(tmp_path):
    rng = np.random.default_rng(0)
    times = np.arange(24) / 30 + rng.uniform(-0.001, 0.001, 24)
    write_views(tmp_path / "rgb", 0, [f"{UNIX_SECONDS + 1 + time:.6f}" for time in times])
    (tmp_path / "depth").mkdir()
    for index, time in enumerate(times + rng.uniform(0.0135, 0.0155, 24)):
        write_image(
            tmp_path / "depth" / f"{UNIX_SECONDS + 1 + time:.6f}.png",
            np.full((120, 160), 1000 + index, np.uint16),
        )
    assert [depth[0, 0] for _, _, depth in read_pairs(tmp_path)[1]] == list(range(1000, 1024))
