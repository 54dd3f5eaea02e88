"""Lost frames and time offsets that only the motion in the images shows."""

import pytest
from support.recordings import assert_pairs_match_scene, read_pairs, render_views, write_video

from stereosal_ros.io.images import write_image
from stereosal_ros.recordings.base import Selection

#: Indices of `render_views`, whose ball moves by one pixel for each.
STEADY = list(range(0, 30, 3))
JERKY = [0, 2, 4, 10, 16, 18, 19, 24, 31, 33]


def write_videos(directory, *indices_by_side):
    for side, (name, indices) in enumerate(zip(("left.mkv", "right.mkv"), indices_by_side, strict=True)):
        write_video(directory / name, (render_views(index)[side] for index in indices))
    return directory


def assert_left_camera_only(path, expected_note):
    source, pairs = read_pairs(path)
    assert pairs and all(right is None for _, _, right in pairs)
    assert expected_note in source.recording.notes[0]


def test_files_renumbered_after_a_lost_frame_use_only_the_left_camera(tmp_path):
    for side, (name, indices) in enumerate((("left", STEADY), ("right", STEADY[:5] + STEADY[6:]))):
        for number, index in enumerate(indices):
            write_image(tmp_path / f"{name}_{number}.png", render_views(index)[side])
    assert_left_camera_only(tmp_path, "the right camera lost a frame after its frame 4")


def test_videos_of_equal_length_that_lost_different_frames_use_only_the_left_camera(tmp_path):
    write_videos(tmp_path, STEADY[:3] + STEADY[4:], STEADY[:-1])
    assert_left_camera_only(tmp_path, "the left camera lost a frame after its frame 2")


@pytest.mark.parametrize(
    ("left", "right", "offset"), [(JERKY[1:], JERKY[:-1], 1), (JERKY[:-2], JERKY[2:], -2)]
)
def test_videos_that_started_at_different_times_name_the_offset_that_pairs_them(
    left, right, offset, tmp_path
):
    assert_left_camera_only(write_videos(tmp_path, left, right), f"give --frame-offset {offset} if")
    _, pairs = read_pairs(tmp_path, Selection(frame_offset=offset))
    assert_pairs_match_scene(pairs, sorted(set(left) & set(right)))


@pytest.mark.parametrize("indices", [JERKY, [0] * 10], ids=["jerky", "static"])
def test_videos_that_end_at_different_times_are_paired_if_the_motion_verifies_it(indices, tmp_path):
    _, pairs = read_pairs(write_videos(tmp_path, indices, indices[:-2]))
    assert_pairs_match_scene(pairs, indices[:-2])


def write_images(directory, *indices_by_side):
    for side, (name, indices) in enumerate(zip(("left", "right"), indices_by_side, strict=True)):
        for number, index in enumerate(indices):
            write_image(directory / f"{name}_{number}.bmp", render_views(index)[side])
    return directory


@pytest.mark.parametrize("static_count", [0, 60])
def test_equally_numbered_images_with_offset_content_use_only_the_left_camera(static_count, tmp_path):
    static = [0] * static_count
    write_images(tmp_path, static + JERKY[1:], static + JERKY[:-1])
    assert_left_camera_only(tmp_path, "give --frame-offset 1 if")


def test_equally_numbered_simultaneous_images_are_paired(tmp_path):
    _, pairs = read_pairs(write_images(tmp_path, JERKY, JERKY))
    assert_pairs_match_scene(pairs, JERKY)
