"""The naming conventions of camera topics, directories and files."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

#: The words that drivers and data sets use for the left and the right camera.
_SIDE_WORDS = (
    ("left", "right"),
    ("l", "r"),
    ("infra1", "infra2"),  # RealSense
    ("infrared_1", "infrared_2"),  # RealSense SDK
    ("fisheye_1", "fisheye_2"),
    ("fisheye1", "fisheye2"),  # RealSense T265
    ("cam0", "cam1"),  # EuRoC, Kalibr
    ("image_02", "image_03"),  # KITTI's color pair, raw and odometry
    ("image_2", "image_3"),
    ("image_00", "image_01"),  # KITTI's gray pair
    ("image_0", "image_1"),
    ("view1", "view5"),  # Middlebury 2005 and 2006
    ("im0", "im1"),  # Middlebury from 2014
    ("im2", "im6"),  # Middlebury to 2003
)
_TRANSPORT_SUFFIX = re.compile(r"/(compressed|compressedDepth|zstd)$")
_SIDE_WORD = re.compile(r"(?i:left|right)|(?<![A-Za-z])[lrLR](?![A-Za-z])")
_MAX_LISTED_NAMES = 20


class StereoNamePair(NamedTuple):
    left: str
    right: str
    #: The text before the side word, which all streams of one rig have in common.
    rig_prefix: str


def find_stereo_pairs(names: Collection[str]) -> list[StereoNamePair]:
    """Return the pairs of names that differ only in their side word, sorted."""
    pairs = {
        (pair.left, pair.right): pair
        for name in names
        for pair in _iter_candidate_pairs(name)
        if pair.right in names
    }
    return sorted(pairs.values())


def is_depth_name(name: str) -> bool:
    return re.search(r"(?<![a-z])depth(?!ai|_?cam)", name.lower()) is not None or name.endswith("Depth")


def is_disparity_name(name: str) -> bool:
    return re.search(r"(?<![a-z])disp(arity|arities|s)?(?![a-z])", name.lower()) is not None


def is_range_name(name: str) -> bool:
    return is_depth_name(name) or is_disparity_name(name)


def is_registered_name(name: str) -> bool:
    """Return whether the name of a depth stream states that it is registered to the color camera."""
    return re.search("aligned|registered|depth_to_", name.lower()) is not None


def get_stream_priority(name: str) -> tuple[bool, ...]:
    """Return a key that ranks decodable, then rectified, then color, then uncompressed streams first."""
    is_color = re.search(r"colou?r|rgb|image_0?2\b", name.lower()) is not None
    # A recording of all topics has every transport, including those that do not suit the image.
    is_unsuitable = name.endswith(
        "/compressed" if is_depth_name(remove_transport_suffix(name)) else "/compressedDepth"
    )
    is_uncompressed = _TRANSPORT_SUFFIX.search(name) is None
    return not name.endswith("/zstd"), "rect" in name.lower(), is_color, is_uncompressed, not is_unsuitable


def remove_side_words(name: str) -> str:
    return _SIDE_WORD.sub("", name)


def remove_transport_suffix(topic: str) -> str:
    return _TRANSPORT_SUFFIX.sub("", topic)


def get_natural_sort_key(name: str) -> list[str | int]:
    """Return a key that sorts 2.png before 10.png."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]


def format_names(names: Iterable[str]) -> str:
    """Return a sorted, comma-separated list of limited length, for a message."""
    names = sorted(names, key=get_natural_sort_key)
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return ", ".join(names[:_MAX_LISTED_NAMES]) + (f" and {omitted_count} more" if omitted_count > 0 else "")


def _iter_candidate_pairs(name: str) -> Iterator[StereoNamePair]:
    """Yield each name that the right stream could have, if `name` is that of a left stream."""
    for side_words in _SIDE_WORDS:
        for convert_case in (str.lower, str.capitalize, str.upper):
            left_word, right_word = map(convert_case, side_words)
            # Whole words only: Spot's frontleft and frontright cameras are not a stereo pair.
            lookbehind = "(?<![A-Za-z])" if left_word.islower() else "(?<![A-Z])"
            lookahead = "(?![a-z])" if left_word[-1].isalpha() else r"(?![a-zA-Z\d])"
            pattern = re.compile(lookbehind + left_word + lookahead)
            matches = list(pattern.finditer(name))
            if matches:
                yield StereoNamePair(name, pattern.sub(right_word, name), name[: matches[0].start()])
            for match in matches:
                prefix, suffix = name[: match.start()], name[match.end() :]
                yield StereoNamePair(name, prefix + right_word + suffix, prefix)
