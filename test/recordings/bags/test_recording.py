"""Stream selection and frame order in bags."""

import cv2
import numpy as np
import pytest
from support import recordings
from support.recordings import (
    FIRST_NS,
    MESSAGE_FACTORY,
    PERIOD_NS,
    assert_pairs_match_scene,
    create_stereo_messages,
    read_pairs,
    render_views,
)

from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.errors import SettingsError, SourceError
from stereosal_ros.recordings.base import Selection
from stereosal_ros.recordings.source import open_source


@pytest.fixture
def write_bag(tmp_path):
    return lambda rows: recordings.write_mcap(tmp_path / "a.mcap", rows)


def create_messages_for_topics(*topics):
    """Yield one message for each topic, of the type that the topic name implies."""
    for topic in topics:
        header = MESSAGE_FACTORY.create_header(
            FIRST_NS, "depth" if "depth/image_rect_raw" in topic else "camera"
        )
        if topic.endswith("info"):
            message = MESSAGE_FACTORY.create_camera_info(header, recordings.CAMERAS.left)
        elif topic.endswith(("compressed", "compressedDepth", "zstd")):
            png = cv2.imencode(".png", render_views(0)[0])[1].ravel()
            message = MESSAGE_FACTORY.create(
                "sensor_msgs/CompressedImage", header=header, format="png", data=png
            )
        else:
            message = MESSAGE_FACTORY.create_image(header, render_views(0)[0])
        yield topic, message, FIRST_NS


#: For each driver: the expected image topic, the expected camera_info topic, and its other topics.
DRIVER_TOPICS = {
    "stereo_image_proc": (
        "/stereo/{}/image_rect_color",
        "/stereo/{}/camera_info",
        *("/stereo/{}/" + name for name in ("image_raw", "image_rect", "image_rect_color/compressed")),
    ),
    "ZED": (
        "/zed/zed_node/{}/color/rect/image",
        "/zed/zed_node/{}/color/rect/camera_info",
        "/zed/zed_node/{}/gray/rect/image",
        "/zed/zed_node/{}/color/raw/image",
        "/zed/zed_node/{}/color/raw/camera_info",
        "/zed/zed_node/depth/depth_registered",
    ),
    "ZED before 5.1": (
        "/zed/zed_node/{}/image_rect_color",
        "/zed/zed_node/{}/camera_info",
        "/zed/zed_node/{}_raw/image_raw_color",
        "/zed/zed_node/{}_raw/camera_info",
        "/zed/zed_node/rgb/image_rect_color",
    ),
    "RealSense": (
        "/camera/camera/{}/image_rect_raw",
        "/camera/camera/{}/camera_info",
        "/camera/camera/color/image_raw",
        "/camera/camera/depth/image_rect_raw",
    ),
    "OAK": ("/oak/{}/image_raw", "/oak/{}/camera_info", "/oak/rgb/image_raw", "/oak/stereo/image_raw"),
    "MultiSense": (
        "/multisense/{}/image_rect",
        "/multisense/{}/image_rect/camera_info",
        "/multisense/{}/image_mono",
        "/multisense/{}/image_mono/camera_info",
        "/multisense/left/image_rect_color",
        "/multisense/left/depth",
    ),
    "all transports": (
        "/rig/{}/image_raw",
        "/rig/{}/camera_info",
        *(f"/rig/{{}}/image_raw/{transport}" for transport in ("compressed", "compressedDepth", "zstd")),
    ),
    "compressed transports": (
        "/{}/image_raw/compressed",
        "/{}/camera_info",
        "/{}/image_raw/compressedDepth",
        "/{}/image_raw/zstd",
        "/{}/image_rect/zstd",
    ),
    "compressed": ("/{}/image_raw/compressed", "/{}/camera_info"),
    "EuRoC": ("/{}/image_raw", "/{}/camera_info"),
    "on an arm": ("/left_arm/{}/image", "/left_arm/{}/camera_info"),
    "flat": ("/{}_image", "/{}_info"),
    "no leading slash": ("stereo/{}/image_rect", "stereo/{}/camera_info"),
}


@pytest.mark.parametrize("rig", DRIVER_TOPICS)
def test_select_streams_with_driver_topics_finds_images_and_camera_infos(rig, write_bag):
    sides = {"RealSense": ("infra1", "infra2"), "EuRoC": ("cam0", "cam1")}.get(rig, ("left", "right"))
    source, pairs = read_pairs(
        write_bag(
            create_messages_for_topics(*{name.format(side) for name in DRIVER_TOPICS[rig] for side in sides})
        )
    )
    images, infos = (
        ["/" + name.format(side).lstrip("/") for side in sides] for name in DRIVER_TOPICS[rig][:2]
    )
    assert (source.streams, source.calibration_sources, len(pairs)) == (("stereo", *images), infos, 1)


