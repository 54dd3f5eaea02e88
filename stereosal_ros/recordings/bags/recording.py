"""A bag as a recording: its image topics, each with its camera_info."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice, product
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from stereosal_ros.camera.calibration.camera_model import CameraModel, StereoCameraModel
from stereosal_ros.camera.frames import Frame
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.errors import SourceError
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.recordings.bags.poses import BagPoseReader
from stereosal_ros.recordings.bags.reader import BagReader, StampedCamera
from stereosal_ros.recordings.base import (
    PoseReader,
    RecordedFrame,
    Recording,
    SelectedStreams,
    Selection,
    index_by_side,
)
from stereosal_ros.recordings.stream_names import find_stereo_pairs, format_names, remove_transport_suffix

DISPARITY_TYPE = "stereo_msgs/msg/DisparityImage"
IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage", DISPARITY_TYPE)
CAMERA_INFO_TYPE = "sensor_msgs/msg/CameraInfo"
#: For each layout, the key of `Selection.node_topics` that names the second image topic.
_SECOND_TOPIC_KEYS = {None: "right", "stereo": "right", "depth": "depth", "disparity": "depth"}
#: If this many first images of a topic have the same stamp, the driver did not set it.
_STAMP_SAMPLE_COUNT = 3
#: The relative difference in focal length and principal point beyond which two cameras are different.
_INTRINSICS_TOLERANCE = 0.02


class BagRecording(Recording):
    stream_kind = "image topic"

    def __init__(self, bag: BagReader, selection: Selection) -> None:
        self.bag = bag
        self._has_unset_stamps = cache(self._detect_unset_stamps)
        self._selection = selection
        self._info_topics: dict[Side, str] = {}
        self.calibration_sources, self.notes = [], []
        self.frame_counts = {
            topic: bag.message_counts[topic]
            for topic, message_type in bag.message_types.items()
            if message_type in IMAGE_TYPES
        }
        if not any(self.frame_counts.values()):
            raise SourceError(
                f"{bag.path} has no complete Image or CompressedImage messages: {_describe_content(bag)}"
            )

    def apply_node_topics(self, layout: str | None) -> Selection:
        """Return the selection, completed with the topics of this bag that the node would subscribe to."""
        selection = self._selection
        if selection.left or selection.right:
            return selection
        topics = {remove_transport_suffix(topic) for topic, count in self.bag.message_counts.items() if count}
        overrides = {}
        for option, name in selection.node_topics.items():
            matches = [topic for topic in topics if topic.endswith("/" + name.strip("~/"))]
            if len(matches) == 1 and option in (
                "left",
                _SECOND_TOPIC_KEYS.get(layout),
                "left_info",
                "right_info",
            ):
                option = layout if layout and option == "depth" else option
                overrides[option] = getattr(selection, option) or matches[0]
        if selection.second_stream:
            overrides.pop("right", None)
        if "left" in overrides:
            self._selection = selection.replace(**overrides)
        return self._selection

    @property
    def read_errors(self) -> list[str]:
        return self.bag.read_errors

    def resolve_stream_name(self, name: str) -> str:
        topic = "/" + name.strip("/")
        candidates = (topic, f"{topic}/compressed", f"{topic}/compressedDepth")
        return next((candidate for candidate in candidates if self.frame_counts.get(candidate)), topic)

    def read_first_frame(self, name: str) -> Frame | None:
        return next((frame for _, frame, _ in self._iter_topic(name)), None)

    def validate_pairing(self, streams: SelectedStreams) -> None:
        if self._selection.frame_offset:
            raise SourceError("--frame-offset is for videos and image files; a bag is paired by its stamps")
        for side, topic in streams.names_by_side.items():
            if self.bag.message_types[topic] == DISPARITY_TYPE and (side, streams.layout) != (
                "right",
                "disparity",
            ):
                raise SourceError(
                    f"{topic} is a DisparityImage topic, so give it as --disparity, with --left"
                )
        if topics := list(filter(self._has_unset_stamps, streams.names_by_side.values())):
            self.notes.append(
                f"the header stamps on {' and '.join(topics)} are zero or constant, so the log times are used"
            )

    def is_range_stream(self, name: str) -> bool:
        return self.bag.message_types[name] == DISPARITY_TYPE or super().is_range_stream(name)

    def is_depth_registered(self, left: str, depth: str) -> bool | None:
        info_topics = self._list_info_topics()
        topics = [_find_nearest_info_topic(name, info_topics) for name in (left, depth)]
        cameras = [camera for topic in topics if topic and (camera := self._read_first_camera(topic))]
        return False if len(cameras) == 2 and have_different_intrinsics(*cameras) else None

    def load_calibration(self, streams: SelectedStreams) -> None:
        info_topics = self._list_info_topics()
        detected_topics = self._find_info_topics(streams)
        overrides: dict[Side, str | None] = {
            "left": self._selection.left_info,
            "right": self._selection.right_info,
        }
        for side, name in overrides.items():
            if name and self.resolve_stream_name(name) not in info_topics:
                raise SourceError(
                    f"there is no camera_info on {name}: the bag has {format_names(info_topics) or 'none'}"
                )
            if topic := self.resolve_stream_name(name) if name else detected_topics.get(side):
                self._info_topics[side] = topic
        self.calibration_sources = list(self._info_topics.values())
        if (
            streams.right
            and self.bag.message_types[streams.right] == DISPARITY_TYPE
            and "left" in self._info_topics
        ):
            # `iter_frames` derives the right camera from the left one and the message's f and t.
            self._info_topics["right"] = self._info_topics["left"]
            self.calibration_sources = [self._info_topics["left"], streams.right]
        if info_topics and not self._info_topics:
            self.notes.append(
                f"no camera_info is used: give --left-info if one of these fits: {format_names(info_topics)}"
            )

    def create_pose_reader(self, streams: SelectedStreams, settings: StreamSettings) -> PoseReader | None:  # noqa: ARG002
        if self._selection.poses:
            raise SourceError(
                "--poses is for image files and videos; for a bag, set world_frame or pose_topic"
            )
        return (
            BagPoseReader(self.bag, settings, self.notes)
            if settings.world_frame or settings.pose_topic
            else None
        )

    def iter_frames(self, streams: SelectedStreams, side: Side) -> Iterator[RecordedFrame]:
        cursors = {
            info_side: _CameraInfoCursor(self._iter_cameras(topic))
            for info_side, topic in self._info_topics.items()
            if info_side == side or streams.layout == "side_by_side"
        }
        uses_log_times = any(map(self._has_unset_stamps, streams.names_by_side.values()))
        for log_time_ns, frame, message in self._iter_topic(streams.names_by_side[side]):
            if uses_log_times:
                frame = replace(frame, stamp_ns=log_time_ns)
            cameras = {
                info_side: camera
                for info_side, cursor in cursors.items()
                if (camera := cursor.advance_to(frame.stamp_ns, log_time_ns))
            }
            if frame.focal_baseline is not None and (camera := cameras.get("right")):
                rig = StereoCameraModel.from_focal_baseline(camera, frame.focal_baseline)
                cameras = index_by_side(rig._replace(left=None))
            yield RecordedFrame(side, frame, log_time_ns, cameras, message)

    def _iter_topic(self, topic: str) -> Iterator[tuple[int, Frame, Any]]:
        """Yield the log time, the frame and the message of each image."""
        for log_time_ns, message in self.bag.iter_messages(topic):
            yield log_time_ns, Frame.from_message(message), message

    def _iter_cameras(self, info_topic: str) -> Iterator[tuple[int, StampedCamera]]:
        return self.bag.iter_cameras(info_topic)

    def _read_first_camera(self, info_topic: str) -> CameraModel | None:
        return next((stamped.camera for _, stamped in self._iter_cameras(info_topic)), None)

    def _list_info_topics(self) -> list[str]:
        return [
            topic
            for topic, message_type in self.bag.message_types.items()
            if message_type == CAMERA_INFO_TYPE and self.bag.message_counts[topic]
        ]

    def _find_info_topics(self, streams: SelectedStreams) -> dict[Side, str]:
        return _match_info_topics(streams, self._list_info_topics())

    def _detect_unset_stamps(self, topic: str) -> bool:
        samples = list(islice(self._iter_topic(topic), _STAMP_SAMPLE_COUNT))
        return (
            len({frame.stamp_ns for _, frame, _ in samples})
            == 1
            < len({log_time_ns for log_time_ns, _, _ in samples})
        )


def have_different_intrinsics(first: CameraModel, second: CameraModel) -> bool:
    """Return whether two calibrated cameras differ in field of view or center, whatever their resolutions."""
    if not all(camera.width and camera.height and camera.k[0] for camera in (first, second)):
        return False
    # An image can be raw or rectified, so either matrix can describe it.
    first_matrices, second_matrices = (
        [
            matrix[:2, :3] / [[camera.width], [camera.height]]
            for matrix in (camera.intrinsics, camera.projection)
        ]
        for camera in (first, second)
    )
    return not any(
        np.allclose(*pair, rtol=_INTRINSICS_TOLERANCE, atol=1e-3)
        for pair in product(first_matrices, second_matrices)
    )


class _CameraInfoCursor:
    """Reads a camera_info topic in step with its images. Its first message also applies to earlier images."""

    def __init__(self, messages: Iterator[tuple[int, StampedCamera]]) -> None:
        self._messages = messages
        self._next_message = next(self._messages, None)
        self._camera: CameraModel | None = None

    def advance_to(self, image_stamp_ns: int, image_log_time_ns: int) -> CameraModel | None:
        """Return the camera model that applies to an image. An unstamped info applies from its log time."""
        while self._next_message:
            log_time_ns, (stamp_ns, camera) = self._next_message
            if self._camera and (stamp_ns > image_stamp_ns if stamp_ns else log_time_ns > image_log_time_ns):
                break
            self._camera, self._next_message = camera, next(self._messages, None)
        return self._camera


def _describe_content(bag: BagReader) -> str:
    topics = format_names(
        f"{bag.message_counts[topic]} {message_type} on {topic}"
        for topic, message_type in bag.message_types.items()
    )
    return "; ".join(bag.read_errors) or (f"it contains {topics}" if topics else "it is empty")


def _match_info_topics(streams: SelectedStreams, info_topics: list[str]) -> dict[Side, str]:
    left = _find_nearest_info_topic(streams.left, info_topics)
    if streams.layout in ("single", "depth"):
        return {"left": left} if left else {}
    right = _find_nearest_info_topic(streams.right, info_topics) if streams.right else None
    if streams.layout == "disparity":
        right = next((pair.right for pair in find_stereo_pairs(info_topics) if pair.left == left), None)
    if left and right and left != right:
        return {"left": left, "right": right}
    # For example /left_image with /left_info, or one side-by-side image with an info for each half.
    image_pairs = find_stereo_pairs(list(streams.names_by_side.values()))
    rig_prefixes = [pair.rig_prefix for pair in image_pairs]
    pairs = [
        pair
        for pair in find_stereo_pairs(info_topics)
        if pair.rig_prefix in rig_prefixes or not streams.right
    ]
    if len(pairs) == 1:
        if image_pairs and image_pairs[0].right == streams.left:
            return {"left": pairs[0].right, "right": pairs[0].left}
        return {"left": pairs[0].left, "right": pairs[0].right}
    return {"left": left} if left and streams.right else {}


def _find_nearest_info_topic(image_topic: str, info_topics: list[str]) -> str | None:
    """Search for camera_info as a child of the image topic (MultiSense), then in each parent namespace."""
    path = PurePosixPath(remove_transport_suffix(image_topic))
    candidates = (str(namespace / "camera_info") for namespace in (path, *path.parents))
    return next((topic for topic in candidates if topic in info_topics), None)
