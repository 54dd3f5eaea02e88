import numpy as np
import pytest

from stereosal_ros.evaluation.scoring import object_metrics as metrics


def create_box_mask(rows, columns, shape=(6, 8)):
    mask = np.zeros(shape, bool)
    mask[slice(*rows), slice(*columns)] = True
    return mask


def test_map_metrics_equal_pysodmetrics():
    """The expected values are those of PySODMetrics 1.6.2."""
    levels, true_mask = np.arange(48).reshape(6, 8) * 37 % 256, create_box_mask((1, 4), (2, 7))
    levels[1:4, 3:6] = 255
    saliency = metrics.normalize_min_max(levels / 255)
    assert metrics.compute_s_measure(saliency, true_mask) == pytest.approx(0.5518454026)
    assert metrics.compute_max_f([metrics.compute_f_curve(saliency, true_mask)]) == pytest.approx(0.86666667)
    assert metrics.compute_mae(saliency, true_mask) == pytest.approx(0.3828431373)


@pytest.mark.parametrize(("rows", "columns"), [((1, 4), (2, 7)), ((5, 6), (7, 8)), ((0, 0), (0, 0))])
def test_s_measure_is_1_for_the_mask_and_0_for_its_complement(rows, columns):
    true_mask = create_box_mask(rows, columns)
    assert metrics.compute_s_measure(1.0 * true_mask, true_mask) == pytest.approx(1)
    assert metrics.compute_s_measure(1.0 - true_mask, true_mask) == 0


def test_max_f_uses_one_threshold_for_all_images():
    true_mask = np.array([[True, False, False, False]])
    curves = [metrics.compute_f_curve(np.array([row]), true_mask) for row in ([1, 0.8, 0, 0], [0.5, 0, 0, 0])]
    assert np.max(curves, axis=1) == pytest.approx([1, 1])
    assert metrics.compute_max_f(curves) == pytest.approx((1 + 1.3 * 0.5 / (0.3 * 0.5 + 1)) / 2)


def test_hit_uses_the_nearest_pixel():
    true_mask = create_box_mask((1, 4), (2, 8))
    points = (1.6, 1), (1.4, 1), (7.5, 3.4), (3, 3.6)
    assert [metrics.is_hit(u, v, true_mask) for u, v in points] == [True, False, True, False]


def test_iou_of_overlapping_boxes_is_intersection_over_union():
    assert metrics.compute_iou(create_box_mask((0, 2), (0, 4)), create_box_mask((0, 2), (2, 8))) == 0.25


def test_instance_counts_ignore_small_objects_and_need_iou_over_one_half():
    true_labels, labels = np.zeros((2, 20, 200), np.int32)
    true_labels[:, :25], true_labels[:, 30:60], true_labels[:, 70:100], true_labels[:, 110:134] = 1, 2, 3, 4
    # A match, a match without a 3D point, an IoU of exactly 0.5, and an object of 480 pixels.
    labels[:, :20], labels[:, 30:60], labels[:, 70:85], labels[:, 110:134] = 70, 9, 5, 6
    assert metrics.count_instance_matches(labels, true_labels, [70, 5, 6]) == (2, 3, 1, 3)


def test_unlabeled_background_matches_no_instance():
    assert metrics.count_instance_matches(np.zeros((30, 30), int), np.ones((30, 30), int), []) == (0, 1, 0, 0)
