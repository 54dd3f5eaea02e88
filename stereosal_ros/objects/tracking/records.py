"""The record types of tracking. Kernels take arrays of them, so that the cost per object is negligible."""

import numpy as np

#: An object in the image: measured for a detection, and predicted for a track.
IMAGE_STATE = np.dtype(
    [
        # The center and size of its bounding box, in input pixels.
        ("u", "f8"),
        ("v", "f8"),
        ("width", "f8"),
        ("height", "f8"),
        # Of its center, in input pixels; NaN if unknown.
        ("parallax", "f8"),
        ("parallax_sigma", "f8"),
    ],
    align=True,
)

MEASUREMENT = np.dtype(
    [
        ("image", IMAGE_STATE),
        # The pixel to look at, and the inclusive bounding box.
        ("pixel", "f8", (2,)),
        ("box", "i8", (4,)),
        # Whether `image.parallax` is a verified range. Otherwise it is a guess that serves only association.
        ("has_range", "?"),
        # Whether the box touches the border of the view, so that its center and size are biased.
        ("is_truncated", "?"),
        # Whether its outline moves relative to the static scene.
        ("has_motion", "?"),
        # The mean RGB of the mask, from 0 to 1.
        ("color", "f8", (3,)),
        # In meters in the rectified optical frame, and NaN unless `has_range`: the surface point at `pixel`,
        # the standard deviation of its z, the estimated center of the volume, and its extent along the axes.
        ("point", "f8", (3,)),
        ("range_sigma", "f8"),
        ("center", "f8", (3,)),
        ("size", "f8", (3,)),
        ("score", "f8"),
    ],
    align=True,
)

#: The covariance of position and velocity along one direction.
AXIS_COVARIANCE = np.dtype([("position", "f8"), ("cross", "f8"), ("velocity", "f8")], align=True)

TRACK = np.dtype(
    [
        ("id", "i8"),
        ("image", IMAGE_STATE),
        # In pixels per second, apart from the camera's motion. It is used while there is no position.
        ("image_velocity", "f8", (2,)),
        ("color", "f8", (3,)),
        ("size", "f8", (3,)),
        # The latest measurement, and whether it is of this frame.
        ("measurement", MEASUREMENT),
        ("is_visible", "?"),
        # Whether attention needs its id in the next frame, even if it has no position to be remembered at.
        ("is_pinned", "?"),
        # Whether it follows a part of another track's object.
        ("is_duplicate", "?"),
        ("detection_count", "i8"),
        # The frames in which its position was in plain view, and it was not detected.
        ("miss_count", "i8"),
        # The moving average of `measurement.has_motion`.
        ("motion_rate", "f8"),
        ("first_seen_time", "f8"),
        ("last_seen_time", "f8"),
        # When its position came into view without the object being found there; infinity otherwise.
        ("missing_since_time", "f8"),
        # The last verified distance from the camera to its surface, in meters.
        ("distance", "f8"),
        # Whether the world-frame fields below are valid, and whether they rest on a verified range.
        ("has_position", "?"),
        ("has_range", "?"),
        ("is_moving", "?"),
        # A constant-velocity Kalman filter, decoupled across and along the line of sight.
        ("position", "f8", (3,)),
        ("velocity", "f8", (3,)),
        ("lateral", AXIS_COVARIANCE),
        ("radial", AXIS_COVARIANCE),
        # A constant-position filter, which is the estimate unless `is_moving`.
        ("rest_position", "f8", (3,)),
        ("rest_lateral_variance", "f8"),
        ("rest_radial_variance", "f8"),
        # The unit line of sight of the last measurement.
        ("ray", "f8", (3,)),
    ],
    align=True,
)
