"""`stereosal image` from the command line."""

import json
import sys

import numpy as np
import pytest
from support.stimuli import compute_pixel_distance, create_hidden_disc

from stereosal_ros import Calibration, StereoSaliency, Target
from stereosal_ros.cli.main import main
from stereosal_ros.io.images import read_image, write_image
from stereosal_ros.offline.writers import single_pair

DISC = create_hidden_disc(3)
FOCAL_LENGTH, BASELINE = 500, 0.1
CALIBRATION = (
    "cam0=[500 0 320; 0 500 240; 0 0 1]\ncam1=[500 0 320; 0 500 240; 0 0 1]\n"
    "baseline=100\nwidth={}\nheight=480\n"
)


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    left, right = DISC.views
    y, x = np.indices(left.shape)
    disparity = np.where(np.hypot(x - DISC.center[0], y - DISC.center[1]) < DISC.radius, 40, 10)
    disparity[:, :20] = 0
    images = {
        "left": left,
        "right": right,
        "both": np.hstack(DISC.views),
        "small": left[:100],
        "tiny": left[:8, :8],
        "black": 0 * left,
        "disparity": (256 * disparity).astype(np.uint16),
        "tum": np.where(disparity == 40, 6250, 25_000).astype(np.uint16),
        "depth": np.where(disparity == 40, 1250, 5000).astype(np.uint16),
    }
    for name, image in images.items():
        write_image(f"{name}.png", image)
    np.save("floats.npy", np.where(disparity, disparity, np.nan))
    (tmp_path / "calib.txt").write_text(CALIBRATION.format(640))
    (tmp_path / "other.txt").write_text(CALIBRATION.format(800))
    (tmp_path / "text.png").write_text("no image")


