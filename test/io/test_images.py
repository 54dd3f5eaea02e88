import struct
import tracemalloc

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from stereosal_ros.errors import ImageError
from stereosal_ros.io.images import convert_to_units, read_image, read_views, to_uint8, write_image

RGB = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)


@pytest.mark.parametrize(
    "image", [RGB, RGB[..., 0], RGB.astype(np.uint16) * 9, RGB[..., 0].astype(np.uint16) * 9]
)
@pytest.mark.parametrize("name", ["größe 1.png", "view.TIFF"])
def test_written_image_reads_back_unchanged(tmp_path, image, name):
    write_image(tmp_path / name, image)
    actual = read_image(tmp_path / name)
    assert actual.dtype == image.dtype
    np.testing.assert_array_equal(actual, image)


def test_bgra_file_is_read_as_rgb(tmp_path):
    cv2.imwrite(str(tmp_path / "red.png"), np.full((4, 4, 4), (0, 0, 255, 128), np.uint8))
    assert read_image(tmp_path / "red.png")[0, 0].tolist() == [255, 0, 0]


def test_float_map_and_16_bit_jpeg_are_written_as_8_bits(tmp_path):
    write_image(tmp_path / "map.png", np.array([[0, 0.2, 1]]))
    assert read_image(tmp_path / "map.png").tolist() == [[0, 51, 255]]
    write_image(tmp_path / "deep.jpg", np.full((8, 8), 3000, np.uint16))
    assert read_image(tmp_path / "deep.jpg")[0, 0] == pytest.approx(187, abs=1)


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_uint16_is_scaled_by_its_bit_depth(bits):
    assert to_uint8(np.array([[0, 2**bits - 1]], np.uint16)).tolist() == [[0, 255]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "not an image"),
        (b"text", "not an image"),
        (cv2.imencode(".png", RGB)[1][:99], "truncated"),
    ],
)
def test_unreadable_file_raises_error_without_printing(tmp_path, capfd, content, cause):
    if content is not None:
        (tmp_path / "view.png").write_bytes(bytes(content))
    with pytest.raises(ImageError, match=rf"view\.png: .*{cause}"):
        read_image(tmp_path / "view.png")
    assert capfd.readouterr().err == ""


def test_npy_file_is_read_or_rejected_with_cause(tmp_path):
    path = tmp_path / "depth.npy"
    np.save(path, RGB[..., 0].astype(">f4"))
    assert read_image(path).dtype == np.float32
    np.testing.assert_array_equal(read_image(path), RGB[..., 0])
    complete_data = path.read_bytes()
    for content in (b"", b"text", complete_data[:-9]):
        path.write_bytes(content)
        with pytest.raises(ImageError, match="not a complete NumPy file"):
            read_image(path)
    np.save(path, np.arange(5))
    with pytest.raises(ImageError, match="must contain an image"):
        read_image(path)


def test_integer_zero_and_infinity_become_nan():
    np.testing.assert_array_equal(convert_to_units(np.array([[0, 512]], np.uint16), 256), [[np.nan, 2]])
    np.testing.assert_array_equal(convert_to_units(np.array([[0, np.inf, 4]]), 2), [[0, np.nan, 2]])


def test_unknown_suffix_raises_error(tmp_path):
    with pytest.raises(ImageError, match=r"'\.txt' is not an image format"):
        write_image(tmp_path / "view.txt", RGB)


def test_saturated_depth_and_sgbm_holes_become_nan():
    np.testing.assert_array_equal(convert_to_units(np.array([[65535, 1000]], np.uint16), 1000), [[np.nan, 1]])
    np.testing.assert_array_equal(
        convert_to_units(np.array([[-16, -8, 40]], np.int16), 16), [[np.nan, -0.5, 2.5]]
    )


def test_color_mapped_disparity_is_rejected_and_gray_rgb_is_accepted():
    gray = RGB[..., 0] | 1
    np.testing.assert_array_equal(convert_to_units(np.dstack([gray] * 3), 1), gray)
    for colormap in (cv2.COLORMAP_JET, cv2.COLORMAP_MAGMA, cv2.COLORMAP_BONE):
        with pytest.raises(ImageError, match="color map"):
            convert_to_units(cv2.applyColorMap(gray, colormap), 1)


def test_hot_pixel_does_not_darken_8_bit_conversion():
    image = RGB.astype(np.uint16) * 16
    image[3, 4, 1] = 65535
    assert np.median(np.abs(to_uint8(image).astype(int) - RGB)) <= 1


