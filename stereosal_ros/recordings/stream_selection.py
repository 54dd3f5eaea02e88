"""Selects the streams to read. An ambiguous selection is an error that lists the candidates."""

from stereosal_ros.errors import ImageError, SourceError
from stereosal_ros.recordings.base import Recording, SelectedStreams, Selection
from stereosal_ros.recordings.side_by_side import detect_layout
from stereosal_ros.recordings.stream_names import (
    StereoNamePair,
    find_stereo_pairs,
    format_names,
    get_stream_priority,
    is_depth_name,
    is_registered_name,
    remove_transport_suffix,
)


def select_streams(recording: Recording, selection: Selection, layout: str | None) -> SelectedStreams:
    """Complete the user's `selection` from the names of the recording's streams.

    Args:
        recording: The recording to select from.
        selection: The streams that the user named.
        layout: The layout if the user set it, or None to detect it.

    Raises:
        SourceError: A named stream is missing, the options conflict, or several selections are possible.
    """
    option, second_name = selection.second_stream or (None, None)
    left, second = (name and _require_stream(recording, name) for name in (selection.left, second_name))
    if left and left == second:
        raise SourceError(f"{left} is given for both --left and --{option}")
    if option:
        implied_layout = "stereo" if option == "right" else option
        if layout not in (None, implied_layout):
            raise SourceError(f"--{option} is for layout={implied_layout}, but layout is set to {layout}")
        layout = implied_layout
    if layout and left and second:
        return SelectedStreams(layout, left, second)
    right = second if layout == "stereo" else None
    names = [name for name in recording.frame_counts if right or name != second]
    view_names = [name for name in names if not recording.is_range_stream(name)] or names
    pairs = [
        pair
        for pair in find_stereo_pairs(view_names)
        if left in (None, pair.left) and right in (None, pair.right) and recording.frame_counts[pair.left]
    ]
    if pairs and layout in (None, "stereo"):
        return _select_stereo_pair(recording, pairs)
    nonempty_names = [name for name in view_names if name != right and recording.frame_counts[name]]
    left_names = [pair.left for pair in pairs]
    if pairs and not left:
        left = _select_by_priority(left_names, {pair.rig_prefix for pair in pairs})
    left = left or _select_single_camera(recording, left_names or nonempty_names)
    if layout == "stereo" and not right:
        raise SourceError(
            f"layout is stereo, but no {recording.stream_kind} is named as the right camera for {left}: give "
            "--right, or set layout to single or side_by_side"
        )
    if layout and second:
        return SelectedStreams(layout, left, second)
    if layout == "disparity":
        raise SourceError("layout is disparity, so give --disparity")
    if layout in (None, "depth") and (depth := _find_registered_depth(recording, left, bool(layout))):
        return SelectedStreams("depth", left, depth)
    return SelectedStreams(layout or _detect_stream_layout(recording, left), left)


def _require_stream(recording: Recording, name: str) -> str:
    resolved_name = recording.resolve_stream_name(name)
    if resolved_name not in recording.frame_counts:
        raise SourceError(
            f"there is no {recording.stream_kind} {name}: choose from {format_names(recording.frame_counts)}"
        )
    if not recording.frame_counts[resolved_name]:
        raise SourceError(f"{resolved_name} has no images")
    return resolved_name


def _select_by_priority(candidates: list[str], camera_names: set[str]) -> str | None:
    """Return the candidate of highest priority; None if there is a tie or more than one camera."""
    max_priority = max(map(get_stream_priority, candidates))
    best_names = [name for name in candidates if get_stream_priority(name) == max_priority]
    return best_names[0] if len(camera_names) == len(best_names) == 1 else None


def _select_stereo_pair(recording: Recording, pairs: list[StereoNamePair]) -> SelectedStreams:
    nonempty_pairs = [pair for pair in pairs if recording.frame_counts[pair.right]]
    if not nonempty_pairs:
        raise SourceError(
            f"{pairs[0].right} has no images; to use only the left camera, give --layout single"
        )
    left = _select_by_priority(
        [pair.left for pair in nonempty_pairs], {pair.rig_prefix for pair in nonempty_pairs}
    )
    if left is None:
        candidates = format_names(f"{pair.left} with {pair.right}" for pair in nonempty_pairs)
        raise SourceError(f"there are several stereo pairs, so give --left for one: {candidates}")
    return next(SelectedStreams("stereo", left, pair.right) for pair in nonempty_pairs if pair.left == left)


def _select_single_camera(recording: Recording, view_names: list[str]) -> str:
    if not view_names:
        raise SourceError(f"there are no camera images on {format_names(recording.frame_counts)}")
    base_names = map(remove_transport_suffix, view_names)
    if name := _select_by_priority(view_names, {name.rpartition("/")[0] or name for name in base_names}):
        return name
    raise SourceError(
        f"no two of the {recording.stream_kind}s are named as a stereo pair, so give --left, and --right or "
        f"--depth if there is one: {format_names(recording.frame_counts)}"
    )


def _find_registered_depth(recording: Recording, left: str, is_required: bool) -> str | None:
    """Return the depth stream that is registered to `left`. Any other would give wrong ranges."""

    def read_frame_id(name: str) -> str | None:
        frame = recording.read_first_frame(name)
        return frame.frame_id if frame else None

    depth_names = [
        name
        for name, count in recording.frame_counts.items()
        if count and is_depth_name(name) and name != left
    ]
    registrations = {name: recording.is_depth_registered(left, name) for name in depth_names}
    possible_names = [name for name in depth_names if registrations[name] is not False]
    candidates = [
        name for name in possible_names if registrations[name] or read_frame_id(name) == read_frame_id(left)
    ]
    candidates = candidates or [
        name
        for name in possible_names
        if is_registered_name(name) and len(set(map(remove_transport_suffix, depth_names))) == 1
    ]
    if candidates and (
        name := _select_by_priority(candidates, set(map(remove_transport_suffix, candidates)))
    ):
        return name
    hint = f"give --depth if one of these is registered to {left}: {format_names(depth_names)}"
    if depth_names and not possible_names:
        hint = f"by its camera_info, {format_names(depth_names)} is not registered to {left}"
    if is_required:
        raise SourceError(f"layout is depth: {hint}" if depth_names else "layout is depth, so give --depth")
    if depth_names:
        recording.notes.append(f"no depth is used: {hint}")
    return None


def _detect_stream_layout(recording: Recording, name: str) -> str:
    try:
        frame = recording.read_first_frame(name)
        image = frame.decode() if frame else None
    except ImageError:
        image = None
    return "single" if image is None else detect_layout(image, name)
