"""A received image with deferred decoding, so that a dropped image is never decoded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy.typing import NDArray

from stereosal_ros.camera.decoding import decode_image, is_compressed, is_disparity_image

NANOSECONDS_PER_SECOND = 1_000_000_000

#: The left view, and the right view, depth image or disparity image if there is one.
ImagePair = tuple[NDArray[Any], NDArray[Any] | None]


@dataclass(frozen=True)
class Frame:
    """One image of one camera."""

    stamp_ns: int
    frame_id: str
    #: Returns the gray, RGB or depth array, or raises ImageError.
    decode: Callable[[], NDArray[Any]]
    is_compressed: bool = False
    #: |f·t| of a DisparityImage, in pixel meters: range is this divided by disparity.
    focal_baseline: float | None = None

    @classmethod
    def from_message(cls, message: Any, decode: Callable[[Any], NDArray[Any]] = decode_image) -> "Frame":
        """Wrap an Image, CompressedImage or DisparityImage message. `decode(message)` is deferred."""
        return cls(
            get_stamp_ns(message.header),
            message.header.frame_id,
            partial(decode, message),
            is_compressed(message),
            abs(float(message.f) * float(message.t)) if is_disparity_image(message) else None,
        )


def get_stamp_ns(header: Any) -> int:
    """Return the stamp of a std_msgs/Header in nanoseconds."""
    return int(header.stamp.sec) * NANOSECONDS_PER_SECOND + int(header.stamp.nanosec)
