import numpy as np
import pytest

from stereosal_ros.io.bit_depth import remove_hot_pixels


@pytest.mark.parametrize("bit_depth", [10, 12, 14])
@pytest.mark.parametrize(
    "defect",
    [np.s_[100, 100], np.s_[:2, :2], np.s_[50:54, 60:64], np.s_[0], np.s_[:, 77]],
    ids=["pixel", "corner", "demosaiced pixel", "metadata row", "column"],
)
def test_defective_pixels_are_replaced_and_do_not_raise_bit_depth(bit_depth, defect):
    clean = np.linspace(0, 2**bit_depth - 1, 480 * 640).reshape(480, 640).astype(np.uint16)
    image = clean.copy()
    image[defect] = 65535
    repaired, estimated_bit_depth = remove_hot_pixels(image)
    assert estimated_bit_depth == bit_depth
    np.testing.assert_allclose(repaired, clean, atol=2**bit_depth / 100)
    assert image.max() == 65535


def test_small_bright_object_in_dark_image_is_kept():
    image = np.full((480, 640, 3), 200, np.uint16)
    image[100:106, 100:106] = (60_000, 30_000, 0)
    repaired, bit_depth = remove_hot_pixels(image)
    assert bit_depth == 16
    np.testing.assert_array_equal(repaired, image)
