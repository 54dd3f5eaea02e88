"""Bags that the RealSense SDK and Viewer record (librealsense, src/media/ros).

They are ROS 1 bags with their own topic names. Every image has the same frame_id, depth is never
registered to color, and the extrinsics and the depth unit are on separate topics.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from stereosal_ros.camera.calibration.camera_model import CameraModel, flatten_to_tuple
from stereosal_ros.camera.frames import Frame
from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.errors import PoseError, SourceError
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.geometry.transforms import Transform, convert_message_to_transform, invert_transform
from stereosal_ros.io.images import convert_to_units
from stereosal_ros.recordings.bags.reader import BagReader, StampedCamera, deserialize_message
from stereosal_ros.recordings.bags.recording import BagRecording, have_different_intrinsics
from stereosal_ros.recordings.bags.storage import Bytes, Channel
from stereosal_ros.recordings.base import AmbiguousPairingError, RecordedFrame, SelectedStreams
from stereosal_ros.recordings.depth_registration import register_depth

_IMAGE_SUFFIX, _INFO_SUFFIX = "/image/data", "/info/camera_info"
_IMAGE_TOPIC = re.compile(r"/device_\d+/sensor_\d+/[A-Za-z]+_\d+" + _IMAGE_SUFFIX)
#: The serialized frame_id "1" marks an Image that ends with a float32: the depth unit in meters.
_FRAME_ID_OFFSET, _DEPTH_UNIT_MARKER = 12, b"\x01\x00\x00\x001"
_DEPTH_UNIT = struct.Struct("<f")
#: The SDK's names for the pixel formats that ROS names differently.
_ENCODINGS = {"YUYV": "yuv422_yuy2"}
_FISHEYE_MODEL = "Kannala Brandt4"


class _SdkImage(NamedTuple):
    message: Any
    #: In meters; 0 if the message has none.
    depth_unit: float


def is_realsense_bag(bag: BagReader) -> bool:
    return any(map(_IMAGE_TOPIC.fullmatch, bag.message_types))


class RealSenseRecording(BagRecording):
    applies_depth_scale = True

    def is_depth_registered(self, left: str, depth: str) -> bool | None:
        """Return True also if `iter_frames` can register it."""
        left_camera, depth_camera = map(self._read_stream_camera, (left, depth))
        if not (left_camera and depth_camera):
            return False
        has_extrinsics = self._read_extrinsics(left, depth) is not None
        return has_extrinsics or not have_different_intrinsics(left_camera, depth_camera)

    def validate_pairing(self, streams: SelectedStreams) -> None:
        super().validate_pairing(streams)
        if (
            streams.layout == "depth"
            and streams.right
            and not self.is_depth_registered(streams.left, streams.right)
        ):
            raise AmbiguousPairingError(
                f"{streams.right} is not registered to it, and the bag has no extrinsics"
            )

    def iter_frames(self, streams: SelectedStreams, side: Side) -> Iterator[RecordedFrame]:
        frames = super().iter_frames(streams, side)
        if side == "left" or not streams.right:
            return frames
        transform = self._read_extrinsics(streams.left, streams.right)
        if streams.layout == "depth":
            return self._iter_metric_depth(frames, streams.left, streams.right, transform)
        if transform is None:
            return frames
        return (
            recorded._replace(
                cameras={
                    side: _set_baseline(camera, transform[0, 3]) for side, camera in recorded.cameras.items()
                }
            )
            for recorded in frames
        )

    def _iter_topic(self, topic: str) -> Iterator[tuple[int, Frame, Any]]:
        for log_time_ns, image in self.bag.iter_parsed(topic, _parse_image):
            yield log_time_ns, Frame.from_message(image.message), image.message

    def _iter_cameras(self, info_topic: str) -> Iterator[tuple[int, StampedCamera]]:
        for log_time_ns, stamped in super()._iter_cameras(info_topic):
            yield log_time_ns, stamped._replace(camera=_convert_camera(stamped.camera))

    def _find_info_topics(self, streams: SelectedStreams) -> dict[Side, str]:
        names = streams.view_names_by_side
        topics = {side: name.removesuffix(_IMAGE_SUFFIX) + _INFO_SUFFIX for side, name in names.items()}
        return {side: topic for side, topic in topics.items() if self.bag.message_counts[topic]}

    def _read_stream_camera(self, image_topic: str) -> CameraModel | None:
        camera = self._read_first_camera(image_topic.removesuffix(_IMAGE_SUFFIX) + _INFO_SUFFIX)
        return camera if camera and min(camera.k[0], camera.k[4], camera.width, camera.height) > 0 else None

    def _read_extrinsics(self, target_topic: str, source_topic: str) -> Transform | None:
        """Return the transform between two streams. STREAM/tf/N maps from reference N to the stream."""
        target_prefix, source_prefix = (
            topic.removesuffix(_IMAGE_SUFFIX) + "/tf/" for topic in (target_topic, source_topic)
        )
        if target_prefix.split("/")[1] != source_prefix.split("/")[1]:
            return None
        for topic in self.bag.message_types:
            if topic.startswith(target_prefix):
                target, source = map(
                    self._read_first_message, (topic, topic.replace(target_prefix, source_prefix))
                )
                if target and source:
                    try:
                        target_from_reference, source_from_reference = (
                            convert_message_to_transform(message.translation, message.rotation)
                            for message in (target, source)
                        )
                    except PoseError as error:
                        raise SourceError(
                            f"the extrinsics of {target_topic} or {source_topic} are malformed: {error}"
                        ) from None
                    return target_from_reference @ invert_transform(source_from_reference)
        return None

    def _read_first_message(self, topic: str) -> Any:
        return next((message for _, message in self.bag.iter_messages(topic)), None)

    def _read_depth_scale(self, topic: str) -> float:
        """Return the stored value of one meter: the user's, the first image's, or the sensor option's."""
        if self._selection.depth_scale:
            return self._selection.depth_scale
        units = [image.depth_unit for _, image in islice(self.bag.iter_parsed(topic, _parse_image), 1)]
        sensor = topic.rsplit("/", 3)[0]
        options = (
            self._read_first_message(f"{sensor}/option/{name}/value")
            for name in ("Depth_Units", "Depth Units")
        )
        units += [option.data for option in options if option]
        if unit := next((unit for unit in units if 0 < unit <= 1), None):
            return 1 / unit
        raise SourceError(
            f"the bag does not record the unit of {topic}, so give --depth-scale: 1000 for most RealSense "
            "cameras, 10000 for the D405, or 4000 for the L515"
        )

    def _iter_metric_depth(
        self, frames: Iterator[RecordedFrame], left: str, depth: str, left_from_depth: Transform | None
    ) -> Iterator[RecordedFrame]:
        scale, left_camera, depth_camera = (
            self._read_depth_scale(depth),
            *map(self._read_stream_camera, (left, depth)),
        )

        def decode_depth(frame: Frame) -> FloatArray:
            meters = convert_to_units(frame.decode(), scale)
            if left_from_depth is None or not (left_camera and depth_camera):
                return meters
            if depth_camera.k == left_camera.k and np.allclose(left_from_depth, np.eye(4), atol=1e-6):
                return meters
            return register_depth(meters, depth_camera, left_camera, left_from_depth)

        for recorded in frames:
            frame = replace(recorded.frame, decode=partial(decode_depth, recorded.frame))
            yield recorded._replace(frame=frame, message=None)


