"""Prints the nearest object that a gripper can take, in a stereo pair.

python examples/nearest_graspable.py left.png right.png FX FY CX CY BASELINE
"""

import math
import sys

import numpy as np
from PIL import Image

from stereosal_ros import Calibration, Config, StereoSaliency

#: In meters: the gripper's opening, the arm's reach from the camera, and the tolerable range error.
MAX_WIDTH, MAX_DISTANCE, MAX_RANGE_SIGMA = 0.12, 1.5, 0.02


def measure_width(target):
    """Return the median width of the mask's rows or columns, in meters.

    `size` is a bounding box, which is wider than an object that leans in the image.
    """
    mask = result.labels == target.id
    widths = (np.median(counts[counts > 0]) for counts in (mask.sum(axis=0), mask.sum(axis=1)))
    return min(widths) * target.point[2] / calibration.fx


def is_graspable(target):
    if target.point is None or target.is_moving:
        return False
    return measure_width(target) <= MAX_WIDTH and target.range_sigma <= MAX_RANGE_SIGMA


left, right = (np.asarray(Image.open(path).convert("RGB")) for path in sys.argv[1:3])
config = Config.preset("live", max_targets=16, max_range=MAX_DISTANCE)
calibration = Calibration(*map(float, sys.argv[3:]))
result = StereoSaliency(config, calibration).process(left, right)

candidates = list(filter(is_graspable, result.targets))
if not candidates:
    sys.exit("No graspable object is within reach.")
nearest = min(candidates, key=lambda target: math.hypot(*target.center))
print("center: {:.3f} {:.3f} {:.3f} m in the optical frame".format(*nearest.center))
print("size: {:.3f} {:.3f} {:.3f} m".format(*nearest.size))
print(f"width: {measure_width(nearest):.3f} m")
print(f"mask: {np.count_nonzero(result.labels == nearest.id)} pixels")