@pytest.mark.parametrize(("scale", "dtype"), [("-0.003922", "<f4"), ("-1.0", "<f4"), ("255", ">f4")])
@pytest.mark.parametrize("values", [RGB[..., 0], RGB], ids=["gray", "RGB"])
def test_pfm_gives_stored_values_for_any_header_scale(tmp_path, scale, dtype, values):
    data = (
        f"P{'f' if values.ndim == 2 else 'F'}\n32 24\n{scale}\n".encode()
        + values[::-1].astype(dtype).tobytes()
    )
    path = tmp_path / "disparity.pfm"
    path.write_bytes(data)
    np.testing.assert_array_equal(read_image(path), values)
    path.write_bytes(data[:-1])
    with pytest.raises(ImageError, match="truncated"):
        read_image(path)


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "f2", "f4", "f8"])
@pytest.mark.parametrize("layout", ["contig", "separate", "no photometric", "alpha", "npy"])
def test_color_arrays_of_any_type_and_layout_read_as_rgb(tmp_path, dtype, layout):
    expected = (RGB / 255 if "f" in dtype else RGB.astype(int) * (1 if dtype == "u1" else 251)).astype(dtype)
    path = tmp_path / ("view.npy" if layout == "npy" else "view.tif")
    if layout == "npy":
        np.save(path, np.dstack([expected, expected[..., 0]]))
    elif layout == "separate":
        tifffile.imwrite(
            path, np.moveaxis(expected, 2, 0), photometric="rgb", planarconfig=layout, compression="zlib"
        )
    elif layout == "alpha":
        alpha = np.full(RGB.shape[:2], expected.max(), dtype)
        tifffile.imwrite(path, np.dstack([expected, alpha]), photometric="rgb")
    else:
        tifffile.imwrite(
            path, expected, photometric="rgb" if layout == "contig" else "minisblack", planarconfig="contig"
        )
    image = read_image(path)
    assert image.dtype == (np.float32 if "f" in dtype else np.dtype(dtype).newbyteorder("="))
    np.testing.assert_allclose(image, expected, rtol=1e-6)


def write_oversized_file(path, side):
    """Write a small image whose header states `side`×`side` pixels."""
    if path.suffix == ".tif":
        tifffile.imwrite(path, RGB)
        with tifffile.TiffFile(path, mode="r+b") as file:
            for name in ("ImageWidth", "ImageLength"):
                file.pages[0].tags[name].overwrite(side)
    elif path.suffix == ".bmp":
        data = bytearray(cv2.imencode(".bmp", RGB)[1])
        struct.pack_into("<ii", data, 18, side, side)
        path.write_bytes(data)
    else:
        path.write_text(f"Pf\n{side} {side}\n-1\n" if path.suffix == ".pfm" else f"P5\n{side} {side}\n255\n")


@pytest.mark.parametrize("suffix", [".tif", ".bmp", ".pgm", ".pfm"])
@pytest.mark.parametrize("side", [7000, 11_000, 25_000])
def test_oversized_file_is_rejected_from_its_header(tmp_path, capfd, suffix, side):
    write_oversized_file(tmp_path / f"view{suffix}", side)
    tracemalloc.start()
    try:
        with pytest.raises(ImageError, match="past the limit"):
            read_image(tmp_path / f"view{suffix}")
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
    assert capfd.readouterr().err == ""


def test_mpo_gives_both_views_but_no_thumbnail(tmp_path):
    path = tmp_path / "photo.mpo"
    left, right = (Image.new("RGB", (64, 48), color) for color in ("red", "blue"))
    left.save(path, save_all=True, append_images=[right])
    np.testing.assert_allclose([view[0, 0] for view in read_views(path)], [(255, 0, 0), (0, 0, 255)], atol=3)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ImageError, match="truncated"):
        read_views(path)
    left.save(path, save_all=True, append_images=[right.resize((32, 24))])
    assert [view.shape for view in read_views(path)] == [(48, 64, 3)]
    left.save(path, save_all=True, append_images=[right, right])
    with pytest.raises(ImageError, match="3 views"):
        read_views(path)


@pytest.mark.parametrize("has_alpha", [False, True])
def test_16_bit_gray_tiff_that_is_inverted_or_has_alpha_keeps_its_values(has_alpha, tmp_path):
    gray, path = np.arange(48, dtype=np.uint16).reshape(6, 8) * 1001, tmp_path / "gray.tif"
    if has_alpha:
        tifffile.imwrite(path, np.dstack([gray, gray | 65535]), photometric="minisblack", extrasamples=[2])
    else:
        tifffile.imwrite(path, ~gray, photometric="miniswhite")
    assert np.array_equal(read_image(path), gray)
