import numpy as np
import pytest
from support.gaze_datasets import write_csv, write_images

from stereosal_ros.errors import DatasetError
from stereosal_ros.evaluation.dataset import read_dataset

HEIGHT, WIDTH = 240, 320
#: x and y, as fractions of the image.
POINTS = np.random.default_rng(0).normal(0.5, 0.15, (40, 2)).clip(0.01, 0.99)


def write_points(directory, points, image_count=1, columns="x,y"):
    names = [f"{index}.png" for index in range(image_count)]
    write_images(directory / "stimuli", dict.fromkeys(names, np.zeros((HEIGHT, WIDTH), np.uint8)))
    write_csv(directory / "fixations.csv", f"image,{columns}", [(n, *row) for n in names for row in points])
    return directory


@pytest.mark.parametrize("code", [0, "0.0", -1, -32768, 9999, 1e8, "nan", ""])
def test_lost_samples_are_excluded_even_if_they_are_the_majority(tmp_path, code):
    dataset = read_dataset(write_points(tmp_path, [(0, 130), (150, 150), *[(code, code)] * 5]))
    assert dataset.entries[0].gaze.x.tolist() == [0, 150]
    assert "5 of 7 points" in dataset.notes[0]


def test_lost_samples_at_a_one_based_origin_are_excluded(tmp_path):
    dataset = read_dataset(write_points(tmp_path, [(0, 0), (1, 1), (151, 3)]), first_pixel=1)
    assert dataset.entries[0].gaze.x.tolist() == [150]


def test_lost_sample_still_delays_the_following_onset(tmp_path):
    write_points(tmp_path, [(0, 0, 300), (150, 3, 200)], columns="x,y,duration_ms")
    assert read_dataset(tmp_path).entries[0].load_stimulus().gaze.onset == pytest.approx([0.3])


def test_table_of_only_lost_samples_is_rejected(tmp_path):
    with pytest.raises(DatasetError, match="2 of 2 points are lost"):
        read_dataset(write_points(tmp_path, [(0, 0), (0, 0)]))


@pytest.mark.parametrize(("unit", "full_scale"), [("percent", 100), ("fraction", 1)])
def test_relative_coordinates_are_rejected_until_their_unit_is_declared(tmp_path, unit, full_scale):
    write_points(tmp_path, np.vstack([POINTS, (3, -2)]) * full_scale)
    with pytest.raises(DatasetError, match="--gaze-unit"):
        read_dataset(tmp_path)
    (tmp_path / "dataset.yaml").write_text(f"gaze_unit: {unit}")
    gaze = read_dataset(tmp_path).entries[0].gaze
    np.testing.assert_allclose(np.column_stack([gaze.x, gaze.y]), POINTS * (WIDTH, HEIGHT) - 0.5)


def test_percent_sign_in_the_header_is_not_read_as_pixels(tmp_path):
    with pytest.raises(DatasetError, match="is in percent"):
        read_dataset(write_points(tmp_path, [(50, 60)], columns="x (%),y (%)"))


def test_pixels_of_half_size_images_are_rejected_unless_declared(tmp_path):
    points = POINTS * (WIDTH, HEIGHT) / 2 + (15, 0)
    write_points(tmp_path, points, image_count=8)
    with pytest.raises(DatasetError, match="top left quadrant"):
        read_dataset(tmp_path)
    assert read_dataset(tmp_path, gaze_unit="pixels").entries[0].gaze.x == pytest.approx(points[:, 0])
