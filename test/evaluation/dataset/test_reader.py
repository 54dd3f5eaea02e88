import shutil

import numpy as np
import pytest
from PIL import Image
from support.gaze_datasets import (
    DISPARITY,
    HEIGHT,
    WIDTH,
    create_disc_map,
    get_disc_position,
    write_csv,
    write_dataset,
    write_images,
)

from stereosal_ros.errors import DatasetError
from stereosal_ros.evaluation.dataset.reader import read_dataset
from stereosal_ros.evaluation.scorer import Scorer
from stereosal_ros.evaluation.scoring.protocols import PLAIN


@pytest.fixture
def dataset_directory(tmp_path):
    return write_dataset(tmp_path, count=3, stereo=True)


def test_osie_is_read_completely_and_halves_alternate(data_directory):
    dataset = read_dataset(data_directory / "osie")
    assert (len(dataset), sum(len(entry.gaze) for entry in dataset), dataset.notes) == (200, 27886, ())
    assert [dataset.half(half).entries[0].name for half in ("even", "odd")] == ["1002.jpg", "1004.jpg"]


def test_image_names_match_regardless_of_suffix_case_and_directory(dataset_directory):
    write_csv(
        dataset_directory / "fixations.csv",
        "image,x,y",
        [("00", 5, 6), ("01.PNG", 7, 8), (r"C:\set\02.jpg", 9, 9)],
    )
    assert [entry.gaze.x.tolist() for entry in read_dataset(dataset_directory)] == [[5], [7], [9]]


def test_exif_rotated_image_keeps_all_its_gaze(dataset_directory):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (HEIGHT, WIDTH)).save(dataset_directory / "stimuli/00.jpg", exif=exif)
    (dataset_directory / "stimuli/00.png").unlink()
    write_csv(dataset_directory / "fixations.csv", "image,x,y", [("00", WIDTH - 1, 5)])
    stimulus = read_dataset(dataset_directory).entries[0].load_stimulus()
    assert (stimulus.shape, stimulus.gaze.x.tolist()) == ((HEIGHT, WIDTH), [WIDTH - 1])


def test_excluded_points_and_images_are_listed_in_notes(dataset_directory):
    rows = [("00.png", 5, 6)] * 3 + [("00.png", WIDTH, 6), ("01.png", "", ""), ("gone.png", 7, 8)]
    write_csv(dataset_directory / "fixations.csv", "image,x,y", rows)
    dataset = read_dataset(dataset_directory)
    assert [len(entry.gaze) for entry in dataset] == [3]
    for fragment in ("'gone.png'", "2 of 5 points", "excluded: 01.png, 02.png"):
        assert fragment in " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("other.png", 5, 6, "l")], "names no image"),
        ([("00.png", 0.2, 0.9, "l")], "must be pixels"),
        ([("00.png", 900, 500, "l")], "outside the image"),
        ([("00.png", 5, 6, "third")], "neither left nor right"),
    ],
)
def test_invalid_gaze_table_is_rejected(dataset_directory, rows, message):
    write_csv(dataset_directory / "fixations.csv", "image,x,y,eye", rows)
    with pytest.raises(DatasetError, match=message):
        read_dataset(dataset_directory)


@pytest.mark.parametrize(
    ("missing_path", "message"),
    [
        ("stimuli", "no directory 'stimuli'"),
        ("fixations.csv", "neither"),
        ("right/01.png", "no file for the image"),
    ],
)
def test_missing_file_is_named_in_the_error(dataset_directory, missing_path, message):
    shutil.move(dataset_directory / missing_path, dataset_directory / "elsewhere")
    with pytest.raises(DatasetError, match=message):
        read_dataset(dataset_directory)


def test_metadata_is_applied_and_rescaled_by_downsampling(dataset_directory):
    write_csv(dataset_directory / "fixations.csv", "image,x,y", [("00.png", 11.5, 21.5)])
    write_images(
        dataset_directory / "disparity", {"00.png": np.tile(np.uint8([[0] * 80 + [24] * 80]), (HEIGHT, 1))}
    )
    (dataset_directory / "dataset.yaml").write_text(
        "pixels_per_degree: 10\nfirst_pixel: 1\ndisparity_scale: 3\n"
        "calibration: {fx: 100, fy: 100, cx: 79.5, cy: 59.5, baseline: 0.1, cx_right: 81.5}\n"
    )
    stimulus = read_dataset(dataset_directory).entries[0].load_stimulus().downsample(2)
    assert (stimulus.gaze.x[0], stimulus.gaze.y[0], stimulus.pixels_per_degree) == (5, 10, 5)
    np.testing.assert_equal(stimulus.disparity[0, [0, -1]], [np.nan, 4])
    assert stimulus.calibration.compute_range(4) == pytest.approx(100 * 0.1 / (8 + 2))


@pytest.mark.parametrize(
    "text",
    [
        "pixel_per_degree: 3",
        "calibration: {fx: 1}",
        "format_version: 2",
        "settings: {no: 1}",
        "settings: {x: 1}",
        "- a",
    ],
)
def test_invalid_metadata_error_names_the_file(dataset_directory, text):
    (dataset_directory / "dataset.yaml").write_text(text)
    with pytest.raises(DatasetError, match=r"dataset\.yaml"):
        read_dataset(dataset_directory)


