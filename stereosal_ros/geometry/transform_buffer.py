"""A tree of coordinate frames with a history of transforms, like tf2's buffer.

Replay has no ROS and therefore no tf2, and the node must give the same poses as replay.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field

import numpy as np

from stereosal_ros.errors import PoseError
from stereosal_ros.geometry.transforms import Transform, interpolate_transforms, invert_transform

#: How long a stamped transform is kept, as in tf2.
HISTORY_NS = 10_000_000_000
#: How far a lookup may lie outside the known stamps: one period of 20 Hz odometry.
MAX_EXTRAPOLATION_NS = 50_000_000
#: A longer interval between two transforms is an outage, in which the motion is unknown.
MAX_INTERPOLATION_GAP_NS = 1_500_000_000
#: A transform that is older than its frame's newest by more than this is a time jump, not reordering.
MAX_REORDERING_NS = 1_000_000_000
MAX_FRAME_COUNT = 1_000
MAX_SAMPLE_COUNT = 10_000


class TransformLookupError(PoseError):
    """Two frames are not connected, or a transform between them is unknown at the requested stamp."""


class LateTransformError(TransformLookupError):
    """The requested stamp is after the newest transform."""


@dataclass
class _Edge:
    """The transforms from a frame to its parent, sorted by stamp. A static edge has no stamps."""

    parent_frame: str
    child_frame: str
    stamps_ns: list[int] = field(default_factory=list)
    transforms: list[Transform] = field(default_factory=list)

    def insert_sample(self, stamp_ns: int, transform: Transform) -> None:
        start, end = bisect_left(self.stamps_ns, stamp_ns), bisect_right(self.stamps_ns, stamp_ns)
        self.stamps_ns[start:end], self.transforms[start:end] = [stamp_ns], [transform]
        expired_count = max(
            bisect_left(self.stamps_ns, self.stamps_ns[-1] - HISTORY_NS),
            len(self.stamps_ns) - MAX_SAMPLE_COUNT,
        )
        del self.stamps_ns[:expired_count], self.transforms[:expired_count]

    def get_transform(self, stamp_ns: int | None) -> Transform:
        stamps_ns = self.stamps_ns
        if stamp_ns is None or not stamps_ns:
            return self.transforms[-1]
        name = f"transform from '{self.child_frame}' to '{self.parent_frame}'"
        if stamp_ns > stamps_ns[-1] + MAX_EXTRAPOLATION_NS:
            raise LateTransformError(f"the newest {name} is over {MAX_EXTRAPOLATION_NS / 1e9:g} s too old")
        if stamp_ns < stamps_ns[0] - MAX_EXTRAPOLATION_NS:
            raise TransformLookupError(f"the oldest {name} is over {MAX_EXTRAPOLATION_NS / 1e9:g} s too new")
        nearest, other = self._select_samples(stamp_ns)
        interval_ns = stamps_ns[other] - stamps_ns[nearest]
        offset_ns = stamp_ns - stamps_ns[nearest]
        if offset_ns and abs(offset_ns) <= abs(interval_ns) <= MAX_INTERPOLATION_GAP_NS:
            return interpolate_transforms(
                self.transforms[nearest], self.transforms[other], offset_ns / interval_ns
            )
        if abs(offset_ns) > MAX_EXTRAPOLATION_NS:
            raise TransformLookupError(f"the {name} has a gap of over {MAX_INTERPOLATION_GAP_NS / 1e9:g} s")
        return self.transforms[nearest]

    def _select_samples(self, stamp_ns: int) -> tuple[int, int]:
        """Return the index of the nearest sample, and of the one that gives the velocity."""
        stamps_ns, last = self.stamps_ns, len(self.stamps_ns) - 1
        # Extrapolation measures the velocity over at least its own duration, so it does not amplify noise.
        if stamp_ns >= stamps_ns[last]:
            return last, max(0, bisect_right(stamps_ns, 2 * stamps_ns[last] - stamp_ns) - 1)
        if stamp_ns <= stamps_ns[0]:
            return 0, min(last, bisect_left(stamps_ns, 2 * stamps_ns[0] - stamp_ns))
        after = bisect_left(stamps_ns, stamp_ns)
        is_after_nearer = stamps_ns[after] - stamp_ns < stamp_ns - stamps_ns[after - 1]
        return (after, after - 1) if is_after_nearer else (after - 1, after)


class TransformBuffer:
    """Stores transforms and looks them up by stamp, in bounded memory. Not thread-safe."""

    def __init__(self) -> None:
        #: By child frame, least recently updated first.
        self._edges: dict[str, _Edge] = {}

    def set_transform(
        self, parent_frame: str, child_frame: str, transform: Transform, stamp_ns: int | None = None
    ) -> None:
        """Store the pose of `child_frame` in `parent_frame`. A backward time jump clears the history.

        Args:
            parent_frame: The frame that `transform` maps to. It replaces the child's previous parent.
            child_frame: The frame that `transform` maps from.
            transform: A result of `create_transform` or `validate_transform`.
            stamp_ns: The time at which it applies, or None for a static transform.

        Raises:
            PoseError: A frame name is empty, or the transform would make a frame its own ancestor.
        """
        parent_frame, child_frame = normalize_frame_id(parent_frame), normalize_frame_id(child_frame)
        if not (parent_frame and child_frame):
            raise PoseError(f"frame_id={parent_frame!r} and child_frame_id={child_frame!r} must not be empty")
        if child_frame in self._list_ancestors(parent_frame):
            raise PoseError(
                f"'{parent_frame}' cannot be the parent of '{child_frame}': the frames would form a loop"
            )
        edge = self._edges.pop(child_frame, None)
        if stamp_ns is None:
            edge = _Edge(parent_frame, child_frame, transforms=[transform])
        else:
            if edge and edge.stamps_ns and stamp_ns < edge.stamps_ns[-1] - MAX_REORDERING_NS:
                self.clear()
                edge = None
            if not (edge and edge.stamps_ns and edge.parent_frame == parent_frame):
                edge = _Edge(parent_frame, child_frame)
            edge.insert_sample(stamp_ns, transform)
        if len(self._edges) >= MAX_FRAME_COUNT:
            # Static transforms are published only once, so stamped ones are evicted first.
            del self._edges[min(self._edges, key=lambda frame: not self._edges[frame].stamps_ns)]
        self._edges[child_frame] = edge

    def lookup_transform(self, target_frame: str, source_frame: str, stamp_ns: int | None) -> Transform:
        """Return the 4×4 matrix that maps points from `source_frame` to `target_frame`.

        Args:
            target_frame: The frame to map to.
            source_frame: The frame to map from.
            stamp_ns: The time to interpolate at, or None for the newest transform of each frame.

        Raises:
            LateTransformError: A transform on the path has not arrived yet.
            TransformLookupError: The frames are not connected, or a transform is unknown at `stamp_ns`.
        """
        source_path = self._list_ancestors(normalize_frame_id(source_frame))
        target_path = self._list_ancestors(normalize_frame_id(target_frame))
        ancestor = next((frame for frame in source_path if frame in target_path), None)
        if ancestor is None:
            raise TransformLookupError(
                f"no transform connects '{source_path[0]}' to '{target_path[0]}': their root frames are "
                f"'{source_path[-1]}' and '{target_path[-1]}'"
            )
        ancestor_from_source, ancestor_from_target = (
            self._compose_path(path[: path.index(ancestor)], stamp_ns) for path in (source_path, target_path)
        )
        return invert_transform(ancestor_from_target) @ ancestor_from_source

    def get_root_frame(self, frame: str) -> str:
        """Return the root of the tree that contains `frame`; `frame` itself if it has no parent."""
        return self._list_ancestors(normalize_frame_id(frame))[-1]

    def clear(self) -> None:
        """Remove the stamped transforms. The static ones stay, because they are not published again."""
        self._edges = {frame: edge for frame, edge in self._edges.items() if not edge.stamps_ns}

    def _list_ancestors(self, frame: str) -> list[str]:
        """Return the frames from `frame` itself up to its root."""
        frames = [frame]
        while edge := self._edges.get(frames[-1]):
            frames.append(edge.parent_frame)
        return frames

    def _compose_path(self, frames: list[str], stamp_ns: int | None) -> Transform:
        transform = np.eye(4)
        for frame in frames:
            transform = self._edges[frame].get_transform(stamp_ns) @ transform
        return transform


def normalize_frame_id(frame_id: str) -> str:
    """Remove the leading slash of a ROS 1 frame name, as tf2 does."""
    return frame_id.lstrip("/")
