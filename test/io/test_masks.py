import cv2
import numpy as np
import pytest

from stereosal_ros.errors import ImageError
from stereosal_ros.io.masks import read_mask

BODY = np.arange(48)[:, None] + np.zeros(64) >= 32


def draw_body(body_color, background_color, dtype=np.uint8):
    return np.where(BODY[..., None], body_color, background_color).astype(dtype)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("white on black.png", draw_body(255, 0)),
        ("labels.png", draw_body(1, 0)),
        ("red on nearly black.png", draw_body((0, 0, 200), (3, 2, 4))),
        ("white on video black.jpg", draw_body(255, 16)),
        ("white on dark gray.png", draw_body(255, 40)),
        ("dim on nearly black.png", draw_body(20, 2)),
        ("16 bits.png", draw_body(65535, 900, np.uint16)),
        ("white on transparent white.png", draw_body((255,) * 4, (255, 255, 255, 0))),
        ("black on transparent black.png", draw_body((0, 0, 0, 255), (0,) * 4)),
        ("translucent stroke.png", draw_body((0, 0, 255, 100), (255, 255, 255, 0))),
        ("opaque alpha.png", draw_body((255,) * 4, (1, 1, 1, 255))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mask_covers_only_the_body(tmp_path, name, image):
    cv2.imwrite(str(tmp_path / name), image)
    np.testing.assert_array_equal(read_mask(tmp_path / name), BODY)


def test_mask_that_covers_the_whole_view_is_rejected(tmp_path):
    cv2.imwrite(str(tmp_path / "mask.png"), draw_body(255, 128))
    with pytest.raises(ImageError, match="covers the whole view"):
        read_mask(tmp_path / "mask.png")
