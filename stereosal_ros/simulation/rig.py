"""The simulated stereo camera: geometry, sensor model and faults."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.errors import CalibrationError
from stereosal_ros.geometry.calibration import Calibration, Side
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.simulation.poses import Pose, create_pose

DEFAULT_CALIBRATION = Calibration(500.0, 500.0, 319.5, 239.5, baseline=0.1)

_NOISE_TABLE_LENGTH = 1 << 19


@dataclass(frozen=True)
class SimulatedRig:
    """A rectified pinhole pair. `calibration` does not reflect the faults, as on a real rig."""

    calibration: Calibration = DEFAULT_CALIBRATION
    #: Height and width in pixels.
    shape: Shape = (480, 640)
    #: Of the Gaussian noise in each channel, in gray levels.
    noise_sigma: float = 2.0
    left_gain: float = 1.0
    right_gain: float = 1.0
    #: The right image is exposed this many seconds after the left one.
    skew: float = 0.0
    #: The right camera is rotated to the left by this angle, which reduces all disparities.
    right_yaw: float = 0.0
    #: From this stamp on, the right camera repeats the same image, noise included.
    right_freeze_stamp: float | None = None
    #: Rolling-shutter bands under a lamp. Their amplitude is a fraction of the brightness.
    flicker_amplitude: float = 0.0
    #: In Hz. The bands are stationary if this is a multiple of the frame rate.
    flicker_frequency: float = 100.0
    #: Seconds from the first row to the last. It affects only the flicker, not the geometry.
    readout_time: float = 0.03

    def __post_init__(self) -> None:
        if self.calibration.baseline is None:
            raise CalibrationError("a simulated rig needs a calibration with a baseline")

    @classmethod
    def from_shape(cls, shape: Shape) -> "SimulatedRig":
        """Return a rig with the default horizontal field of view and baseline at another resolution."""
        height, width = shape
        focal_length = DEFAULT_CALIBRATION.fx * width / cls.shape[1]
        center = (width - 1) / 2, (height - 1) / 2
        return cls(Calibration(focal_length, focal_length, *center, DEFAULT_CALIBRATION.baseline), shape)

    def get_camera_matrix(self, side: Side) -> NDArray[np.float64]:
        """Return the 3×3 intrinsic matrix of one camera."""
        calibration = self.calibration
        cx = calibration.cx if side == "left" else calibration.cx_right
        return np.array([[calibration.fx, 0, cx], [0, calibration.fy, calibration.cy], [0, 0, 1]])

    def get_right_camera_pose(self) -> Pose:
        """Return the transform from the right optical frame to the left one."""
        assert self.calibration.baseline is not None
        # The optical y axis points down, so a yaw to the left is a negative rotation about y.
        return create_pose((self.calibration.baseline, 0, 0), pitch=-self.right_yaw)

    def expose_image(self, radiance: FloatArray, side: Side, stamp: float, seed: int) -> NDArray[np.uint8]:
        """Apply gain, flicker, noise and saturation to an H×W×3 `radiance`, deterministically."""
        height = len(radiance)
        row_stamps = stamp + self.readout_time * np.arange(height) / height
        flicker = 1 + self.flicker_amplitude * np.sin(2 * np.pi * self.flicker_frequency * row_stamps)
        row_gains = (self.left_gain if side == "left" else self.right_gain) * flicker
        rng = np.random.default_rng([seed, side == "right", round(stamp * 1e6) % 2**63])
        image = np.empty(radiance.shape, np.uint8)
        _quantize_rows(
            radiance.reshape(height, -1),
            row_gains.astype(np.float32),
            _create_noise_table(radiance[0].size),
            rng.integers(_NOISE_TABLE_LENGTH, size=height),
            np.float32(self.noise_sigma),
            image.reshape(height, -1),
        )
        return image


@cache
def _create_noise_table(row_length: int) -> FloatArray:
    """Rows read this table at random offsets, since drawing new noise would take longer than rendering."""
    return np.random.default_rng(0).standard_normal(_NOISE_TABLE_LENGTH + row_length, np.float32)


@kernel
def _quantize_rows(
    radiance: FloatArray,
    row_gains: FloatArray,
    noise_table: FloatArray,
    noise_offsets: NDArray[np.int64],
    noise_sigma: np.float32,
    image: NDArray[np.uint8],
) -> None:
    """image = clip(round(gain · radiance + σ · noise)). `radiance` and `image` are (H, 3W)."""
    for row in range(len(image)):
        gain, noise = row_gains[row], noise_table[noise_offsets[row] :]
        for index in range(image.shape[1]):
            value = gain * radiance[row, index] + noise_sigma * noise[index] + np.float32(0.5)
            image[row, index] = min(max(int(value), 0), 255)
