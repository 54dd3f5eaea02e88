"""Bags in the format of the RealSense SDK."""

import struct

import numpy as np
import pytest
from support import recordings
from support.poses import create_tf_message
from support.recordings import FIRST_NS, HEIGHT, MESSAGE_FACTORY, WIDTH, read_pairs, render_views

from stereosal_ros.benchmarks.recording_writer import serialize_ros1
from stereosal_ros.camera.calibration.camera_model import CameraModel
from stereosal_ros.errors import SourceError
from stereosal_ros.recordings.base import Selection
from stereosal_ros.recordings.source import open_source

COLOR, DEPTH = "/device_0/sensor_1/Color_0", "/device_0/sensor_0/Depth_0"


def create_stream_rows(stream, image, focal_length, x_translation=None, frame_id="0"):
    k = (focal_length, 0, 80, 0, focal_length, 60, 0, 0, 1)
    camera = CameraModel(WIDTH, HEIGHT, k, (0,) * 12, (0,) * 9, (0,) * 5, "Inverse Brown Conrady")
    rows = [
        (
            f"{stream}/info/camera_info",
            MESSAGE_FACTORY.create_camera_info(MESSAGE_FACTORY.create_header(0, ""), camera),
            1,
        )
    ]
    if x_translation is not None:
        rows.append(
            (f"{stream}/tf/0", create_tf_message(0, "", "", (x_translation, 0, 0)).transforms[0].transform, 1)
        )
    return [*rows, (f"{stream}/image/data", recordings.create_image_message(FIRST_NS, image, frame_id), 2)]


def write_bag(directory, rows, depth_unit=None):
    def serialize(message):
        has_unit = depth_unit is not None and hasattr(message, "encoding")
        return serialize_ros1(message) + (struct.pack("<f", depth_unit) if has_unit else b"")

    return recordings.write_mcap(directory / "viewer.mcap", rows, "ros1", serialize=serialize)


def create_unit_option(name, unit):
    return f"/device_0/sensor_0/option/{name}/value", MESSAGE_FACTORY.create("std_msgs/Float32", data=unit), 1


def create_aligned_rows(frame_id):
    depth = np.full((HEIGHT, WIDTH), 14_000, np.uint16)
    return [
        *create_stream_rows(COLOR, render_views(0)[0], 200, None, frame_id),
        *create_stream_rows(DEPTH, depth, 200, None, frame_id),
    ]


@pytest.mark.parametrize(
    ("frame_id", "depth_unit", "option_name", "depth_scale"),
    [
        ("1", 1e-4, None, None),
        ("1", 0, "Depth_Units", None),
        ("0", None, "Depth Units", None),
        ("1", 1e-3, None, 10_000),
    ],
)
def test_depth_unit_comes_from_the_user_the_image_or_the_sensor_option(
    frame_id, depth_unit, option_name, depth_scale, tmp_path
):
    rows = create_aligned_rows(frame_id) + ([create_unit_option(option_name, 1e-4)] if option_name else [])
    source, [(_, color, depth)] = read_pairs(
        write_bag(tmp_path, rows, depth_unit), Selection(depth_scale=depth_scale)
    )
    assert np.array_equal(color, render_views(0)[0])
    assert depth == pytest.approx(1.4)
    assert source.calibration_sources == [f"{COLOR}/info/camera_info"]


def test_depth_without_a_recorded_unit_requires_a_scale(tmp_path):
    with pytest.raises(SourceError, match="give --depth-scale"):
        read_pairs(write_bag(tmp_path, create_aligned_rows("0")))


@pytest.mark.parametrize("selection", [Selection(), Selection(depth=f"{DEPTH}/image/data")])
def test_unregistered_depth_without_extrinsics_is_not_used(selection, tmp_path):
    rows = create_stream_rows(COLOR, render_views(0)[0], 200) + create_stream_rows(
        DEPTH, np.ones((HEIGHT, WIDTH), np.uint16), 130
    )
    source, _ = read_pairs(write_bag(tmp_path, rows), selection)
    assert source.streams.layout == "single"
    assert "not registered" in source.recording.notes[0]


def test_depth_with_extrinsics_is_registered_to_the_color_camera(tmp_path):
    raw_depth = np.full((HEIGHT, WIDTH), 5000, np.uint16)
    raw_depth[50:71, 90:111] = 1000  # x from 0.1 to 0.3 m, y from -0.1 to 0.1 m
    rows = create_stream_rows(COLOR, render_views(0)[0], 200, -0.05) + create_stream_rows(
        DEPTH, raw_depth, 100, 0
    )
    _, [(_, _, depth)] = read_pairs(write_bag(tmp_path, [*rows, create_unit_option("Depth_Units", 1e-3)]))
    rows, columns = np.nonzero(depth < 2)
    assert (columns.min(), columns.max(), rows.min(), rows.max()) == pytest.approx((90, 130, 40, 80), abs=2.5)
    assert depth[43:78, 93:128] == pytest.approx(1)
    assert depth[:30] == pytest.approx(5)


def test_infrared_pair_takes_its_baseline_from_the_extrinsics(tmp_path):
    rows = [
        row
        for side in range(2)
        for row in create_stream_rows(
            f"/device_0/sensor_0/Infrared_{side + 1}", render_views(0)[side], 200, -0.1 * side
        )
    ]
    with open_source(write_bag(tmp_path, rows)) as source:
        assert [frame.cameras for frame in source.iter_stereo_frames()] == [recordings.CAMERAS]
