"""Each file describes one simulated rig. Its rectification must triangulate a known point."""

import cv2
import numpy as np
import pytest
import yaml

from stereosal_ros.camera.calibration.files import load_cameras
from stereosal_ros.camera.calibration.stereo_rig import Rig
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.errors import CalibrationError

SIZE = (672, 376)
K1, K2 = (np.array([[f, 0, cx], [0, f, cy], [0, 0, 1.0]]) for f, cx, cy in ((350, 340, 185), (353, 331, 192)))
D1, D2 = np.array([[-0.17, 0.03, 0.001, -0.002, 0.004]]), np.array([[-0.16, 0.02, 0.0, 0.001, 0.0]])
ROTATION_VECTOR, T = np.array([0.004, 0.012, -0.002]), np.array([[-0.12], [0.0004], [-0.0007]])
R = cv2.Rodrigues(ROTATION_VECTOR)[0]
R1, R2, P1, P2, *_ = cv2.stereoRectify(K1, D1, K2, D2, SIZE, R, T)
POINT = np.array([0.5, -0.3, 2.0])
INTRINSICS, EXTRINSICS = {"M1": K1, "D1": D1, "M2": K2, "D2": D2}, {"R": R, "T": T}
RECTIFICATION = {"R1": R1, "R2": R2, "P1": P1, "P2": P2}


def create_rig(cameras, shape=SIZE[::-1], **settings):
    return Rig(cameras, shape, StreamSettings(**settings), is_raw=True)


def assert_triangulates_point(cameras, **settings):
    rig = create_rig(cameras, **settings)
    assert rig.diagnostic is None
    left_pixel = cv2.projectPoints(POINT, np.zeros(3), np.zeros(3), K1, D1)[0]
    right_pixel = cv2.projectPoints(POINT, ROTATION_VECTOR, T, K2, D2)[0]
    (u, v), (right_u, right_v) = (
        rig.rectify_pixels("left", left_pixel)[0],
        rig.rectify_pixels("right", right_pixel)[0],
    )
    assert v == pytest.approx(right_v, abs=0.02)
    point = rig.calibration.compute_ray(u, v) * rig.calibration.compute_range(u - right_u)
    np.testing.assert_allclose(rig.get_rotation("left").T @ point, POINT, rtol=2e-3)


def write_storage(path, values):
    file = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for key, value in values.items():
        file.write(key, value)
    file.release()
    return path


def format_numbers(matrix):
    return "\n".join(" ".join(f"{value:.9f}" for value in row) for row in matrix)


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
@pytest.mark.parametrize(
    "files",
    [
        [INTRINSICS | EXTRINSICS],
        [INTRINSICS | EXTRINSICS | RECTIFICATION | {"image_width": 672, "image_height": 376}],
        [INTRINSICS, EXTRINSICS | RECTIFICATION],
        [EXTRINSICS, INTRINSICS],
        [{"cameraMatrixL": K1, "distCoeffsL": D1, "cameraMatrixR": K2, "distCoeffsR": D2} | EXTRINSICS],
        [{"K_LEFT": K1, "D_LEFT": D1[0], "K_RIGHT": K2, "D_RIGHT": D2[0], "R": ROTATION_VECTOR, "T": T}],
    ],
)
def test_opencv_storage_triangulates_point(tmp_path, suffix, files):
    paths = [write_storage(tmp_path / f"{index}{suffix}", values) for index, values in enumerate(files)]
    assert_triangulates_point(load_cameras(*paths))


@pytest.mark.parametrize("unit", [0.001, 0.01, 0.0254, 0.05], ids=["mm", "cm", "inch", "square"])
def test_opencv_storage_in_other_unit_needs_baseline_setting(tmp_path, unit):
    cameras = load_cameras(write_storage(tmp_path / "stereo.yml", INTRINSICS | {"R": R, "T": T / unit}))
    rig = create_rig(cameras)
    assert rig.calibration.baseline is None
    assert "does not state the unit" in rig.diagnostic.message
    assert_triangulates_point(cameras, baseline=0.12)


@pytest.mark.parametrize("shape", [(188, 336), (450, 800), (720, 1280)])
def test_opencv_storage_without_size_is_rejected_for_other_resolution(tmp_path, shape):
    cameras = load_cameras(write_storage(tmp_path / "stereo.yml", INTRINSICS | EXTRINSICS))
    assert create_rig(cameras, shape).calibration is None


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (INTRINSICS, r"extrinsics \(R and T\) are missing"),
        (EXTRINSICS | RECTIFICATION, "intrinsics .* are missing"),
        (INTRINSICS | EXTRINSICS | {"D1": D1[:, :4]}, "add the key distortion_model"),
        (INTRINSICS | EXTRINSICS | {"M1": K1.T}, "M1 must have the form"),
        (INTRINSICS | EXTRINSICS | {"K1": K2}, "M1 is given twice"),
        (INTRINSICS | EXTRINSICS | {"R": 2 * R}, "R is not a rotation"),
    ],
)
def test_incomplete_or_ambiguous_opencv_storage_is_rejected(tmp_path, values, cause):
    with pytest.raises(CalibrationError, match=cause):
        load_cameras(write_storage(tmp_path / "stereo.yml", values))