def test_select_streams_with_two_rigs_lists_both_unless_left_is_set(write_bag):
    path = write_bag(
        create_messages_for_topics(
            *(f"/{rig}/{side}/image" for rig in ("head", "hand") for side in ("left", "right"))
        )
    )
    with pytest.raises(SourceError, match="/hand/left/image with /hand/right/image, /head/left/image with"):
        read_pairs(path)
    with pytest.raises(SourceError, match="no image topic /head/image: choose from /hand/left/image, "):
        read_pairs(path, Selection(left="/head/image"))
    for selection in (Selection(left="head/left/image"), Selection(node_topics={"left": "head/left/image"})):
        assert read_pairs(path, selection)[0].streams.right == "/head/right/image"


def test_node_topics_override_stream_priority(write_bag):
    path = write_bag(
        create_messages_for_topics(
            *(f"/s/{side}/image_{variant}" for variant in ("raw", "rect") for side in ("left", "right"))
        )
    )
    topics = {"left": "left/image_raw", "right": "right/image_raw", "depth": "depth/image_rect"}
    source, _ = read_pairs(path, Selection(node_topics=topics))
    assert source.streams == ("stereo", "/s/left/image_raw", "/s/right/image_raw")


def test_single_camera_selects_depth_only_if_registered(write_bag):
    topics = ["/camera/color/image_raw", "/camera/color/camera_info", "/camera/depth/image_rect_raw"]
    source, _ = read_pairs(write_bag(create_messages_for_topics(*topics)))
    assert (source.streams.layout, source.calibration_sources) == ("single", [topics[1]])
    assert "give --depth" in source.recording.notes[0]
    aligned = "/camera/aligned_depth_to_color/image_raw"
    assert read_pairs(write_bag(create_messages_for_topics(*topics, aligned)))[0].streams == (
        "depth",
        topics[0],
        aligned,
    )


def test_depth_with_the_same_frame_id_but_other_intrinsics_is_not_selected(write_bag):
    rows = list(
        create_messages_for_topics("/color/image", "/color/camera_info", "/depth/image", "/depth/camera_info")
    )
    assert read_pairs(write_bag(rows))[0].streams.layout == "depth"
    rows[-1][1].k[0] = rows[-1][1].p[0] = 130
    source, _ = read_pairs(write_bag(rows))
    assert source.streams.layout == "single"
    assert "not registered" in source.recording.notes[0]


def test_exchanged_image_topics_keep_their_own_camera_infos(write_bag):
    path = write_bag(create_messages_for_topics("/left_image", "/right_image", "/left_info", "/right_info"))
    source, _ = read_pairs(path, Selection(left="/right_image", right="/left_image"))
    assert source.calibration_sources == ["/right_info", "/left_info"]


@pytest.mark.parametrize(
    ("stamp_ns", "sides"), [(0, ("left", "right")), (0, ("right",)), (5, ("left", "right"))]
)
def test_unset_header_stamps_are_replaced_by_log_times(stamp_ns, sides, write_bag):
    rows = list(create_stereo_messages(5))
    for topic, message, _ in rows:
        if topic.split("/")[1] in sides:
            message.header = MESSAGE_FACTORY.create_header(stamp_ns, "camera")
    source, pairs = read_pairs(write_bag(rows))
    assert_pairs_match_scene(pairs, range(5))
    assert [pair[0] for pair in pairs] == recordings.create_stamps(5)
    assert "log times are used" in source.recording.notes[0]


@pytest.mark.parametrize("encoding", ["cdr", "ros1"])
def test_disparity_image_gives_pixels_holes_and_the_baseline(encoding, tmp_path):
    header, values = MESSAGE_FACTORY.create_header(FIRST_NS, "camera"), np.full((120, 160), 8, np.float32)
    values[0, 0] = -1
    message = MESSAGE_FACTORY.create(
        "stereo_msgs/DisparityImage",
        header=header,
        image=MESSAGE_FACTORY.create_image(header, values),
        valid_window=MESSAGE_FACTORY.create_roi(160, 120),
        f=200.0,
        t=0.1,
        min_disparity=0.0,
        max_disparity=63.0,
        delta_d=1 / 16,
    )
    rows = [
        *create_messages_for_topics("/left/image_rect", "/left/camera_info"),
        ("/output", message, FIRST_NS),
    ]
    path = recordings.write_mcap(tmp_path / "a.mcap", rows, encoding)
    assert read_pairs(path)[0].streams == ("single", "/left/image_rect", None)
    with open_source(path, Selection(disparity="/output")) as source:
        (frame,) = source.iter_stereo_frames()
        published_camera = list(source.iter_frames())[-1].cameras["right"]
    assert (frame.cameras.right.p[3], published_camera.p[3]) == pytest.approx((-20, -20))
    assert frame.decode()[1][0, :2] == pytest.approx([np.nan, 8], nan_ok=True)
    with pytest.raises(SourceError, match="give it as --disparity"):
        read_pairs(path, Selection(depth="/output"))


