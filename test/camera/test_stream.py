import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stereosal_ros.camera.frames import Frame
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.camera.stream import StereoStream
from stereosal_ros.camera.synchronizer import QUEUE_LENGTH
from stereosal_ros.errors import CalibrationError, SettingsError

MILLISECOND_NS = 1_000_000
START_NS = 1_700_000_000 * 10**9


def fail_on_decode():
    raise AssertionError("the stream must not decode")


def add_frame(stream, side, stamp_ns, name=""):
    return stream.add_frame(side, Frame(stamp_ns, name, fail_on_decode))


def send_frames(stream, indices, rate=30, skew_ns=0, lost=()):
    """Return the indices of the left and right frame of each pair to process."""
    pairs = [
        add_frame(stream, side, START_NS + round(index * 1e9 / rate) + delay_ns, str(index))
        for index in indices
        for side, delay_ns in (("left", 0), ("right", skew_ns))
        if (side, index) not in lost
    ]
    return [(int(pair.left.frame_id), int(pair.right.frame_id)) for pair in pairs if pair]


def create_stream(**settings):
    return StereoStream(StreamSettings(**settings))


@pytest.mark.parametrize("skew_ns", [0, 21_000, -12_000, 8 * MILLISECOND_NS, -14 * MILLISECOND_NS])
def test_small_skew_pairs_from_first_frame(skew_ns):
    stream = StereoStream()
    assert send_frames(stream, range(10), skew_ns=skew_ns) == [(n, n) for n in range(10)]
    assert stream.skew == pytest.approx(skew_ns / 1e9)
    assert not stream.drop_counts


@given(
    st.sampled_from([5, 30, 60, 120]),
    st.sampled_from([0.015, 0.05, 1.0]),
    st.sets(st.tuples(st.sampled_from(["left", "right"]), st.integers(2, 38))),
)
def test_lost_frame_does_not_shift_later_pairs(rate, tolerance, lost):
    stream = create_stream(pair_tolerance=tolerance)
    complete_indices = [n for n in range(40) if not {("left", n), ("right", n)} & lost]
    assert send_frames(stream, range(40), rate, skew_ns=20_000, lost=lost) == [
        (n, n) for n in complete_indices
    ]
    assert stream.drop_counts["unpaired"] == sum(stream.received_counts.values()) - 2 * len(complete_indices)


@pytest.mark.parametrize("rate", [30, 60, 90, 300])
def test_heavy_frame_loss_gives_no_wrong_pair(rate):
    rng = np.random.default_rng(rate)
    lost = {(side, n) for n in range(2, 600) for side in ("left", "right") if rng.random() < 0.6}
    complete_indices = [n for n in range(600) if not {("left", n), ("right", n)} & lost]
    assert send_frames(StereoStream(), range(600), rate, lost=lost) == [(n, n) for n in complete_indices]


def test_delayed_camera_is_paired_from_queue():
    stream = StereoStream()
    assert not any(add_frame(stream, "left", START_NS + n * 33 * MILLISECOND_NS) for n in range(20))
    assert all(add_frame(stream, "right", START_NS + n * 33 * MILLISECOND_NS) for n in range(20))


def test_queue_length_is_bounded_without_right_frames():
    stream = StereoStream()
    send_frames(stream, range(500), lost={("right", n) for n in range(500)})
    assert stream.drop_counts["unpaired"] == 500 - QUEUE_LENGTH
    assert "no right images" in stream.diagnose_sync_failure()
    stream.flush()
    assert stream.drop_counts["unpaired"] == 500


def test_backward_time_jump_resets_queues_and_throttle():
    stream = create_stream(max_rate=10)
    first_pairs = send_frames(stream, range(20), lost={("right", 18), ("right", 19)})
    assert send_frames(stream, range(18)) == first_pairs == [(n, n) for n in range(0, 18, 3)]
    assert stream.time_jump_count == 1
    add_frame(stream, "left", START_NS + 10**9)
    assert add_frame(stream, "right", START_NS + 10**9).time_jump_count == 1


@pytest.mark.parametrize(
    ("stamp_ns", "cause", "message_fragment"), [(0, "zero_stamp", "zero"), (5, "repeated_stamp", "advance")]
)
def test_constant_stamps_are_dropped_and_diagnosed(stamp_ns, cause, message_fragment):
    stream = StereoStream()
    pairs = [add_frame(stream, side, stamp_ns) for _ in range(10) for side in ("left", "right")]
    assert sum(pair is not None for pair in pairs) == 1
    assert stream.drop_counts == {cause: 18}
    assert message_fragment in stream.diagnose_sync_failure()


