"""Building blocks of test streams: sensor noise, discs, a rotating camera and a simulated head."""

import math
from functools import cache

import cv2
import numpy as np

from stereosal_ros.simulation.head import PanTiltHead


@cache
def _create_noise_table():
    return np.rint(np.random.default_rng(0).normal(0, 2, 2**21)).astype(np.int8)


def add_cached_noise(image, rng):
    """Add noise of σ = 2 from a table, since generating it would take longer than processing the frame."""
    table = _create_noise_table()
    start = rng.integers(table.size - image.size)
    return cv2.add(image, table[start : start + image.size].reshape(image.shape), dtype=cv2.CV_8U)


def draw_disc(image, u, v, radius, color):
    """Return a copy of `image` with a disc, positioned to 1/16 pixel."""
    color = np.broadcast_to(color, 3).tolist()
    center = round(u * 16), round(v * 16)
    return cv2.circle(image.copy(), center, round(radius * 16), color, cv2.FILLED, cv2.LINE_AA, shift=4)


def create_camera_matrix(width, height, horizontal_fov_degrees):
    focal_length = width / 2 / math.tan(math.radians(horizontal_fov_degrees) / 2)
    return np.array([[focal_length, 0, (width - 1) / 2], [0, focal_length, (height - 1) / 2], [0, 0, 1]])


def create_pan_tilt_rotation(pan, tilt):
    """Return the rotation from the optical frame at `pan` (left) and `tilt` (down) to that at zero."""
    return cv2.Rodrigues(np.array([0.0, -pan, 0.0]))[0] @ cv2.Rodrigues(np.array([-tilt, 0.0, 0.0]))[0]


def render_rotated_view(image, image_matrix, camera_matrix, image_size, pan, tilt, border=cv2.BORDER_REFLECT):
    """Return a rotated camera's view of an `image` taken at zero pan and tilt with `image_matrix`."""
    homography = image_matrix @ create_pan_tilt_rotation(pan, tilt) @ np.linalg.inv(camera_matrix)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, homography, image_size, flags=flags, borderMode=border)


class SimulatedHead(PanTiltHead):
    """Records its pose after each step."""

    def __init__(self, pose=(0.0, 0.0)):
        super().__init__(pose)
        self.poses = [self.pose]

    def advance(self, time_step):
        super().advance(time_step)
        self.poses.append(self.pose)

    def measure_excess_travel(self):
        """Return the joints' travel minus their net displacement, in degrees: 0 unless they reversed."""
        travel = np.abs(np.diff(self.poses, axis=0)).sum()
        return math.degrees(travel - np.abs(self.pose - self.poses[0]).sum())

    def compute_angular_error(self, ray):
        """Return the degrees between the optical axis and a `ray`, given at zero pan and tilt."""
        cosine = create_pan_tilt_rotation(*self.pose)[:, 2] @ ray / np.linalg.norm(ray)
        return math.degrees(math.acos(min(cosine, 1)))
