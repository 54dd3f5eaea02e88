"""A simulated camera that cycles through a few pairs, and the faults of real cameras."""

import copy
import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message

from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.camera.decoding import decode_image
from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.ros.messages import MESSAGE_FACTORY, try_publish
from stereosal_ros.ros.tools.camera_publisher import CameraPublisher
from stereosal_ros.ros.tools.session import Session

ImagePair = tuple[NDArray[Any], NDArray[Any]]


class SimulatedCamera:
    """Plays `pairs` forward and then backward, so that the loop has no scene cut."""

    def __init__(
        self, session: Session, pairs: Sequence[ImagePair], cameras: StereoCameraModel, rate: float = 30
    ) -> None:
        self.session, self.rate = session, rate
        self.publisher = CameraPublisher(session, cameras)
        self.stamp_ns = 1000 * NANOSECONDS_PER_SECOND
        self.sent_count = 0
        #: The monotonic time at which each pair was published, by stamp.
        self.send_times: dict[int, float] = {}
        #: Called with each pair's index and stamp before the pair is published.
        self.on_frame: Callable[[int, int], object] = lambda _index, _stamp_ns: None
        # Built once, since building large messages would take CPU time from the node.
        self._messages = [[_create_message(view) for view in pair] for pair in pairs]
        self._indices = itertools.cycle([*range(len(pairs)), *range(len(pairs) - 2, 0, -1)])

    def publish_frames(
        self,
        duration: float,
        transform: Callable[[Any], Any] = lambda message: message,
        transform_stamp: Callable[[int], int] = lambda stamp_ns: stamp_ns,
        speed: float = 1,
    ) -> None:
        """Publish for `duration` seconds, with `transform` applied to each Image message."""
        period, start_time = 1 / (self.rate * speed), time.monotonic()
        for count in range(1, max(1, round(duration / period)) + 1):
            self.stamp_ns += round(period * NANOSECONDS_PER_SECOND)
            index, stamp_ns = next(self._indices), transform_stamp(self.stamp_ns)
            self.on_frame(index, stamp_ns)
            self.send_times[self.stamp_ns] = time.monotonic()
            self.publisher.publish_frame(stamp_ns, *map(transform, self._messages[index]))
            self.sent_count += 1
            self.session.spin_for(start_time + count * period - time.monotonic())

    def recreate_publishers(self, qos: Any) -> None:
        self.publisher.destroy_publishers()
        self.publisher = CameraPublisher(self.session, self.publisher.cameras, qos=qos)


def _create_message(view: NDArray[Any]) -> Any:
    return MESSAGE_FACTORY.create_image(MESSAGE_FACTORY.create_header(0, ""), view)


def _override_fields(**fields: Any) -> Callable[[Any], Any]:
    def create_faulty_message(valid_message: Any) -> Any:
        message = copy.copy(valid_message)
        for name, value in fields.items():
            setattr(message, name, value)
        return message

    return create_faulty_message


def _restart_as_best_effort(camera: SimulatedCamera, duration: float) -> None:
    camera.recreate_publishers(qos_profile_sensor_data)
    camera.publish_frames(duration)
    camera.recreate_publishers(10)


def _publish_truncated_message(camera: SimulatedCamera, duration: float) -> None:
    """Publish the first half of a serialized image, then valid frames."""
    serialized = serialize_message(
        MESSAGE_FACTORY.create_image(
            MESSAGE_FACTORY.create_header(camera.stamp_ns, ""), np.zeros((64, 64), np.uint8)
        )
    )
    try_publish(camera.publisher.image_publishers[0], serialized[: len(serialized) // 2])
    camera.publish_frames(duration)


def _jump_back_in_time(camera: SimulatedCamera, duration: float) -> None:
    camera.stamp_ns -= round(4 * duration * NANOSECONDS_PER_SECOND)
    camera.publish_frames(duration)


def _drop_frames(camera: SimulatedCamera, duration: float) -> None:
    keep_flags = itertools.cycle([True, True, False])
    camera.publish_frames(duration, lambda message: message if next(keep_flags) else None)


#: Each fault lasts for the given duration, in seconds, and leaves the camera working.
FAULTS: dict[str, Callable[[SimulatedCamera, float], object]] = {
    "stop": lambda camera, duration: camera.session.spin_for(duration),
    "restart": _restart_as_best_effort,
    "lost frames": _drop_frames,
    "new resolution": lambda camera, duration: camera.publish_frames(
        duration, lambda message: decode_image(message)[::2, ::2]
    ),
    "truncated data": lambda camera, duration: camera.publish_frames(
        duration, _override_fields(data=b"truncated")
    ),
    "unknown encoding": lambda camera, duration: camera.publish_frames(
        duration, _override_fields(encoding="h264")
    ),
    "huge size": lambda camera, duration: camera.publish_frames(
        duration, _override_fields(width=10**6, height=10**6)
    ),
    "corrupt message": _publish_truncated_message,
    "zero stamps": lambda camera, duration: camera.publish_frames(duration, transform_stamp=lambda _: 0),
    "repeated stamps": lambda camera, duration: camera.publish_frames(
        duration, transform_stamp=lambda _: NANOSECONDS_PER_SECOND
    ),
    "backward stamps": lambda camera, duration: camera.publish_frames(
        duration, transform_stamp=lambda stamp_ns: 10**5 * NANOSECONDS_PER_SECOND - stamp_ns
    ),
    "jump back": _jump_back_in_time,
    "tenfold rate": lambda camera, duration: camera.publish_frames(duration, speed=10),
}
