"""Writes image pairs in each recording format, so that the readers can be timed and tested."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
from numpy.typing import NDArray
from rosbags import rosbag1, rosbag2, typesys
from rosbags.typesys.store import Typestore

from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.offline.writers.bag import BAG_FORMAT_VERSION, MESSAGE_FACTORY
from stereosal_ros.recordings.bags.reader import get_typestore

Image = NDArray[Any]
#: A topic, a message and its log time in nanoseconds.
BagEntry = tuple[str, Any, int]

TOPICS = ("/left/image_rect", "/right/image_rect", "/left/camera_info", "/right/camera_info")


def create_jpeg_message(header: Any, image: Image) -> Any:
    """Return a CompressedImage of an RGB image."""
    data = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].reshape(-1)
    return MESSAGE_FACTORY.create("sensor_msgs/CompressedImage", header=header, format="jpeg", data=data)


def iter_stereo_messages(
    stamped_pairs: Iterable[tuple[int, Sequence[Image]]],
    cameras: StereoCameraModel,
    topics: Sequence[str] = TOPICS,
    encode: Callable[[Any, Image], Any] = MESSAGE_FACTORY.create_image,
) -> Iterator[BagEntry]:
    """Yield the messages that a camera driver publishes.

    Args:
        stamped_pairs: Each stamp in nanoseconds, with its views.
        cameras: The content of the CameraInfo messages.
        topics: Two image topics, optionally followed by two CameraInfo topics.
        encode: Creates a message from a header and an image.
    """
    image_topics, info_topics = topics[:2], topics[2:]
    for stamp_ns, views in stamped_pairs:
        header = MESSAGE_FACTORY.create_header(stamp_ns, "camera")
        for topic, camera in zip(info_topics, filter(None, cameras), strict=False):
            yield topic, MESSAGE_FACTORY.create_camera_info(header, camera), stamp_ns
        for topic, view in zip(image_topics, views, strict=False):
            yield topic, encode(header, view), stamp_ns


def write_ros2_bag(
    directory: Path, entries: Iterable[BagEntry], storage: str = "mcap", compression: str = "none"
) -> Path:
    """Write a ROS 2 bag, and return its `directory`. `compression` is the mode of zstd."""
    storage_plugin = rosbag2.StoragePlugin[storage.upper()]
    writer = rosbag2.Writer(directory, version=BAG_FORMAT_VERSION, storage_plugin=storage_plugin)
    writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    _write_entries(writer, entries, get_typestore(), serialize_cdr)
    return directory


def write_ros1_bag(
    path: Path, entries: Iterable[BagEntry], compression: str = "", chunk_bytes: int = 1 << 18
) -> Path:
    """Write a ROS 1 bag, and return its `path`. `compression` is "bz2", "lz4" or empty."""
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = chunk_bytes
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
    _write_entries(writer, entries, typesys.get_typestore(typesys.Stores.ROS1_NOETIC), serialize_ros1)
    return path


def write_video(path: Path, images: Iterable[Image], fps: float, codec: str) -> Path:
    """Write RGB images with the FourCC `codec`, and return `path`."""
    writer = cv2.VideoWriter()
    for image in images:
        if not writer.isOpened():
            writer.open(str(path), cv2.VideoWriter.fourcc(*codec), fps, image.shape[1::-1])
        writer.write(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


def serialize_cdr(message: Any) -> bytes:
    """Return a message in the ROS 2 wire format."""
    return bytes(get_typestore().serialize_cdr(message, message.__msgtype__))


def serialize_ros1(message: Any) -> bytes:
    """Return a message in the ROS 1 wire format."""
    return bytes(get_typestore().cdr_to_ros1(serialize_cdr(message), message.__msgtype__))


def _write_entries(
    writer: Any, entries: Iterable[BagEntry], typestore: Typestore, serialize: Callable[[Any], bytes]
) -> None:
    connections = {}
    with writer:
        for topic, message, log_time_ns in entries:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=typestore)
            writer.write(connections[topic], log_time_ns, serialize(message))