@pytest.fixture
def run_image(monkeypatch, tmp_path):
    def run_command(arguments):
        """Return the content of targets.json, or the error message."""
        monkeypatch.setattr(sys, "argv", ["stereosal", "image", "-o", "out", *arguments.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code or json.loads((tmp_path / "out" / "targets.json").read_text())

    return run_command


def read_files(directory):
    return {file.name: file.read_bytes() for file in directory.glob("[!.]*")}


def test_written_outputs_equal_library_result(run_image, capsys):
    content, expected = (
        run_image("left.png right.png --calibration calib.txt"),
        StereoSaliency(calibration=Calibration(FOCAL_LENGTH, FOCAL_LENGTH, 320, 240, BASELINE)).process(
            *DISC.views
        ),
    )
    target = content["target"]
    assert (content["format_version"], content["problem"], content["targets"][0]) == (1, None, target)
    assert compute_pixel_distance(expected.target, (target["u"], target["v"])) < 0.01
    assert compute_pixel_distance(expected.target, DISC.center) < DISC.radius
    assert target["point"][2] == pytest.approx(FOCAL_LENGTH * BASELINE / DISC.disparity, rel=0.05)
    assert f"u {target['u']:.1f}, v {target['v']:.1f}" in capsys.readouterr().out
    for name in ("saliency", "object_saliency", "near", "zero", "far"):
        np.testing.assert_allclose(read_image(f"out/{name}.png") / 255, getattr(expected, name), atol=0.003)
    np.testing.assert_allclose(np.load("out/disparity.npy"), expected.disparity, atol=0.001)
    assert np.load("out/labels.npy")[round(target["v"]), round(target["u"])] == target["id"]
    assert read_image("out/overlay.png").shape == (480, 640, 3)


def test_figure_of_stereo_pair_has_views_bands_groups_and_overlay(run_image, monkeypatch):
    titles = set()
    monkeypatch.setattr(single_pair, "write_figure", lambda path, panels: titles.update(panels))
    run_image("left.png right.png")
    assert titles >= {"left view", "right view", "targets", "near", "zero", "far", "depth group"}


def test_side_by_side_image_gives_same_target_as_two_files(run_image):
    assert (
        run_image("both.png --set layout=side_by_side")["target"]
        == run_image("left.png right.png --overwrite")["target"]
    )


@pytest.mark.parametrize(
    "source",
    [
        "--depth depth.png",
        "--depth tum.png --depth-scale 5000",
        "--disparity floats.npy",
        "--disparity disparity.png --disparity-scale 256",
    ],
)
def test_depth_or_disparity_file_gives_range(run_image, source):
    content = run_image(f"left.png {source} --calibration calib.txt")
    assert compute_pixel_distance(Target(**content["target"]), DISC.center) < DISC.radius
    assert content["target"]["point"][2] == pytest.approx(1.25, abs=0.01)
    assert np.isnan(np.load("out/disparity.npy")[:, :10]).all() == ("disparity" in source)


def test_single_view_gives_no_disparity_and_no_warning(run_image, capsys):
    content = run_image("left.png --preset paper-2d --set map_encoding=32FC1")
    assert (content["settings"]["preset"], content["problem"]) == ("paper-2d", None)
    assert content["target"]["disparity"] is None
    assert np.load("out/saliency.npy").shape == (480, 640)
    assert "warning" not in capsys.readouterr().err


def test_black_pair_gives_no_target(run_image, capsys):
    assert run_image("black.png black.png")["target"] is None
    assert "No target" in capsys.readouterr().out


def test_swapped_views_give_warning_and_no_point(run_image, capsys):
    assert all(
        target["point"] is None
        for target in run_image("right.png left.png --calibration calib.txt")["targets"]
    )
    assert "swapped" in capsys.readouterr().err


def test_earlier_outputs_are_all_replaced_only_with_overwrite(run_image, tmp_path):
    run_image("left.png right.png")
    (tmp_path / "out" / "notes.txt").write_text("mine")
    before = read_files(tmp_path / "out")
    assert "--overwrite" in run_image("left.png")
    assert "differ in size" in run_image("left.png small.png --overwrite")
    assert "is an input" in run_image("left.png --disparity out/disparity.npy --overwrite")
    assert read_files(tmp_path / "out") == before
    run_image("left.png --overwrite")
    after = read_files(tmp_path / "out")
    assert after.keys() == {
        "figure.png",
        "overlay.png",
        "saliency.png",
        "object_saliency.png",
        "labels.npy",
        "targets.json",
        "notes.txt",
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.png", "cannot read absent.png"),
        ("left.png text.png", "text.png: the data is not an image"),
        ("tiny.png", "too small"),
        ("floats.npy", "NaN"),
        ("left.png --preset lively", "unknown preset"),
        ("left.png --set treads=1", "did you mean 'threads'"),
        ("left.png --set threads=0", "threads="),
        ("left.png --set reference=right", "needs a right view"),
        ("left.png --set layout=stereo", "does not match"),
        ("left.png right.png --set fixation_distance=2", "needs --calibration"),
        ("left.png right.png --depth depth.png", "only one of"),
        ("left.png right.png --calibration other.txt", "800×480"),
        ("left.png right.png --calibration text.png", "text.png"),
        ("left.png --depth right.png", "uint16 millimeters"),
        ("left.png --disparity disparity.png", "--disparity-scale"),
        ("left.png --disparity disparity.png --disparity-scale 0", "above 0"),
        ("small.png --disparity floats.npy", "differ in size"),
        ("left.png -o right.png", "is a file"),
    ],
)
def test_invalid_input_gives_one_line_error_and_writes_nothing(run_image, tmp_path, arguments, cause):
    message = run_image(arguments)
    assert cause in message
    assert "\n" not in message
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_raw_pair_with_calibration_is_rectified(run_image, data_directory):
    cameras = [data_directory / "euroc" / "mav0" / name for name in ("cam0", "cam1")]
    views = " ".join(str(min(camera.glob("data/*.png"))) for camera in cameras)
    assert "not rectified" in run_image(views)["problem"]
    content = run_image(
        views + "".join(f" --calibration {camera}/sensor.yaml" for camera in cameras) + " --overwrite"
    )
    assert content["problem"] is None
    assert any(target["point"] for target in content["targets"])
