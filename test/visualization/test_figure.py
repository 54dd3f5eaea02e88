import numpy as np
import pytest

from stereosal_ros.errors import ImageError
from stereosal_ros.io.images import read_image
from stereosal_ros.visualization.figure import write_figure

RED, BLUE = np.full((48, 64, 3), (255, 0, 0), np.uint8), np.full((12, 16, 3), (0, 0, 255), np.uint8)


@pytest.fixture
def render_figure(tmp_path):
    def render_panels(panels):
        write_figure(tmp_path / "figure.png", panels)
        return read_image(tmp_path / "figure.png")

    return render_panels


def get_center_color(figure):
    return figure[len(figure) // 2, figure.shape[1] // 2].astype(int)


def test_panels_of_different_sizes_keep_order_and_color_at_equal_size(render_figure):
    figure = render_figure({"first": RED, "second": BLUE})
    red, blue = (np.argwhere((figure == panel[0, 0]).all(axis=2)) for panel in (RED, BLUE))
    assert len(red) == len(blue) > 100_000
    assert (red.max(axis=0) < blue.min(axis=0)).any()


def test_different_titles_give_different_figures(render_figure):
    assert (render_figure({"near": RED}) != render_figure({"far": RED})).any()


def test_map_within_unit_range_is_not_normalized(render_figure):
    weak, strong = (
        get_center_color(render_figure({"map": np.full((48, 64), level)})) for level in (0.1, 1.0)
    )
    assert weak.sum() < 150 < 500 < strong.sum()


def test_nan_is_gray_and_valid_values_are_colored(render_figure):
    disparity = np.tile(np.linspace(5, 60, 64, dtype=np.float32), (48, 1))
    assert np.ptp(get_center_color(render_figure({"disparity": disparity}))) > 50
    disparity[10:40, 20:44] = np.nan
    assert np.ptp(get_center_color(render_figure({"disparity": disparity}))) <= 10


@pytest.mark.parametrize("shape", [(32, 512), (512, 32), (1080, 1920)])
def test_panels_of_any_dtype_and_shape_are_drawn(render_figure, shape):
    panels = {
        "gray": np.full(shape, 1023, np.uint16),
        "float": np.ones((*shape, 3), np.float32),
        "unknown": np.full(shape, np.nan),
        "constant": np.full(shape, 7.0),
        "infinite": np.full(shape, np.inf, np.float32),
    }
    assert (render_figure(panels) == 255).all(axis=2).sum() > 200_000


def test_unknown_suffix_raises_image_error(tmp_path):
    with pytest.raises(ImageError, match="image format"):
        write_figure(tmp_path / "figure.doc", {"view": RED})
