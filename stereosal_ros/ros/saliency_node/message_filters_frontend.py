"""The front end that uses message_filters and cv_bridge, with guards against their known failures."""

from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from cv_bridge import CvBridge, CvBridgeError
from message_filters import ApproximateTimeSynchronizer, SimpleFilter
from numpy.typing import NDArray
from rclpy.duration import Duration
from sensor_msgs.msg import Image

from stereosal_ros.camera.decoding import decode_image, validate_image_message
from stereosal_ros.camera.frames import Frame
from stereosal_ros.camera.synchronizer import QUEUE_LENGTH, StereoSynchronizer
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.ros.messages import MESSAGE_FACTORY

_BRIDGE = CvBridge()
_COLOR_ENCODINGS = ("rgb", "bgr", "bayer", "yuv422")
_GRAY_ENCODINGS = ("mono8", "mono16", "8UC1", "16UC1", "32FC1")


class _StampedFrame(NamedTuple):
    header: Any
    frame: Frame


class MessageFiltersSynchronizer(StereoSynchronizer):
    """Delegates matching to ApproximateTimeSynchronizer."""

    def __init__(self, drop_counts: Counter[str]) -> None:
        super().__init__(drop_counts)
        self._latest_stamps_ns: dict[Side, int] = {}
        self._create_synchronizer()

    def _find_match(self, side: Side, frame: Frame, tolerance_ns: float) -> tuple[int, int] | None:
        arrivals = [(side, frame)]
        if frame.stamp_ns < self._latest_stamps_ns.get(side, 0):
            # After a jump back in time, a synchronizer that still contains later frames never fires again.
            self._create_synchronizer()
            arrivals = [
                (frame_side, queued_frame)
                for frame_side, frames in self._queues.items()
                for queued_frame in frames
            ]
        self._latest_stamps_ns[side] = frame.stamp_ns
        # Under half a frame period, or one lost frame shifts all later pairs. Its bound is exclusive.
        self._synchronizer.slop = Duration(nanoseconds=int(tolerance_ns) + 1)
        self._matched_frames: list[_StampedFrame] = []
        for frame_side, queued_frame in arrivals:
            self._filters[frame_side].signalMessage(
                _StampedFrame(MESSAGE_FACTORY.create_header(queued_frame.stamp_ns, ""), queued_frame)
            )
        try:
            left, right = self._matched_frames
            return self._queues["left"].index(left.frame), self._queues["right"].index(right.frame)
        except ValueError:  # No pair, or one that comes after a newer one.
            return None

    def _create_synchronizer(self) -> None:
        self._filters = {"left": SimpleFilter(), "right": SimpleFilter()}
        # Keywords, since Kilted changed the order.
        self._synchronizer = ApproximateTimeSynchronizer(
            list(self._filters.values()), queue_size=QUEUE_LENGTH, slop=0
        )
        # An exception in the callback would leave the synchronizer locked, so it only records the pair.
        self._synchronizer.registerCallback(lambda *pair: self._matched_frames.extend(pair))


def decode_with_bridge(message: Any) -> NDArray[Any]:
    """Decode with cv_bridge, except images that it rejects, misreads or decompresses without a size limit."""
    if isinstance(message, Image) and not message.is_bigendian:
        validate_image_message(message)
        with suppress(CvBridgeError):
            if (desired_encoding := _get_desired_encoding(message.encoding)) and _has_pixel_aligned_rows(
                message
            ):
                return _BRIDGE.imgmsg_to_cv2(message, desired_encoding)
    return decode_image(message)


def _get_desired_encoding(encoding: str) -> str | None:
    if encoding.startswith(_COLOR_ENCODINGS):
        return "rgb16" if encoding.endswith("16") else "rgb8"
    return "passthrough" if encoding in _GRAY_ENCODINGS else None


def _has_pixel_aligned_rows(image: Image) -> bool:
    dtype, channels = _BRIDGE.encoding_to_dtype_with_channels(image.encoding)
    pixel_size = np.dtype(dtype).itemsize * channels
    return image.step % pixel_size == 0 and len(image.data) >= image.step * image.height
