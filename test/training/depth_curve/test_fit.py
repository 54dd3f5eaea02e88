import numpy as np
import pytest
from support.gaze_datasets import write_csv, write_dataset, write_images
from support.stimuli import create_disc_mask, create_stereogram
from typer.testing import CliRunner

from stereosal_ros.cli.main import app
from stereosal_ros.errors import DatasetError, OutputError, SettingsError
from stereosal_ros.io.images import read_image
from stereosal_ros.saliency.wang.curve import LearnedCurve, default_curve, load_curve
from stereosal_ros.training.depth_curve.fit import fit_curve
from stereosal_ros.training.depth_curve.histograms import BIN_CENTERS, ContrastHistograms

#: Unlike the default curve, it is high at negative and at medium positive contrast.
NONMONOTONIC_CURVE = LearnedCurve(format_version=1, contrast=[-0.03, 0, 0.04, 0.1], likelihood=[8, 1, 10, 3])
SHAPE = (120, 160)
DISC = create_disc_mask((70, 60), 8, SHAPE)


def invoke_cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def fit_dataset(directory, *options):
    invoke_cli("fit", directory, "-o", directory / "out" / "curve.json", *options)
    return load_curve(str(directory / "out" / "curve.json"))


def write_disc_images(directory, input_kind):
    """Write two images of a convex disc, with depth as `input_kind`."""
    left, right = create_stereogram(8 + 5 * DISC)
    depth_inputs = {
        "right": right,
        "disparity": np.uint8(8 + 5 * DISC),
        "depth": np.uint16(2000 - 600 * DISC),
    }
    for subdirectory, image in (("left", left), (input_kind, depth_inputs[input_kind])):
        write_images(directory / subdirectory, {"a.png": image, "b.png": image})


def write_gaze(directory, disc_ms, background_ms):
    """Write 200 fixations on the disc and 200 uniformly distributed ones per image."""
    rng = np.random.default_rng(0)
    rows = [
        (name, x, y, duration)
        for name in ("a.png", "b.png")
        for mask, duration in ((DISC, disc_ms), (np.ones(SHAPE), background_ms))
        for y, x in rng.choice(np.argwhere(mask), 200)
    ]
    write_csv(directory / "fixations.csv", "image,x,y,duration_ms", rows)


@pytest.mark.parametrize("true_curve", [default_curve, NONMONOTONIC_CURVE])
@pytest.mark.slow
def test_fit_recovers_curve_of_simulated_observers(tmp_path, true_curve):
    NONMONOTONIC_CURVE.save(tmp_path / "nonmonotonic.json")
    options = ["--set", f"wang_curve={tmp_path / 'nonmonotonic.json'}"] * (true_curve is NONMONOTONIC_CURVE)
    invoke_cli(
        "discs", "-o", tmp_path / "dataset", "--width", 320, "--scenes", 24, "--observers", 200, *options
    )
    curve = fit_dataset(tmp_path / "dataset")
    contrasts = np.linspace(-0.025, 0.09, 40)
    relative_errors = curve(contrasts) / curve(0) / (true_curve(contrasts) / true_curve(0)) - 1
    assert np.abs(relative_errors).mean() < 0.08
    assert np.abs(relative_errors).max() < 0.25
    assert curve.learned_from["fixations"] == 48_000
    assert read_image(tmp_path / "dataset" / "out" / "curve.png").std() > 10


def test_fit_is_unbiased_by_high_contrast_scenes():
    """With equal fixation counts per image, the pooled ratio of Eq. 3 is too low at high contrast."""
    area = np.array(
        [np.abs(BIN_CENTERS) < max_contrast for max_contrast in (0.002, 0.02, 0.1)]
    ) * np.gradient(BIN_CENTERS)
    area /= area.sum(axis=1, keepdims=True)
    probabilities = area * default_curve(BIN_CENTERS)
    curve = fit_curve(
        ContrastHistograms(area, 5000 * probabilities / probabilities.sum(axis=1, keepdims=True)), {}
    )
    contrasts = np.linspace(-0.08, 0.08, 17)
    np.testing.assert_allclose(curve(contrasts) / curve(0), default_curve(contrasts), rtol=0.03)
    assert area.mean(axis=0) @ curve(BIN_CENTERS) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("input_kind", ["right", "disparity", "depth"])
@pytest.mark.slow
def test_fit_accepts_each_kind_of_depth_input(tmp_path, input_kind):
    write_disc_images(tmp_path, input_kind)
    write_gaze(tmp_path, 200, 200)
    curve = fit_dataset(tmp_path, "--half", "odd")
    assert curve(curve.contrast[-1]) > 40 * curve(0)
    assert curve.learned_from["images"] == 1


@pytest.mark.slow
def test_fit_weights_fixations_by_duration(tmp_path):
    write_disc_images(tmp_path, "disparity")
    gains = []
    for disc_ms in (200, 800):
        write_gaze(tmp_path, disc_ms, 200)
        curve = fit_dataset(tmp_path, "--overwrite")
        gains.append(curve(curve.contrast[-1]) / curve(0))
    assert gains[1] / gains[0] == pytest.approx(4, rel=0.2)


@pytest.mark.slow
def test_fit_accepts_density_maps_without_fixations(tmp_path):
    write_disc_images(tmp_path, "disparity")
    write_images(tmp_path / "density", dict.fromkeys(("a.png", "b.png"), np.uint8(5 + 245 * DISC)))
    curve = fit_dataset(tmp_path)
    assert curve(curve.contrast[-1]) / curve(0) == pytest.approx(50, rel=0.4)


def test_dataset_without_depth_contrast_is_rejected(tmp_path):
    with pytest.raises(DatasetError, match="has no depth"):
        fit_dataset(write_dataset(tmp_path))
    write_images(
        tmp_path / "disparity", {f"{index:02}.png": np.full(SHAPE, 9, np.uint8) for index in range(4)}
    )
    with pytest.raises(DatasetError, match="only 0 fixations"):
        fit_dataset(tmp_path)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("existing_name", "output_name", "error", "reason"),
    [
        ("curve.json", "curve.json", OutputError, "exists"),
        ("curve.png", "curve.json", OutputError, "exists"),
        ("x", "curve.png", SettingsError, "plot"),
    ],
)
def test_existing_output_is_not_overwritten_by_default(tmp_path, existing_name, output_name, error, reason):
    (tmp_path / existing_name).write_text("existing content")
    with pytest.raises(error, match=reason):
        invoke_cli("fit", tmp_path, "-o", tmp_path / output_name)
    assert (tmp_path / existing_name).read_text() == "existing content"
