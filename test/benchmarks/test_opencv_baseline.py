import numpy as np
import pytest
from support.stimuli import create_stereogram

from stereosal_ros.benchmarks.opencv_baseline import HAS_BASELINE, OpenCvBaseline, compute_baseline_disparity


@pytest.mark.skipif(not HAS_BASELINE, reason="this OpenCV has no saliency module")
def test_baseline_returns_input_size_maps_and_covers_a_fifth_of_the_width():
    views = create_stereogram(np.full((120, 320), 60), dot_size=4)
    disparity, saliency = OpenCvBaseline(320).compute_maps(*views)
    assert disparity.shape == saliency.shape == (120, 320)
    assert np.median(disparity[:, 64:]) == pytest.approx(60, abs=0.25)
    assert disparity[:, :64].max() < 0


@pytest.mark.parametrize("shape", [(120, 320), (121, 331)])
def test_padded_baseline_matches_the_leftmost_columns(shape):
    disparity = compute_baseline_disparity(*create_stereogram(np.full(shape, 12), dot_size=4))
    assert disparity.shape == shape
    assert np.mean(np.abs(disparity[:, 16:64] - 12) < 1) > 0.95
