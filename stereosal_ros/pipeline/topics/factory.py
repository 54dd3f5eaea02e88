"""Builds ROS messages with the classes of either rclpy or rosbags."""

import array
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from stereosal_ros.camera.calibration.camera_model import CameraModel
from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND

_ENCODINGS = {
    ("uint8", 2): "mono8",
    ("uint8", 3): "rgb8",
    ("uint16", 2): "mono16",
    ("uint16", 3): "rgb16",
    ("int32", 2): "32SC1",
    ("float32", 2): "32FC1",
}


@dataclass(frozen=True)
class MessageFactory:
    """Builds messages from one library's classes."""

    #: The class for a name such as "sensor_msgs/msg/Image".
    get_class: Callable[[str], Any]
    #: rosbags takes NumPy arrays. rclpy is fast only with array.array.
    numpy_arrays: bool = False

    def create(self, type_name: str, /, **fields: Any) -> Any:
        return self.get_class(type_name.replace("/", "/msg/"))(**fields)

    def create_header(self, stamp_ns: int, frame_id: str) -> Any:
        sec, nanosec = divmod(stamp_ns, NANOSECONDS_PER_SECOND)
        stamp = self.create("builtin_interfaces/Time", sec=sec, nanosec=nanosec)
        return self.create("std_msgs/Header", stamp=stamp, frame_id=frame_id)

    def create_image(self, header: Any, pixels: NDArray[Any], encoding: str | None = None) -> Any:
        """Return an Image of a gray, RGB, int32 or float32 array."""
        message, buffer = self.allocate_image(header, pixels.shape, pixels.dtype, encoding)
        buffer[:] = pixels
        return message

    def allocate_image(
        self, header: Any, shape: tuple[int, ...], dtype: DTypeLike, encoding: str | None = None
    ) -> tuple[Any, NDArray[Any]]:
        """Return an Image, and a writable view of its data."""
        dtype = np.dtype(dtype)
        byte_count = math.prod(shape) * dtype.itemsize
        message = self.create(
            "sensor_msgs/Image",
            header=header,
            height=shape[0],
            width=shape[1],
            encoding=encoding or _ENCODINGS[dtype.name, len(shape)],
            is_bigendian=0,
            step=byte_count // shape[0],
            data=np.empty(byte_count, np.uint8) if self.numpy_arrays else array.array("B", [0]),
        )
        data = message.data
        if not self.numpy_arrays:
            data *= byte_count  # rclpy copies an assigned array twice, so its own array is resized.
        return message, np.ndarray(shape, dtype, data)

    def create_camera_info(self, header: Any, camera: CameraModel) -> Any:
        return self.create(
            "sensor_msgs/CameraInfo",
            header=header,
            height=camera.height,
            width=camera.width,
            distortion_model=camera.distortion_model,
            d=np.array(camera.d, np.float64) if self.numpy_arrays else array.array("d", camera.d),
            **{name: np.array(getattr(camera, name), np.float64) for name in "krp"},
            binning_x=0,
            binning_y=0,
            roi=self.create_roi(0, 0),
        )

    def create_roi(self, width: int, height: int) -> Any:
        return self.create(
            "sensor_msgs/RegionOfInterest",
            x_offset=0,
            y_offset=0,
            height=height,
            width=width,
            do_rectify=False,
        )

    def create_xyz(self, type_name: str, values: Any) -> Any:
        x, y, z = map(float, values)
        return self.create(type_name, x=x, y=y, z=z)

    def create_pose(self, position: Any, quaternion: Sequence[float] = (0, 0, 0, 1)) -> Any:
        """Return a Pose. `quaternion` is (x, y, z, w)."""
        x, y, z, w = map(float, quaternion)
        return self.create(
            "geometry_msgs/Pose",
            position=self.create_xyz("geometry_msgs/Point", position),
            orientation=self.create("geometry_msgs/Quaternion", x=x, y=y, z=z, w=w),
        )

    def create_byte_array(self, values: NDArray[Any]) -> Any:
        byte_array = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        if self.numpy_arrays:
            return byte_array
        data = array.array("B")
        data.frombytes(byte_array.data)
        return data
