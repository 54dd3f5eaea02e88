from pathlib import Path

import cv2
import numpy as np
import pytest
from support.gaze_datasets import create_disc_map

from stereosal_ros.errors import DatasetError
from stereosal_ros.evaluation.dataset.map_files import (
    convert_to_labels,
    convert_to_mask,
    read_map,
    read_value_image,
)
from stereosal_ros.io.images import to_uint8, write_image

GRAY_MAP = to_uint8(create_disc_map(0))
MASK = GRAY_MAP > 128


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize("color_map", ["JET", "VIRIDIS", "HOT", "BONE"])
def test_color_mapped_file_is_rejected(tmp_path, color_map, suffix):
    path = tmp_path / f"map.{suffix}"
    write_image(path, cv2.applyColorMap(GRAY_MAP, getattr(cv2, f"COLORMAP_{color_map}")))
    with pytest.raises(DatasetError, match="color-mapped"):
        read_map(path)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_gray_map_stored_as_rgb_keeps_its_values(tmp_path, suffix):
    write_image(tmp_path / f"map.{suffix}", np.dstack([GRAY_MAP] * 3))
    np.testing.assert_allclose(read_map(tmp_path / f"map.{suffix}"), GRAY_MAP / 255, atol=0.03)


@pytest.mark.parametrize(
    "values",
    [
        GRAY_MAP,
        MASK,
        MASK.astype(np.uint8),
        MASK.astype(np.float32),
        MASK * np.uint16(65535),
        MASK * (1 + np.arange(MASK.shape[1]) % 3),
        MASK[..., None] * np.uint8([128, 0, 0]),
        np.dstack([GRAY_MAP] * 3),
    ],
)
def test_mask_encodings_give_the_same_mask(values):
    np.testing.assert_array_equal(convert_to_mask(values, Path("mask.png")), MASK)


@pytest.mark.parametrize("color", [0, 255])
def test_map_stored_in_the_alpha_channel_keeps_its_values(tmp_path, color):
    cv2.imwrite(str(tmp_path / "map.png"), np.dstack([np.full_like(GRAY_MAP, color)] * 3 + [GRAY_MAP]))
    np.testing.assert_allclose(read_map(tmp_path / "map.png"), GRAY_MAP / 255, atol=1e-6)


def test_transparent_pixels_are_background_whatever_their_color(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.uint8([[(255, 255, 255, 0), (1, 1, 1, 255), (2, 2, 2, 255)]]))
    assert read_value_image(tmp_path / "a.png")[0, :, 0].tolist() == [0, 1, 2]


def test_colors_of_equal_brightness_are_distinct_instances():
    labels = convert_to_labels(np.uint8([[(0, 0, 0), (128, 0, 0), (0, 128, 0), (128, 0, 0)]]), Path("a.png"))[
        0
    ]
    assert 0 == labels[0] < labels[1] == labels[3] != labels[2] > 0


@pytest.mark.parametrize(
    ("values", "name", "message"),
    [
        (GRAY_MAP, "a.JPG", "is a JPEG"),
        (GRAY_MAP / 255, "a.npy", "integer labels"),
        (np.full((2, 2, 3), (68, 1, 84)), "a.png", "must be black"),
    ],
)
def test_file_that_cannot_contain_labels_is_rejected(values, name, message):
    with pytest.raises(DatasetError, match=message):
        convert_to_labels(values, Path(name))
