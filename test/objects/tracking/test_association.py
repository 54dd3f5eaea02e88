import numpy as np
import pytest

from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.objects.tracking.association import NEW_TRACK_COST, compute_costs
from stereosal_ros.objects.tracking.records import MEASUREMENT, TRACK

CAMERA, SHAPE = Pinhole(700.0, 700.0, 620.0, 187.0, 380.0, 0.0), (375, 1242)


def compute_cost(z, offset, gap=0.1, **track_fields):
    """Return the cost of a moving box of 30×60 pixels at `z` meters, `offset` pixels beside its track."""
    tracks, measurements = np.zeros(1, TRACK), np.zeros(1, MEASUREMENT)
    tracks["image"] = 600, 180, 30, 60, CAMERA.focal_baseline / z, 0.2
    measurements["image"] = 600 + offset, 180, 30, 60, CAMERA.focal_baseline / z, 0.2
    measurements["has_range"] = measurements["has_motion"] = measurements["score"] = 1
    tracks["measurement"] = measurements
    for name, value in {"has_position": 1, "has_range": 1, "detection_count": 10, **track_fields}.items():
        tracks[name] = value
    return compute_costs(tracks, measurements, CAMERA, SHAPE, gap).item()


@pytest.mark.parametrize(("z", "is_assigned"), [(2, True), (20, False)])
def test_same_pixel_offset_is_accepted_only_if_it_is_small_in_meters(z, is_assigned):
    assert (compute_cost(z, 70, gap=0.3, is_moving=True) < NEW_TRACK_COST) == is_assigned


@pytest.mark.parametrize(("motion_rate", "is_assigned"), [(0.0, False), (0.9, True)])
def test_moving_detection_continues_a_slow_track_only_if_that_had_motion(motion_rate, is_assigned):
    assert (compute_cost(3, 55, motion_rate=motion_rate) < NEW_TRACK_COST) == is_assigned
