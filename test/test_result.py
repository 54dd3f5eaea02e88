import numpy as np
import pytest
from support.disc_scene import create_disc_scene

from stereosal_ros import ImageError, SettingsError, StereoSaliency


@pytest.mark.parametrize("step", [1, 6], ids=["upsampled", "smaller than the model's maps"])
@pytest.mark.parametrize("name", ["saliency", "object_saliency", "near", "zero", "far"])
def test_uint8_map_is_the_rounded_float_map(name, step):
    result = StereoSaliency().process(*(view[::step, 1::step] for view in create_disc_scene()))
    assert np.abs(result.get_uint8_map(name) - 255 * getattr(result, name)).max() < 0.501


def test_uint8_map_without_depth_is_none_and_invalid_arguments_are_rejected():
    result = StereoSaliency().process(create_disc_scene()[0])
    assert result.get_uint8_map("near") is None
    with pytest.raises(SettingsError, match="labels"):
        result.get_uint8_map("labels")
    with pytest.raises(ImageError, match="out must be"):
        result.get_uint8_map("saliency", np.empty((4, 4), np.uint8))
