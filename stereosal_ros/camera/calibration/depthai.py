"""The camera_info of depthai-ros, the driver of Luxonis OAK cameras, which deviates from REP 104.

The left camera has Tx = −fx·baseline, and each P contains that camera's own K. The device rectifies both
views to the right camera's K. Version 2.12 sends the rectifying rotations in R, and 3.3 sends the identity.
"""

from dataclasses import replace

import numpy as np

from stereosal_ros.camera.calibration.camera_model import StereoCameraModel, flatten_to_tuple
from stereosal_ros.errors import CalibrationError


def is_depthai_pair(cameras: StereoCameraModel) -> bool:
    """Return whether the cameras follow this driver's convention."""
    left, right = cameras
    if left is None or right is None or not left.projection[0, 3] < 0 == right.projection[0, 3]:
        return False
    if not all(
        each.k[0] > 0 and np.allclose(each.intrinsics, each.projection[:, :3]) for each in (left, right)
    ):
        return False
    # Swapped REP 104 calibrations have the same Tx. If they differ in cx alone, swapping changes ranges.
    differing_indices = np.argwhere(~np.isclose(left.intrinsics, right.intrinsics)).tolist()
    return differing_indices != [[0, 2]] or left.distortion_model == "rational_polynomial"


def convert_to_ros_convention(cameras: StereoCameraModel) -> StereoCameraModel:
    """Return the cameras with a common P, and with Tx on the right camera."""
    left, right = cameras
    assert left is not None and right is not None
    baseline = -left.projection[0, 3] / left.projection[0, 0]
    right_projection = right.projection.astype(np.float64)
    right_projection[0, 3] = -right_projection[0, 0] * baseline
    return StereoCameraModel(
        replace(left, p=flatten_to_tuple(right.projection)),
        replace(right, p=flatten_to_tuple(right_projection)),
    )


def validate_raw_rectification(cameras: StereoCameraModel) -> None:
    """Raise CalibrationError if the calibration of two physical cameras lacks the rectifying rotations."""
    left, right = cameras
    assert left is not None and right is not None
    if left.k != right.k and all(np.array_equal(each.rotation, np.eye(3)) for each in (left, right)):
        raise CalibrationError(
            "R is the identity and each P is that camera's own K, as in depthai-ros 3, so the raw images "
            "cannot be rectified: use the driver's image_rect topics, or set calibration_file"
        )
