"""Image directories and videos."""

import shutil

import numpy as np
import pytest
from PIL import Image
from support import recordings
from support.recordings import assert_pairs_match_scene, read_pairs, render_views, write_images, write_video

from stereosal_ros.errors import SourceError
from stereosal_ros.io.images import write_image
from stereosal_ros.io.output_directory import open_output_directory
from stereosal_ros.offline.writers.single_pair import SINGLE_PAIR_LAYOUT
from stereosal_ros.recordings.base import Selection
from stereosal_ros.recordings.source import open_source


@pytest.mark.parametrize(
    "names",
    [
        ("left/{}.png", "right/{}.png"),
        ("Left/img_{:03}_L.PNG", "Right/img_{:03}_R.PNG"),
        ("./left-{:04}.png", "./right-{:04}.png"),
        ("./cam0_{}.bmp", "./cam1_{}.bmp"),
        ("run/image_2/{:06}.png", "run/image_3/{:06}.png"),
    ],
)
def test_numbered_images_with_a_missing_file_are_paired_by_number(names, tmp_path):
    for side, name in enumerate(names):
        directory, _, pattern = name.rpartition("/")
        write_images(tmp_path / directory, 12, side, pattern)
    (tmp_path / names[1].format(3)).unlink()
    (tmp_path / names[0].format(0)).with_name("._0.png").write_text("AppleDouble metadata")
    _, pairs = read_pairs(tmp_path, Selection(fps=10))
    expected_indices = [index for index in range(12) if index != 3]
    assert_pairs_match_scene(pairs, expected_indices)
    assert [pair[0] for pair in pairs] == [index * recordings.PERIOD_NS for index in expected_indices]


def test_unrelated_file_names_are_paired_in_order_only_if_counts_match(tmp_path):
    left, right = (
        write_images(tmp_path / "a", 3, 0, "IMG_1{}.png"),
        write_images(tmp_path / "b", 3, 1, "D5{}.png"),
    )
    assert_pairs_match_scene(read_pairs(left, Selection(right=str(right)))[1], range(3))
    assert_pairs_match_scene(read_pairs(tmp_path, Selection(left="a", right="b/"))[1], range(3))
    with pytest.raises(SourceError, match=r"give --left.*: a, b"):
        read_pairs(tmp_path)
    (right / "D50.png").unlink()
    with pytest.raises(SourceError, match="cannot be paired: there are 3 in"):
        read_pairs(left, Selection(right=str(right)))


@pytest.mark.parametrize(
    "name", ["1700000000{}00000000.png", "1700000000.{}.png", "frame_1700000000{}00.png"]
)
def test_unix_time_file_names_give_the_stamps(name, tmp_path):
    for side, directory in enumerate(("left", "right")):
        write_images(tmp_path / directory, 3, side, name)
    assert [pair[0] for pair in read_pairs(tmp_path)[1]] == recordings.create_stamps(3)


def test_kitti_drive_yields_color_pair_stamps_and_calibration(data_directory, tmp_path):
    drive = tmp_path / "2011_09_26" / "drive"
    shutil.copytree(data_directory / "kitti", drive, copy_function=shutil.copyfile)
    drive.chmod(0o755)
    (drive / "calib_cam_to_cam.txt").rename(drive.parent / "calib_cam_to_cam.txt")
    for gray, color in (("image_00", "image_02"), ("image_01", "image_03")):
        (drive / gray).symlink_to(drive / color)
    with open_source(drive) as source:
        pairs = list(source.iter_stereo_frames())
    left, right = pairs[0].cameras
    assert (source.streams.left, len(pairs), pairs[0].left.stamp_ns) == (
        "image_02/data",
        8,
        1317042504967930880,
    )
    assert (left.p[3] - right.p[3]) / left.p[0] == pytest.approx(0.533, abs=0.001)


def test_euroc_and_middlebury_layouts_are_detected(data_directory):
    with open_source(data_directory / "euroc") as source:
        pairs = list(source.iter_stereo_frames())
    assert (len(pairs), pairs[0].left.stamp_ns, pairs[0].is_raw) == (20, 1403715273262142976, True)
    assert all(pairs[0].cameras)
    source, pairs = read_pairs(data_directory / "middlebury" / "Art")
    assert (source.streams, len(pairs)) == (("stereo", "view1.png", "view5.png"), 1)


