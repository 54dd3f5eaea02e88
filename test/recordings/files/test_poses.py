"""Camera poses from the trajectory files of public data sets."""

import numpy as np
import pytest
from support.recordings import create_stamps, write_images

from stereosal_ros.errors import SourceError
from stereosal_ros.recordings.base import Selection
from stereosal_ros.recordings.paths import group_recordings
from stereosal_ros.recordings.source import open_source

KITTI_ROWS = "".join(f"1 0 0 0 0 1 0 0 0 0 1 {index}\n" for index in range(3))
#: The camera is 0.1 m along the body's x axis, and looks along it.
EUROC_CAMERA = (
    "T_BS:\n  data: [0, 0, 1, 0.1, -1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 0, 1]\n"
    "resolution: [160, 120]\nintrinsics: [200, 200, 80, 60]\ndistortion_coefficients: [0, 0, 0, 0]\n"
)


def read_poses(directory, name="poses.txt", reference="left"):
    with open_source(directory, Selection(poses=name)) as source:
        return [frame.pose for frame in source.iter_stereo_frames(reference=reference)]


@pytest.fixture
def kitti_sequence(tmp_path):
    for side in range(2):
        write_images(tmp_path / f"image_{2 + side}", 3, side, "{:06}.png")
    projections = (
        f"P{index}: 200 0 80 {tx} 0 200 60 0 0 0 1 0\n" for index, tx in enumerate((0, -100, 12, -88))
    )
    (tmp_path / "calib.txt").write_text("".join(projections))
    (tmp_path / "poses.txt").write_text(KITTI_ROWS)
    return tmp_path


@pytest.mark.parametrize(("reference", "x"), [("left", -0.06), ("right", 0.44)])
def test_kitti_poses_follow_image_numbers_and_the_offset_from_camera_0(reference, x, kitti_sequence):
    (kitti_sequence / "image_2" / "000001.png").unlink()
    positions = [pose.matrix[:3, 3] for pose in read_poses(kitti_sequence, reference=reference)]
    assert np.array(positions) == pytest.approx(np.array([[x, 0, 0], [x, 0, 2]]))


def test_header_overrides_the_quaternion_order_of_the_format(tmp_path):
    write_images(tmp_path / "rgb", 1, 0, "1700000000.{}.png")
    (tmp_path / "poses.txt").write_text("#stamp [ns],x,y,z,qx,qy,qz,qw\n1700000000000000000,0,0,0,0,0,0,1")
    assert read_poses(tmp_path)[0].matrix == pytest.approx(np.eye(4))


def test_euroc_body_poses_are_interpolated_and_moved_to_the_camera(tmp_path):
    write_images(tmp_path / "cam0" / "data", 3, 0, "1700000000{}00000000.png")
    (tmp_path / "cam0" / "sensor.yaml").write_text(EUROC_CAMERA)
    # The body faces +y. Its trajectory starts after the first image.
    rows = (
        f"{stamp_ns + 60_000_000},{index + 0.6},0,0,0.7071068,0,0,0.7071068{',0' * 9}\n"
        for index, stamp_ns in enumerate(create_stamps(3))
    )
    (tmp_path / "truth.csv").write_text("#timestamp, p_RS_R_x [m]\n" + "".join(rows))
    first, second, _ = read_poses(tmp_path, "truth.csv")
    assert "truth.csv has none" in first.diagnostic.message
    assert second.matrix[:3, 2:] == pytest.approx(np.array([[0, 1], [1, 0.1], [0, 0]]), abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "qw,qx,qy,qz,x,y,z,timestamp,remark\n1,0,0,0,0,0,0,1700000000,a\n1,0,0,0,2,0,0,1700000000.2,",
        "# ground truth\n1700000000.0 0 0 0 0 0 0 1\n1700000000.2  2 0 0 0 0 0 1\n",
        "\ufeffRun 3;;\r\nt;x;y;z\r\n1700000000.2;2;0;0;0;0;0;1\r\n;;;\r\n1700000000;0;0;0;0;0;0;1",
    ],
)
def test_tum_trajectory_variants_give_the_same_poses(text, tmp_path):
    write_images(tmp_path / "rgb", 3, 0, "1700000000.{}00000.png")
    (tmp_path / "poses.txt").write_text(text, encoding="utf-8")
    assert [pose.matrix[0, 3] for pose in read_poses(tmp_path)] == pytest.approx([0, 1, 2])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "contains no poses"),
        (KITTI_ROWS + "1 0 0", "line 4: it has 3 values"),
        (KITTI_ROWS.replace("1 2", "1 nan"), "line 3: 'nan' is not a finite number"),
        ("2 0 0 0 0 1 0 0 0 0 1 0", "line 1: .* must be a rotation"),
        (KITTI_ROWS.split("\n")[0], "1 poses without stamps, but there are 3"),
        ("0 0 0 0 0 0 0 0", "line 1: .* must have norm 1"),
        ("1.40372E+18,0,0,0,1,0,0,0", "not a stamp in integer nanoseconds"),
        ("1700000000 0 0 0 0 0 0 1", "do not overlap in time"),
        ("1 2 3", "3 values are not KITTI's"),
    ],
)
def test_malformed_trajectory_is_rejected_with_the_reason(text, reason, kitti_sequence):
    (kitti_sequence / "poses.txt").write_text(text)
    with pytest.raises(SourceError, match=reason):
        read_poses(kitti_sequence)


def test_one_trajectory_is_rejected_for_several_recordings(kitti_sequence):
    with pytest.raises(SourceError, match="cannot belong to each of 2"):
        group_recordings(
            [kitti_sequence / "a", kitti_sequence / "b"],
            Selection(poses=str(kitti_sequence / "poses.txt")),
            None,
        )
