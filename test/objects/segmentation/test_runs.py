import numpy as np
import pytest
from scipy import ndimage

from stereosal_ros.objects.segmentation.runs import encode_runs, measure_regions, sum_runs


@pytest.mark.parametrize("shape", [(16, 16), (21, 37)])
def test_areas_boxes_and_sums_equal_those_of_scipy(shape):
    rng = np.random.default_rng(0)
    labels = np.sort(rng.integers(0, 5, shape, np.int32), axis=1)
    labels[:3] = 2
    image, runs = rng.random(shape, np.float32), encode_runs(labels)
    areas, boxes = measure_regions(runs, 6)
    assert areas[1:].tolist() == np.bincount(labels.ravel(), minlength=6)[1:].tolist()
    expected_boxes = [[x.start, y.start, x.stop, y.stop] for y, x in ndimage.find_objects(labels)]
    assert boxes[1:].tolist() == [*expected_boxes, [0, 0, 0, 0]]
    assert sum_runs(runs, image, 6)[1:] == pytest.approx(ndimage.sum_labels(image, labels, range(1, 6)))