@pytest.fixture
def camera_directory(tmp_path):
    write_images(tmp_path / "cam0" / "data", 2, 0, "{}.png")
    return tmp_path / "cam0"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("data.csv", "#timestamp [ns],filename\n1500000000,0.png\n2000000000,1.png\n"),
        (
            "data.csv",
            '\ufeffFlight 3\r\n\r\nstamp;file\r\n"2000000000"; "1.png"\r\n1500000000;0.png\r\n;\r\n',
        ),
        ("data.csv", "0,1.500000000E+09,0.png\n1,2000000000.0,1.png"),
        ("timestamps.txt", "1970-01-01 00:00:01.500000000\n1970-01-01 00:00:02\n"),
        ("times.txt", 'seconds\n"1.5",\n"2",\n'),
        ("times.txt", "\ufeff1.500000e+00\r\n2\r\n\r\n"),
    ],
)
def test_stamp_file_variants_give_the_same_stamps(name, text, camera_directory):
    (camera_directory / name).write_text(text, encoding="utf-8", newline="")
    assert [pair[0] for pair in read_pairs(camera_directory)[1]] == [1_500_000_000, 2_000_000_000]


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("data.csv", "1.40372E+18,0.png\n1.40372E+18,1.png", "line 1: .* no stamp in integer nanoseconds"),
        ("data.csv", '"1,500,000,000",0.png', "line 1: .* no stamp in integer nanoseconds"),
        ("data.csv", "5,0.png", "no row for 1 of the images, such as 1.png"),
        ("times.txt", "0.0\n0,1", "line 2: '0,1' is neither"),
        ("times.txt", "0.0", "has 1 stamps, and therefore none for 1.png"),
    ],
)
def test_malformed_stamp_file_is_rejected_with_the_location(name, text, reason, camera_directory):
    (camera_directory / name).write_text(text)
    with pytest.raises(SourceError, match=reason):
        read_pairs(camera_directory)


def test_sibling_depth_directory_is_selected(tmp_path):
    write_images(tmp_path / "rgb", 2, 0)
    (tmp_path / "depth").mkdir()
    for index in range(2):
        write_image(tmp_path / "depth" / f"{index}.png", np.full((120, 160), 1000 + index, np.uint16))
    source, pairs = read_pairs(tmp_path)
    assert source.streams == ("depth", "rgb", "depth")
    assert [depth[0, 0] for _, _, depth in pairs] == [1000, 1001]


def test_two_videos_are_paired_by_presentation_time(tmp_path):
    for side, name in enumerate(("left.mkv", "right.mkv")):
        write_video(tmp_path / name, (render_views(index)[side] for index in range(4)))
    source, pairs = read_pairs(tmp_path)
    assert_pairs_match_scene(pairs, range(4))
    assert [pair[0] for pair in pairs] == [index * recordings.PERIOD_NS for index in range(4)]
    assert source.recording.read_errors == []
    selection = Selection(right=str(tmp_path / "right.mkv"), fps=20, start=0.1)
    assert_pairs_match_scene(read_pairs(tmp_path / "left.mkv", selection)[1], [2, 3])


def test_side_by_side_video_is_split_and_truncation_is_reported(tmp_path):
    path = write_video(tmp_path / "a.avi", (np.hstack(render_views(index)) for index in range(10)))
    assert_pairs_match_scene(read_pairs(path)[1], range(10))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 55 // 100])
    source, pairs = read_pairs(path)
    assert_pairs_match_scene(pairs[:5], range(5))
    assert source.recording.read_errors == [f"a.avi is truncated after {len(pairs)} of its 10 frames"]


@pytest.mark.parametrize(
    ("name", "reason"), [("a.mp4", "not a video"), ("a.txt", "not a bag, video or image")]
)
def test_missing_or_unsupported_file_is_rejected(name, reason, tmp_path):
    with pytest.raises(SourceError, match="does not exist"):
        read_pairs(tmp_path / name)
    (tmp_path / name).write_text("words")
    with pytest.raises(SourceError, match=reason):
        read_pairs(tmp_path / name)


def test_mpo_photos_are_read_as_stereo_pairs(tmp_path):
    for index in range(2):
        left, right = map(Image.fromarray, render_views(index))
        left.save(
            tmp_path / f"DSCF{index}.MPO", save_all=True, append_images=[right], quality=100, subsampling=0
        )
    _, pairs = read_pairs(tmp_path)
    assert np.abs(np.array([pair[1:] for pair in pairs], int) - [render_views(0), render_views(1)]).max() < 8


def test_results_of_image_command_in_a_camera_directory_are_not_frames(tmp_path):
    for side, camera in enumerate(("left", "right")):
        write_images(tmp_path / camera, 2, side)
    with open_output_directory(tmp_path / "right", SINGLE_PAIR_LAYOUT) as directory:
        directory.write_file("saliency.png", (tmp_path / "left" / "0000.png").read_bytes())
        directory.write_file("targets.json", b"{}")
    source, pairs = read_pairs(tmp_path)
    assert source.recording.frame_counts == {"left": 2, "right": 2}
    assert_pairs_match_scene(pairs, range(2))