@pytest.mark.parametrize(("reference", "other", "sign"), [("left", "right", 1), ("right", "left", -1)])
def test_other_eye_gaze_is_shifted_by_supplied_disparity(dataset_directory, reference, other, sign):
    disparity = np.full((HEIGHT, WIDTH), 2, np.uint8)
    disparity[:, 70:90] = 30
    write_images(dataset_directory / "disparity", {"00.png": disparity})
    (dataset_directory / "dataset.yaml").write_text(f"reference: {reference}")
    # On the near object, on the background that only this eye sees, and the reference eye's own point.
    rows = [("00", 80 - 30 * sign, 9, other), ("00", 80, 9, other), ("00", 80, 9, reference)]
    write_csv(dataset_directory / "fixations.csv", "image,x,y,eye", rows)
    assert read_dataset(dataset_directory).entries[0].load_stimulus().gaze.x.tolist() == [
        80,
        80 + 2 * sign,
        80,
    ]


def test_other_eye_gaze_without_disparity_file_uses_stereo_matching(dataset_directory):
    x, y = get_disc_position(2)
    write_csv(dataset_directory / "fixations.csv", "image,x,y,eye", [("02", x - DISPARITY, y, "R")])
    assert read_dataset(dataset_directory).entries[0].load_stimulus().gaze.x[0] == pytest.approx(x, abs=1.5)


def test_density_maps_without_points_give_only_distribution_metrics(dataset_directory):
    (dataset_directory / "fixations.csv").unlink()
    write_images(
        dataset_directory / "density", {f"0{index}.png": create_disc_map(index) for index in range(3)}
    )
    scores = Scorer(read_dataset(dataset_directory), PLAIN).score(
        create_disc_map(index) for index in range(3)
    )
    assert [scores["cc"], scores["sim"], scores["kld"]] == pytest.approx([1, 1, 0], abs=0.01)
    assert np.isnan([scores["nss"], scores["auc"], scores["sauc"]]).all()


@pytest.mark.parametrize("name", ["dataset.yml", "Dataset.YAML", "dataset.yaml.txt"])
def test_metadata_is_read_under_its_other_usual_names(dataset_directory, name):
    (dataset_directory / name).write_text("pixels_per_degree: 10")
    assert read_dataset(dataset_directory).entries[0].load_stimulus().pixels_per_degree == 10


def test_two_metadata_files_are_rejected(dataset_directory):
    for name in ("dataset.yaml", "dataset.yml"):
        (dataset_directory / name).write_text("pixels_per_degree: 10")
    with pytest.raises(DatasetError, match=r"both dataset\.yaml and dataset\.yml"):
        read_dataset(dataset_directory)


def test_hidden_files_and_directory_link_cycles_are_ignored(dataset_directory):
    (dataset_directory / "stimuli/.cache").mkdir()
    (dataset_directory / "stimuli/parent").symlink_to(dataset_directory)
    for name in ("stimuli/._00.png", "right/._00.png", "._dataset.yaml", "stimuli/.cache/00.png"):
        (dataset_directory / name).write_bytes(b"\0\5\26\7")
    dataset = read_dataset(dataset_directory)
    assert ([entry.name for entry in dataset], dataset.notes) == (["00.png", "01.png", "02.png"], ())


def test_nested_images_with_equal_file_names_keep_their_own_gaze(tmp_path):
    write_dataset(tmp_path, names=["001.png", "A/001.png", "B/001.png", "B/002.png"])
    rows = [("001", 5, 9), (r"C:\set\stimuli\a\001.jpg", 6, 9), ("./B/001.png", 7, 9), ("002", 8, 9)]
    write_csv(tmp_path / "fixations.csv", "image,x,y", [*rows, ("A/001", 9, 8), ("C/002.png", 10, 9)])
    actual = {entry.name: entry.gaze.x.tolist() for entry in read_dataset(tmp_path)}
    assert actual == {"001.png": [5], "A/001.png": [6, 9], "B/001.png": [7], "B/002.png": [8]}


@pytest.mark.parametrize("names", [("A/00.png", "B/00.png"), ("00.png", r"B\00.png"), ("00.png", "00.jpg")])
def test_different_table_names_that_match_one_image_are_rejected(dataset_directory, names):
    write_csv(dataset_directory / "fixations.csv", "image,x,y", [(name, 5, 6) for name in names])
    with pytest.raises(DatasetError, match="both match") as error:
        read_dataset(dataset_directory)
    assert all(repr(name) in str(error.value) for name in names)


def test_table_name_that_matches_two_nested_images_is_rejected(tmp_path):
    write_dataset(tmp_path, names=["A/001.png", "B/001.png"])
    write_csv(tmp_path / "fixations.csv", "image,x,y", [("001.png", 5, 6)])
    with pytest.raises(DatasetError, match=r"could be .*A/001\.png or .*B/001\.png"):
        read_dataset(tmp_path)


def test_nested_images_that_would_share_a_density_map_are_rejected(tmp_path):
    write_dataset(tmp_path, names=["A/001.png", "B/001.png"])
    write_images(tmp_path / "density", {"001.png": create_disc_map(0)})
    with pytest.raises(DatasetError, match=r"'A/001\.png' and 'B/001\.png' both match"):
        read_dataset(tmp_path)


def test_category_prefixed_field_data_is_rejected_with_both_names(data_directory):
    with pytest.raises(DatasetError, match=r"'Animals/001\.png' and 'Streets/001\.png'"):
        read_dataset(data_directory / "field/category_prefixed_fixations/data")
