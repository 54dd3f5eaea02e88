"""A top-down map that can stay on the scene while the camera rotates."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.frame import FrameContext
from stereosal_ros.geometry.calibration import Calibration

#: Seconds after its timeout for which a repeated map continues from its earlier anchor.
ANCHOR_RETENTION_TIME = 5.0
#: A map has left the view when its brightest visible value is below this fraction of its maximum.
_MIN_VISIBLE_FRACTION = 0.5


class BiasMap:
    """A map that is fixed in the image favors new objects after each turn, so a head would never stop."""

    def __init__(self, brightness: FloatArray) -> None:
        self.brightness = brightness
        self.start_time = math.inf
        #: Seconds by which the last stamp was past its timeout.
        self.overtime = 0.0
        #: Whether its bright part was in view in the last frame.
        self.is_in_view = True
        #: From the camera at the map's first frame to the current camera; None before that frame.
        self._rotation: NDArray[np.float64] | None = None
        #: `brightness`, cached in the shape of the saliency map.
        self._resized = brightness[:0]

    def update_rotation(self, frame: FrameContext) -> None:
        """Accumulate the rotation in the frame's homography. Its zoom, from driving, is ignored."""
        homography = frame.get_egomotion().homography
        if self._rotation is None:
            self._rotation = np.eye(3)
        elif homography is not None and np.isfinite(homography).all():
            camera = _get_camera_matrix(frame)
            u, _, vt = np.linalg.svd(np.linalg.solve(camera, homography @ camera))
            self._rotation = np.linalg.det(u @ vt) * u @ vt @ self._rotation

    def render_brightness(self, shape: Shape, frame: FrameContext, is_anchored: bool) -> FloatArray:
        """Return the map in the current view, at `shape`. It is 0 where the first view did not reach."""
        if self._resized.shape != shape:
            self._resized = cv2.resize(self.brightness, shape[::-1], interpolation=cv2.INTER_AREA)
        rotation = self._rotation
        if not is_anchored or rotation is None or np.array_equal(rotation, np.eye(3)):
            return self._resized
        height, width = frame.views.shape
        camera = np.diag([shape[1] / width, shape[0] / height, 1]) @ _get_camera_matrix(frame)
        warped = cv2.warpPerspective(self._resized, camera @ rotation @ np.linalg.inv(camera), shape[::-1])
        # A homography also maps the half-space behind the camera into the view.
        warped *= rotation[2, 2] > 0
        self.is_in_view = bool(warped.max() >= _MIN_VISIBLE_FRACTION * self._resized.max())
        return warped


def _get_camera_matrix(frame: FrameContext) -> NDArray[np.float64]:
    height, width = frame.views.shape
    calibration = frame.calibration or Calibration(width, width, width / 2, height / 2)
    return np.array([[calibration.fx, 0, calibration.cx], [0, calibration.fy, calibration.cy], [0, 0, 1]])
