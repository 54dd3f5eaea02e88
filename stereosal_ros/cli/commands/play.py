"""`stereosal play`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stereosal_ros.cli.options import (
    CalibrationFiles,
    Depth,
    DepthScale,
    Disparity,
    DisparityScale,
    End,
    Fps,
    FrameOffset,
    Layout,
    Left,
    LeftInfo,
    Right,
    RightInfo,
    Start,
    create_selection,
    parse_calibration_files,
)
from stereosal_ros.errors import SettingsError

if TYPE_CHECKING:
    from stereosal_ros.recordings.base import RecordedFrame
    from stereosal_ros.recordings.source import Source


def run_play(
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="A bag, a video or a directory of images.")
    ],
    rate: Annotated[float, typer.Option(metavar="FACTOR", help="A multiple of the recorded speed.")] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="Start again at the end, until Ctrl-C.")] = False,
    clock: Annotated[bool, typer.Option("--clock", help="Publish the recording's time on /clock.")] = False,
    publish_poses: Annotated[
        bool,
        typer.Option("--publish-poses", help="Also publish a bag's TF, Odometry and PoseStamped topics."),
    ] = False,
    namespace: Annotated[str, typer.Option(metavar="NAME", help="The node's namespace.")] = "",
    wait: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="The timeout for a first subscriber.")
    ] = 5.0,
    left: Left = None,
    right: Right = None,
    depth: Depth = None,
    depth_scale: DepthScale = None,
    disparity: Disparity = None,
    disparity_scale: DisparityScale = None,
    left_info: LeftInfo = None,
    right_info: RightInfo = None,
    layout: Layout = None,
    calibration: CalibrationFiles = None,
    start: Start = 0.0,
    end: End = None,
    fps: Fps = None,
    frame_offset: FrameOffset = None,
) -> None:
    """Publish a recording on the node's input topics."""
    from stereosal_ros.camera.settings import StreamSettings
    from stereosal_ros.errors import require_ros
    from stereosal_ros.recordings.source import open_source

    with require_ros():
        from stereosal_ros.ros.tools.player import Player
        from stereosal_ros.ros.tools.pose_player import PosePlayer
        from stereosal_ros.ros.tools.session import Session

    if not 0 < rate < float("inf"):
        raise SettingsError(f"--rate must be above 0, not {rate:g}")
    selection = create_selection(locals())
    settings = StreamSettings(
        **parse_calibration_files(calibration), **({"layout": layout} if layout else {})
    )
    with (
        open_source(source, selection, settings) as opened_source,
        Session("stereosal_player", None, namespace) as session,
    ):
        iter_frames = _create_frame_reader(opened_source)
        first_frames = _read_first_frames(opened_source, iter_frames())
        pose_player = PosePlayer(session, opened_source.recording) if publish_poses else None
        for note in (
            *(pose_player.notes if pose_player else ()),
            *opened_source.recording.notes,
            *_get_required_node_arguments(opened_source, first_frames[0]),
        ):
            typer.echo(note)
        player = Player(session, opened_source.settings, first_frames, rate, clock)
        with suppress(KeyboardInterrupt):
            if not player.wait_for_subscribers(wait):
                typer.echo("No subscribers yet; playing anyway.")
            while True:
                previous_count = player.sent_count
                frames = iter_frames()
                player.play_frames(
                    pose_player.iter_with_poses(frames) if pose_player else frames,
                    lambda error: typer.echo(f"Skipped: {error}", err=True),
                )
                if not loop or player.sent_count == previous_count:
                    break
            player.wait_for_acknowledgments()
        for line in (*opened_source.recording.read_errors, f"Played {player.sent_count} frames."):
            typer.echo(line)
        if player.unsent_count:
            typer.echo(f"The middleware rejected {player.unsent_count} messages: lower --rate.", err=True)


def _create_frame_reader(source: "Source") -> "Callable[[], Iterator[RecordedFrame]]":
    """Return a function that yields the frames from the start, with the cameras of --calibration if given."""
    from stereosal_ros.recordings.base import index_by_side

    if not source.settings.calibration_file:
        return source.iter_frames
    height, width = _read_first_frames(source, source.iter_frames())[0].frame.decode().shape[:2]
    size = width // 2 if source.streams.layout == "side_by_side" else width, height
    cameras = index_by_side(source.create_stream().cameras)
    cameras = {side: camera.select_resolution(*size) for side, camera in cameras.items()}
    return lambda: (recorded._replace(cameras=cameras) for recorded in source.iter_frames())


def _read_first_frames(source: "Source", frames: "Iterator[RecordedFrame]") -> list["RecordedFrame"]:
    """Return the first image of each side."""
    from stereosal_ros.errors import SourceError

    frames_by_side: dict[str, RecordedFrame] = {}
    for recorded_frame in frames:
        frames_by_side.setdefault(recorded_frame.side, recorded_frame)
        if len(frames_by_side) == len(source.streams.names_by_side):
            return [frames_by_side[side] for side in source.streams.names_by_side]
    raise SourceError("a camera has no images between --start and --end")


def _get_required_node_arguments(source: "Source", first_frame: "RecordedFrame") -> list[str]:
    """Return a note with the parameters that the node needs to match `stereosal replay`, if any."""
    from stereosal_ros.camera.calibration.rectification import needs_rectification

    arguments = [] if source.streams.layout == "stereo" else [f"-p layout:={source.streams.layout}"]
    if "rect" not in source.left_topic.lower() and any(
        map(needs_rectification, first_frame.cameras.values())
    ):
        arguments.append("-p rectify:=on")
    return [f"Start the node with: --ros-args {' '.join(arguments)}"] if arguments else []