def test_single_zero_stamp_is_not_a_time_jump():
    stream = StereoStream()
    send_frames(stream, range(3))
    assert add_frame(stream, "left", 0) is add_frame(stream, "right", 0) is None
    assert send_frames(stream, [3]) == [(3, 3)]
    assert stream.time_jump_count == 0


def test_unsynchronized_cameras_are_diagnosed_with_skew():
    stream = StereoStream()
    assert stream.diagnose_sync_failure() == "no images arrive"
    assert send_frames(stream, range(50), rate=10, skew_ns=40 * MILLISECOND_NS) == []
    assert "40.0 ms apart, and 15.0 ms is allowed" in stream.diagnose_sync_failure()
    assert (
        len(send_frames(create_stream(pair_tolerance=0.044), range(50), rate=10, skew_ns=40 * MILLISECOND_NS))
        == 50
    )


def test_stopped_stream_diagnosis_ignores_earlier_drops():
    stream = StereoStream()
    for _ in range(5):
        add_frame(stream, "left", 0)
    send_frames(stream, range(2))
    assert stream.diagnose_sync_failure() == "the images have stopped"
    send_frames(stream, range(2, 9), lost={("right", n) for n in range(9)})
    assert "no right images" in stream.diagnose_sync_failure()


def test_frame_skip_drops_pairs_after_each_processed_pair():
    stream = create_stream(frame_skip=2)
    assert send_frames(stream, range(9)) == [(0, 0), (3, 3), (6, 6)]
    assert (stream.pair_count, stream.drop_counts) == (9, {"frame_skip": 6})


@pytest.mark.parametrize(
    ("max_rate", "expected_count"), [(1, 10), (10, 100), (20, 200), (30, 300), (100, 300)]
)
def test_max_rate_is_met_despite_jitter(max_rate, expected_count):
    stream = create_stream(max_rate=max_rate, layout="single")
    pairs = [
        add_frame(stream, "left", START_NS + n * 33_333_333 + (n * 7 % 5 - 2) * MILLISECOND_NS // 4)
        for n in range(300)
    ]
    assert sum(pair is not None for pair in pairs) == expected_count


def test_max_rate_allows_no_burst_after_pause():
    assert send_frames(create_stream(max_rate=10), [0, *range(90, 97)]) == [(n, n) for n in (0, 90, 93, 96)]


@pytest.mark.parametrize(
    ("rectify", "topic", "is_raw"),
    [
        ("auto", "/stereo/left/image_rect", False),
        ("auto", "/zed/zed_node/left/color/rect/image", False),
        ("auto", "/camera/infra1/image_rect_raw", False),
        ("auto", "/oak/left/image_raw", True),
        (True, "/left/image_rect", True),
        ("off", "/left/image_raw", False),
    ],
)
def test_rectify_auto_follows_topic_name(rectify, topic, is_raw):
    stream = StereoStream(StreamSettings(rectify=rectify, layout="side_by_side"), topic)
    assert add_frame(stream, "left", START_NS).is_raw is is_raw


def test_invalid_settings_keep_previous_settings(tmp_path):
    stream = create_stream(frame_skip=1)
    with pytest.raises(CalibrationError, match="No such file"):
        stream.settings = StreamSettings(calibration_file=str(tmp_path / "absent.yaml"))
    with pytest.raises(SettingsError, match="frame_skip"):
        stream.settings = stream.settings.replace(frame_skip=-1)
    assert stream.settings == StreamSettings(frame_skip=1)


def test_calibration_file_is_read_again_only_on_request(tmp_path):
    path = tmp_path / "calib.txt"
    text = "P2: {0} 0 320 0 0 {0} 240 0 0 0 1 0\nP3: {0} 0 320 -50 0 {0} 240 0 0 0 1 0"
    path.write_text(text.format(500))
    stream = create_stream(calibration_file=str(path))
    path.write_text(text.format(600))
    stream.settings = stream.settings.replace(frame_skip=1)
    assert stream.cameras.left.projection[0, 0] == 500
    stream.apply_settings(stream.settings, reload_calibration=True)
    assert stream.cameras.left.projection[0, 0] == 600
    path.write_text("P2: 1")
    with pytest.raises(CalibrationError):
        stream.apply_settings(stream.settings, reload_calibration=True)
    assert stream.cameras.left.projection[0, 0] == 600