def test_explicit_layout_overrides_detection(write_bag):
    path = write_bag(create_stereo_messages(1))
    assert read_pairs(path, None, StreamSettings(layout="single"))[0].streams == (
        "single",
        recordings.TOPICS[0],
        None,
    )
    with pytest.raises(SourceError, match="layout is depth"):
        read_pairs(path, None, StreamSettings(layout="depth"))
    with pytest.raises(SourceError, match="layout is stereo, but no image topic"):
        read_pairs(write_bag(create_messages_for_topics("/image")), None, StreamSettings(layout="stereo"))


def test_wide_image_is_split_only_if_its_halves_correlate(write_bag):
    topics = ["/image_raw", None, "/left/camera_info", "/right/camera_info"]
    with open_source(
        write_bag(create_stereo_messages(2, topics, lambda index: [np.hstack(render_views(index))]))
    ) as source:
        assert [pair.cameras for pair in source.iter_stereo_frames()] == [recordings.CAMERAS] * 2
        assert_pairs_match_scene([(0, *pair.decode()) for pair in source.iter_stereo_frames()], range(2))
    wide_image = np.hstack([render_views(0)[0], render_views(0)[0][::-1, ::-1]])
    with pytest.raises(SourceError, match="one view or two"):
        read_pairs(write_bag([("/image_raw", recordings.create_image_message(FIRST_NS, wide_image), 0)]))


def test_bag_without_images_raises_error_that_lists_topics(write_bag):
    with pytest.raises(SourceError, match="contains 1 sensor_msgs/msg/CameraInfo on /camera_info"):
        read_pairs(write_bag(create_messages_for_topics("/camera_info")))


def test_topic_logged_minutes_later_is_paired_by_header_stamp(write_bag):
    rows = [
        (topic, message, log_time_ns + 300 * 10**9 * ("right" in topic))
        for topic, message, log_time_ns in create_stereo_messages(40)
    ]
    assert_pairs_match_scene(read_pairs(write_bag(sorted(rows, key=lambda row: row[2])))[1], range(40))


def test_looping_stamps_yield_every_repetition(write_bag):
    repeated_rows = [
        (topic, message, log_time_ns + repetition * 40 * PERIOD_NS)
        for repetition in range(2)
        for topic, message, log_time_ns in create_stereo_messages(40)
    ]
    assert_pairs_match_scene(read_pairs(write_bag(repeated_rows))[1], [*range(40)] * 2)


@pytest.mark.parametrize("outlier_ns", [0, 2 * 10**18])
def test_outlier_stamp_drops_only_its_pair(outlier_ns, write_bag):
    rows = list(create_stereo_messages(40, recordings.TOPICS[:2]))
    rows[4][1].header = MESSAGE_FACTORY.create_header(outlier_ns, "camera")
    assert_pairs_match_scene(read_pairs(write_bag(rows))[1], [0, 1, *range(3, 40)])


def test_single_late_camera_info_applies_to_every_frame(write_bag):
    rows = list(create_stereo_messages(3))
    with open_source(write_bag(row for row in rows if "image" in row[0] or row[2] == rows[-1][2])) as source:
        assert [pair.cameras for pair in source.iter_stereo_frames()] == [recordings.CAMERAS] * 3


def test_changed_camera_info_applies_from_its_stamp(write_bag):
    rows = list(create_stereo_messages(3))
    rows[-4][1].p[0] = 300
    with open_source(write_bag(rows)) as source:
        assert [pair.cameras.left.p[0] for pair in source.iter_stereo_frames()] == [200, 200, 300]


@pytest.mark.parametrize("skew_ns", [-20_000, 0, 20_000])
def test_time_range_with_skewed_stamps_keeps_pairs_complete(skew_ns, write_bag):
    rows = list(create_stereo_messages(10, recordings.TOPICS[:2]))
    for _, message, stamp_ns in rows[1::2]:
        message.header = MESSAGE_FACTORY.create_header(stamp_ns + skew_ns, "camera")
    with open_source(write_bag(rows), Selection(start=0.3, end=0.7)) as source:
        assert len(list(source.iter_frames())) == 8
        assert [pair.left.stamp_ns for pair in source.iter_stereo_frames()] == recordings.create_stamps(10)[
            3:7
        ]
    with pytest.raises(SettingsError, match="end=1 must be after start=2"):
        Selection(start=2, end=1)