@pytest.mark.parametrize("layout", ["left first", "right first", "two files"])
def test_ost_file_triangulates_point(tmp_path, layout):
    blocks = [
        f"# oST version 5.0 parameters\n\n[image]\n\nwidth\n672\n\nheight\n376\n\n[narrow_stereo/{side}]\n\n"
        f"camera matrix\n{format_numbers(k)}\n\ndistortion\n{format_numbers(d)}\n\n"
        f"rectification\n{format_numbers(r)}\n\nprojection\n{format_numbers(p)}\n"
        for side, k, d, r, p in (("left", K1, D1, R1, P1), ("right", K2, D2, R2, P2))
    ]
    texts = {"left first": ["".join(blocks)], "right first": ["".join(blocks[::-1])], "two files": blocks}[
        layout
    ]
    paths = [tmp_path / f"ost{index}.txt" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    assert_triangulates_point(load_cameras(*paths))


@pytest.mark.parametrize("has_shared_distortion", [False, True])
def test_zed_file_uses_video_mode_of_image_size(tmp_path, has_shared_distortion):
    text = "[STEREO]\nBaseline=120\nTY=0.4\nTZ=-0.7\nCV_HD=0\nRX_VGA=0.004\nCV_VGA=0.012\nRZ_VGA=-0.002\n"
    for side, k, d in (("LEFT", K1, D1), ("RIGHT", K2, D2)):
        distortion = "k1={}\nk2={}\np1={}\np2={}\nk3={}\n".format(*d[0])
        text += f"[{side}_DISTO]\n{distortion}" if has_shared_distortion else ""
        for mode, ((fx, _, cx), (_, fy, cy), _) in (("HD", 1.9 * k), ("VGA", k)):
            text += f"[{side}_CAM_{mode}]\nfx={fx}\nfy={fy}\ncx={cx}\ncy={cy}\n"
            text += "" if has_shared_distortion else distortion
    (tmp_path / "SN1234.conf").write_text(text)
    cameras = load_cameras(tmp_path / "SN1234.conf")
    assert_triangulates_point(cameras)
    assert create_rig(cameras, (720, 1280)).calibration.fx > 550
    assert "is for 1280×720 or 672×376 images" in create_rig(cameras, (480, 640)).diagnostic.message


@pytest.mark.parametrize(
    "other_lines", ["R_rect 1 0 0 0 1 0 0 0 1  \nTr_velo_cam 1 0 0", "R0_rect: 1 0 0\n\n"]
)
def test_kitti_tracking_and_object_files_give_color_baseline(tmp_path, other_lines):
    lines = [
        f"P{index}: 700 0 336 {tx} 0 700 188 0 0 0 1 0  \n" for index, tx in enumerate((0, -385, 42, -329))
    ]
    (tmp_path / "0003.txt").write_text("".join(lines) + other_lines)
    assert create_rig(load_cameras(tmp_path / "0003.txt")).calibration.baseline == pytest.approx(0.53)


def write_camchain(path, camera_names):
    """Write a chain of the named cameras, which are left, right and color, in the given order."""
    poses = {"left": np.eye(4), "right": np.block([[R, T], [np.zeros(3), 1]]), "color": np.eye(4)}
    poses["color"][:3, 3] = (0.02, 0.01, 0)
    models = {"left": (K1, D1, "infra1"), "right": (K2, D2, "infra2"), "color": (K1 * 1.1, D1, "color")}
    chain = {}
    for index, name in enumerate(camera_names):
        ((fx, _, cx), (_, fy, cy), _), d, namespace = models[name][0].tolist(), *models[name][1:]
        pose = poses[name] @ np.linalg.inv(poses[camera_names[index - 1]])
        chain[f"cam{index}"] = {
            "intrinsics": [fx, fy, cx, cy],
            "distortion_coeffs": d[0].tolist(),
            "resolution": list(SIZE),
            "rostopic": f"/camera/{namespace}/image_raw",
        } | ({"T_cn_cnm1": pose.tolist()} if index else {})
    path.write_text(yaml.safe_dump(chain))
    return path


@pytest.mark.parametrize(
    "camera_names",
    [("color", "left", "right"), ("left", "color", "right"), ("right", "color", "left"), ("right", "left")],
)
@pytest.mark.parametrize(
    "pattern",
    ["/camera/{}/image_raw", "camera/{}/image_raw/compressed", "/camera/{}/image_mono", "run/{}/0001.png"],
)
def test_kalibr_chain_selects_cameras_by_stream_name(tmp_path, camera_names, pattern):
    path = write_camchain(tmp_path / "camchain.yaml", camera_names)
    names = [pattern.format(namespace) for namespace in ("infra1", "infra2")]
    assert_triangulates_point(load_cameras(path, stream_names=names))


def test_kalibr_chain_selects_single_camera_and_cameras_by_number(tmp_path):
    path = write_camchain(tmp_path / "camchain.yaml", ("left", "right", "color"))
    assert load_cameras(path, stream_names=["/camera/color/image_raw"]).left.k[0] == pytest.approx(385)
    assert_triangulates_point(load_cameras(path, stream_names=["mav0/cam0/data", "mav0/cam1/data"]))


@pytest.mark.parametrize(
    ("camera_names", "stream_names"),
    [
        (("color", "left", "right"), ["/a/image", "/b/image"]),
        (("color", "left", "right"), []),
        (("color", "left"), ["/camera/infra1/image_raw", "/camera/infra2/image_raw"]),
    ],
)
def test_kalibr_chain_without_matching_cameras_is_rejected(tmp_path, camera_names, stream_names):
    with pytest.raises(CalibrationError, match="cannot tell which of its cameras"):
        load_cameras(write_camchain(tmp_path / "camchain.yaml", camera_names), stream_names=stream_names)