def _parse_image(data: Bytes, channel: Channel) -> _SdkImage:
    data, depth_unit = memoryview(data), 0.0
    if (
        channel.encoding == "ros1"
        and data[_FRAME_ID_OFFSET:][: len(_DEPTH_UNIT_MARKER)] == _DEPTH_UNIT_MARKER
    ):
        data, (depth_unit,) = data[: -_DEPTH_UNIT.size], _DEPTH_UNIT.unpack(data[-_DEPTH_UNIT.size :])
    message = deserialize_message(data, channel)
    message.encoding = _ENCODINGS.get(message.encoding, message.encoding)
    return _SdkImage(message, depth_unit)


def _convert_camera(camera: CameraModel) -> CameraModel:
    """Fill in R and P, and name the distortion model as the RealSense ROS driver does."""
    is_fisheye = camera.distortion_model == _FISHEYE_MODEL
    return replace(
        camera,
        r=flatten_to_tuple(camera.rotation),
        p=flatten_to_tuple(camera.projection),
        d=camera.d[:4] if is_fisheye else camera.d,
        distortion_model="equidistant" if is_fisheye else "plumb_bob",
    )


def _set_baseline(camera: CameraModel, baseline: float) -> CameraModel:
    projection = camera.projection
    projection[0, 3] = -projection[0, 0] * baseline
    return replace(camera, p=flatten_to_tuple(projection))
