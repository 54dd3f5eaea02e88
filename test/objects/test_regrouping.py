import numpy as np

from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.objects.regrouping import regroup_regions
from stereosal_ros.objects.segmentation.grid import Segmentation
from stereosal_ros.objects.tracking.records import IMAGE_STATE

SHAPE, CAMERA = (40, 60), Pinhole(50.0, 50.0, 29.5, 19.5, 35.0, 0.0)
LEFT, RIGHT = (slice(5, 35), slice(10, 20)), (slice(5, 35), slice(20, 30))


def regroup(regions, mover_columns, parallax=10, camera=CAMERA):
    """Regroup rectangular regions at a parallax of 10, for movers of 10×30 pixels. Returns the labels."""
    labels = np.zeros(SHAPE, np.int32)
    for label, region in enumerate(regions, 1):
        labels[region] = label
    movers = np.array([(u, 19.5, 10, 30, parallax, 0.1) for u in mover_columns], IMAGE_STATE)
    segmentation = Segmentation(labels, np.ones(len(regions) + 1, np.float32))
    return regroup_regions(segmentation, movers, np.full(SHAPE, 10, np.float32), camera, SHAPE).labels


def test_stacked_parts_of_mover_are_merged_only_at_its_depth():
    parts = [(slice(5, 20), LEFT[1]), (slice(20, 35), LEFT[1])]
    assert len(np.unique(regroup(parts, [14.5])[LEFT])) == 1
    assert len(np.unique(regroup(parts, [14.5], parallax=20)[LEFT])) == 2


def test_region_of_two_movers_is_split_between_them():
    labels = regroup([(LEFT[0], slice(10, 30))], [14.5, 24.5])
    (left_label,), (right_label,) = np.unique(labels[LEFT]), np.unique(labels[RIGHT])
    assert 0 != left_label != right_label != 0


def test_two_walkers_in_one_predicted_box_stay_separate():
    labels = regroup([(LEFT[0], slice(10, 15)), (LEFT[0], slice(15, 20))], [14.5])
    assert len(np.unique(labels[LEFT])) == 2


def test_distant_mover_does_not_absorb_a_region_meters_behind_it():
    parts = [(slice(5, 20), LEFT[1]), (slice(20, 35), LEFT[1])]
    assert len(np.unique(regroup(parts, [14.5], parallax=11.5)[LEFT])) == 1
    assert len(np.unique(regroup(parts, [14.5], 11.5, CAMERA._replace(focal_baseline=170.0))[LEFT])) == 2
