"""Camera poses from a bag's TF and pose topics."""

import pytest
from support import recordings
from support.poses import (
    create_driving_rows,
)
from support.recordings import PERIOD_NS

from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.errors import SourceError
from stereosal_ros.offline.replay import replay
from stereosal_ros.offline.writers.writer_set import WriterSet
from stereosal_ros.pipeline.pose_source import POSE_LATE, POSE_MISSING
from stereosal_ros.recordings.base import Selection
from stereosal_ros.recordings.source import open_source

FRAME_COUNT = 4
#: The camera is 0.2 m ahead of a robot that moves at 1 m/s.
EXPECTED_POSITIONS = [0.2, 0.3, 0.4, 0.5]


def read_poses(path, selection=None, **settings):
    with open_source(path, selection, StreamSettings(**settings)) as source:
        return source, [frame.pose for frame in source.iter_stereo_frames()]


@pytest.mark.parametrize("encoding", ["cdr", "ros1"])
@pytest.mark.parametrize(
    "settings",
    [{"world_frame": "odom"}, {"pose_topic": "odom"}, {"pose_topic": "/pose", "pose_frame": "base"}],
)
def test_pose_is_interpolated_at_each_image_stamp(encoding, settings, tmp_path):
    rows = [row for row in create_driving_rows() if row[0] != "/tf" or "world_frame" in settings]
    _, poses = read_poses(recordings.write_mcap(tmp_path / "a.mcap", rows, encoding), **settings)
    assert [pose.matrix[0, 3] for pose in poses] == pytest.approx(EXPECTED_POSITIONS)
    assert poses[0].matrix[:3, 2] == pytest.approx([1, 0, 0])


def test_tf_logged_minutes_after_the_images_still_gives_poses(tmp_path):
    path = recordings.write_mcap(tmp_path / "a.mcap", create_driving_rows(log_delay_ns=300 * 10**9))
    _, poses = read_poses(path, Selection(start=0.1), world_frame="odom")
    assert [pose.matrix[0, 3] for pose in poses] == pytest.approx(EXPECTED_POSITIONS[1:])


def test_looping_bag_gives_each_repetition_its_own_poses(tmp_path):
    rows = [
        (topic, message, log_time_ns + repetition * 21 * PERIOD_NS)
        for repetition in range(2)
        for topic, message, log_time_ns in create_driving_rows(
            PERIOD_NS, 21, speed=1 + repetition, frame_count=20
        )
    ]
    _, poses = read_poses(recordings.write_mcap(tmp_path / "a.mcap", rows), world_frame="odom")
    expected = [0.2 + speed * index / 10 for speed in (1, 2) for index in range(20)]
    assert [pose.matrix[0, 3] for pose in poses] == pytest.approx(expected)


def test_missing_or_late_poses_drop_no_frame(tmp_path):
    path = recordings.write_mcap(tmp_path / "a.mcap", create_driving_rows(pose_count=2))
    assert [pose.diagnostic and pose.diagnostic.code for pose in read_poses(path, world_frame="odom")[1]] == [
        None,
        None,
        POSE_LATE,
        POSE_LATE,
    ]
    source, poses = read_poses(path, pose_topic="/absent")
    assert [pose.diagnostic.code for pose in poses] == [POSE_MISSING] * FRAME_COUNT
    assert "the bag has /pose, /robot/odom" in source.recording.notes[0]


def test_poses_are_read_only_if_a_setting_requests_them(tmp_path):
    path = recordings.write_mcap(tmp_path / "a.mcap", create_driving_rows())
    assert [(pose.matrix, pose.diagnostic) for pose in read_poses(path)[1]] == [(None, None)] * FRAME_COUNT
    with pytest.raises(SourceError, match="for a bag, set world_frame or pose_topic"):
        read_poses(path, Selection(poses="poses.txt"))


@pytest.mark.slow
def test_replay_uses_the_poses_and_reports_the_late_ones(tmp_path, monkeypatch):
    poses = []
    monkeypatch.setattr(WriterSet, "write", lambda _, output: poses.append(output.result.pose))
    path = recordings.write_mcap(tmp_path / "a.mcap", create_driving_rows(pose_count=3))
    (job_result,) = replay(path, tmp_path / "out", {"world_frame": "odom"})
    assert [pose[0, 3] for pose in poses[:3]] == pytest.approx(EXPECTED_POSITIONS[:3])
    assert [
        count for problem, count in job_result.result["problems"].items() if "no camera pose" in problem
    ] == [1]
