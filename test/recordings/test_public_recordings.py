"""The directory layouts of public data sets."""

import cv2
import numpy as np
import pytest
from support import recordings
from support.recordings import assert_pairs_match_scene, read_pairs, read_results, render_views, write_images

from stereosal_ros.errors import SourceError
from stereosal_ros.io.images import write_image
from stereosal_ros.offline.replay import Extras, Selection, replay
from stereosal_ros.recordings.source import open_source

PROJECTIONS = [f"200 0 80 {tx} 0 200 60 0 0 0 1 0" for tx in (0, -40, 10, -10)]
MIDDLEBURY_CALIBRATION = (
    "cam0=[200 0 80; 0 200 60; 0 0 1]\ncam1=[200 0 84; 0 200 60; 0 0 1]\n"
    "doffs=4\nbaseline=100\nwidth=160\nheight=120\nndisp=32\n"
)


def get_true_disparity(index):
    left = render_views(index)[0]
    return np.where(left[..., 0] > left[..., 1], 20, 4).astype(np.float32)


def replay_last_row(source, directory, **selection):
    (job_result,) = replay(source, directory, selection=Selection(**selection))
    assert job_result.error is None
    return {key: float(value or "nan") for key, value in read_results(directory)[1][-1].items()}


@pytest.fixture
def drive(tmp_path):
    """A drive of KITTI's raw data, with the calibration in its parent directory."""
    drive = tmp_path / "2011_09_26" / "2011_09_26_drive_0001_sync"
    for camera in range(4):
        write_images(drive / f"image_0{camera}" / "data", 3, camera % 2, "{:010}.png")
        times = (f"2011-09-26 13:02:25.{index}0{camera}000000\n" for index in range(3))
        (drive / f"image_0{camera}" / "timestamps.txt").write_text("".join(times))
    lines = (
        f"S_rect_0{index}: 1.6e+02 1.2e+02\nP_rect_0{index}: {matrix}\n"
        for index, matrix in enumerate(PROJECTIONS)
    )
    (drive.parent / "calib_cam_to_cam.txt").write_text("calib_time: 09-Jan-2012 13:57:47\n" + "".join(lines))
    return drive


@pytest.mark.parametrize(
    "parts", [[".."], ["."], ["image_02", "image_03"], ["image_02/data", "image_03/data"]]
)
@pytest.mark.slow
def test_kitti_drive_given_by_any_directory_yields_the_true_range(parts, drive, tmp_path):
    sources, output_directory = [(drive / part).resolve() for part in parts], tmp_path / "out"
    assert replay_last_row(sources, output_directory)["z"] == pytest.approx(
        200 * 0.1 / recordings.BALL_DISPARITY, rel=0.05
    )
    assert read_results(output_directory)[0]["first_stamp_ns"] == 1317042145002000000
    with (drive.parent / "calib_cam_to_cam.txt").open("a") as calibration:
        calibration.write("\n")
    assert "other settings or inputs" in replay(sources, output_directory)[0].error


def test_kitti_depth_requires_a_scale_and_uses_the_camera_stamps(drive, tmp_path):
    depth = drive / "proj_depth" / "groundtruth" / "image_02"
    depth.mkdir(parents=True)
    write_image(depth / "0000000001.png", np.full((120, 160), 512, np.uint16))
    with pytest.raises(SourceError, match="give --depth-scale"):
        read_pairs(drive, Selection(depth=str(depth)))
    ((stamp, left, depth_meters),) = read_pairs(drive, Selection(depth=str(depth), depth_scale=256))[1]
    assert (stamp, depth_meters[0, 0]) == (1317042145102000000, 2)
    assert np.array_equal(left, render_views(1)[0])


def test_kitti_odometry_with_only_the_gray_pair_uses_its_projections(tmp_path):
    for side in range(2):
        write_images(tmp_path / f"image_{side}", 2, side, "{:06}.png")
    (tmp_path / "times.txt").write_text("0.000000e+00\n1.037359e-01\n")
    (tmp_path / "calib.txt").write_text(
        "".join(f"P{index}: {matrix}\n" for index, matrix in enumerate(PROJECTIONS))
    )
    with open_source(tmp_path) as source:
        pairs = list(source.iter_stereo_frames())
    assert [pair.left.stamp_ns for pair in pairs] == [0, 103_735_900]
    assert [camera.p[3] for camera in pairs[0].cameras] == [0, -40]


def test_euroc_with_macos_metadata_and_rounded_table_keeps_exact_stamps(tmp_path):
    for side in range(2):
        camera = tmp_path / "mav0" / f"cam{side}"
        write_images(camera / "data", 3, side, "1700000000{}00000000.png")
        rows = "".join(f"{stamp:.5E},{stamp}.png\r\n" for stamp in recordings.create_stamps(3 - side))
        (camera / "data.csv").write_text("#timestamp [ns],filename\r\n" + rows, newline="")
    write_images(tmp_path / "__MACOSX" / "mav0" / "cam0", 1, 0, "._{}.png")
    assert_pairs_match_scene(pairs := read_pairs(tmp_path)[1], range(3))
    assert [pair[0] for pair in pairs] == recordings.create_stamps(3)


@pytest.fixture
def scene_directory(tmp_path):
    """A scene in the layout of Middlebury 2014."""
    scene_directory = tmp_path / "Ball-perfect"
    write_images(scene_directory / "ambient" / "L0", 2, 0, "im0e{}.png")
    write_images(scene_directory / "ambient" / "L0", 2, 1, "im1e{}.png")
    for name, side in (("im0", 0), ("im1", 1), ("im1E", 1), ("im1L", 1), ("mask0nocc", 0)):
        write_image(scene_directory / f"{name}.png", render_views(0)[side])
    for name in ("disp0", "disp1", "disp0-sd"):
        cv2.imwrite(str(scene_directory / f"{name}.pfm"), get_true_disparity(0))
    (scene_directory / "calib.txt").write_text(MIDDLEBURY_CALIBRATION)
    return scene_directory


@pytest.mark.slow
def test_middlebury_scene_from_views_or_disparity_yields_the_true_range(scene_directory, tmp_path):
    assert replay_last_row(scene_directory, tmp_path / "a")["z"] == pytest.approx(
        20 / (recordings.BALL_DISPARITY + 4), rel=0.05
    )
    for name, source in (("b", scene_directory), ("c", scene_directory / "im0.png")):
        row = replay_last_row(source, tmp_path / name, disparity=str(scene_directory / "disp0.pfm"))
        assert (row["disparity"], row["z"]) == pytest.approx((20, 20 / (20 + 4)))


@pytest.mark.slow
def test_integer_disparities_require_a_scale(data_directory, tmp_path):
    art = data_directory / "middlebury" / "Art"
    assert "give --disparity-scale" in replay(art, tmp_path, None, Selection(disparity="disp1.png"))[0].error
    row = replay_last_row(art, tmp_path, disparity="disp1.png", disparity_scale=3)
    truth = cv2.imread(str(art / "disp1.png"), cv2.IMREAD_GRAYSCALE) / 3
    u, v = round(row["u"]), round(row["v"])
    assert np.abs(truth[v - 8 : v + 9, u - 8 : u + 9] - row["disparity"]).min() < 1
    with pytest.raises(SourceError, match="--depth-scale needs --depth"):
        read_pairs(art, Selection(depth_scale=3))


@pytest.mark.slow
def test_replayed_disparity_maps_yield_the_true_range(drive, tmp_path):
    replay(drive, tmp_path / "matched", extras=Extras(maps=True, only=("disparity",)))
    row = replay_last_row(
        drive, tmp_path / "again", disparity=str(tmp_path / "matched" / "maps" / "disparity")
    )
    assert row["z"] == pytest.approx(200 * 0.1 / recordings.BALL_DISPARITY, rel=0.05)


def test_tum_depth_requires_a_scale(tmp_path):
    write_images(tmp_path / "rgb", 2, 0, "1305031102.{}75304.png")
    (tmp_path / "depth").mkdir()
    for index in range(2):
        write_image(tmp_path / "depth" / f"1305031102.{index}72407.png", np.full((120, 160), 7500, np.uint16))
    (tmp_path / "depth.txt").write_text("# depth maps\n")
    with pytest.raises(SourceError, match="5000 for TUM"):
        read_pairs(tmp_path)
    assert [depth[0, 0] for *_, depth in read_pairs(tmp_path, Selection(depth_scale=5000))[1]] == [1.5, 1.5]


def test_sequence_with_middlebury_like_names_is_one_stream(tmp_path):
    assert len(read_pairs(write_images(tmp_path, 11, 0, "im{}.png"))[1]) == 11
