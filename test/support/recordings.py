"""Writes and reads recordings of every format, rendered from a small stereo scene."""

import csv
import json
import sqlite3
import time
from contextlib import closing
from functools import cache, partial

import cv2
import numpy as np
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter

from stereosal_ros.benchmarks import recording_writer
from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.io.images import write_image
from stereosal_ros.offline.writers.bag import MESSAGE_FACTORY
from stereosal_ros.recordings.source import open_source

WIDTH, HEIGHT = 160, 120
CALIBRATION = Calibration(200, 200, 80, 60, 0.1)
CAMERAS = StereoCameraModel.from_calibration(CALIBRATION, WIDTH, HEIGHT)
BALL_DISPARITY = 16
FIRST_NS, PERIOD_NS = 1_700_000_000_000_000_000, 100_000_000
TOPICS, write_ros1, write_ros2 = (
    recording_writer.TOPICS,
    recording_writer.write_ros1_bag,
    recording_writer.write_ros2_bag,
)
write_video = partial(recording_writer.write_video, fps=10, codec="FFV1")


def create_stamps(count):
    return [FIRST_NS + index * PERIOD_NS for index in range(count)]


def get_ball_center(index):
    return 60 + abs((index + 40) % 80 - 40), 60


@cache
def render_views(index):
    """Return the left and right view of a red ball that moves in front of a gray wall."""
    rng = np.random.default_rng(0)
    wall_texture, ball_texture = (
        cv2.GaussianBlur(rng.random((HEIGHT, 2 * WIDTH)), (0, 0), 1.2) for _ in range(2)
    )
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    u, v = get_ball_center(index)

    def render_view(wall_disparity, ball_disparity):
        dx = columns + ball_disparity - u
        ball = (2 * ball_texture[rows, dx + WIDTH] - 0.2)[..., None] * [255, 40, 40]
        background = (2 * wall_texture[rows, columns + wall_disparity] - 0.5)[..., None] * [200, 200, 200]
        return np.where((np.hypot(dx, rows - v) < 14)[..., None], ball, background).clip(0, 255).astype("u1")

    return render_view(0, 0), render_view(4, BALL_DISPARITY)


def create_image_message(stamp_ns, pixels, frame_id="camera"):
    return MESSAGE_FACTORY.create_image(MESSAGE_FACTORY.create_header(stamp_ns, frame_id), pixels)


def create_stereo_messages(count, topics=TOPICS, scene=render_views):
    return recording_writer.iter_stereo_messages(
        zip(create_stamps(count), map(scene, range(count)), strict=True), CAMERAS, topics
    )


def write_mcap(file, rows, encoding="cdr", compression="none", serialize=None, **options):
    """Write a single MCAP file without message definitions."""
    channels = {}
    serialize = serialize or (
        recording_writer.serialize_ros1 if encoding == "ros1" else recording_writer.serialize_cdr
    )
    with file.open("wb") as stream:
        writer = McapWriter(stream, 1 << 18, CompressionType[compression.upper()], **options)
        writer.start()
        for topic, message, log_time_ns in rows:
            if topic not in channels:
                message_type = message.__msgtype__.replace("/msg/", "/" if encoding == "ros1" else "/msg/")
                channels[topic] = writer.register_channel(
                    topic, encoding, writer.register_schema(message_type, "", b"")
                )
            writer.add_message(channels[topic], log_time_ns, serialize(message), log_time_ns)
        writer.finish()
    return file


def fill_humble_database(database, rows):
    """Create and fill Humble's tables, which contain no message definitions."""
    database.executescript(
        "CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT, serialization_format TEXT, "
        "offered_qos_profiles TEXT);"
        "CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER, data BLOB);"
        "CREATE INDEX timestamp_idx ON messages (timestamp ASC);"
    )
    topic_ids = {}
    for topic, message, log_time_ns in rows:
        if topic not in topic_ids:
            statement = "INSERT INTO topics VALUES (NULL, ?, ?, 'cdr', '')"
            topic_ids[topic] = database.execute(statement, (topic, message.__msgtype__)).lastrowid
        database.execute(
            "INSERT INTO messages VALUES (NULL, ?, ?, ?)",
            (topic_ids[topic], log_time_ns, recording_writer.serialize_cdr(message)),
        )
    database.commit()


def write_humble_database(file, rows):
    with closing(sqlite3.connect(file)) as database:
        fill_humble_database(database, rows)
    return file


def write_images(directory, count, side, name="{:04}.png"):
    directory.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        write_image(directory / name.format(index), render_views(index)[side])
    return directory


def read_pairs(path, selection=None, settings=None):
    """Return the source, and a (stamp_ns, left, right) tuple for each pair."""
    with open_source(path, selection, settings) as source:
        return source, [(pair.left.stamp_ns, *pair.decode()) for pair in source.iter_stereo_frames()]


def assert_pairs_match_scene(pairs, indices):
    assert len(pairs) == len(indices)
    for (_, left, right), index in zip(pairs, indices, strict=True):
        assert np.array_equal(left, render_views(index)[0])
        assert np.array_equal(right, render_views(index)[1])


def read_results(directory):
    """Return the content of run.json, and the rows of targets.csv."""
    with (directory / "targets.csv").open(newline="") as table:
        return json.loads((directory / "run.json").read_text()), list(csv.DictReader(table))


def count_written_rows(directory):
    table = directory / "targets.csv"
    return table.read_bytes().count(b"\n") - 1 if table.exists() else 0


def wait_until(predicate, timeout=300):
    deadline = time.monotonic() + timeout
    while not predicate():
        assert time.monotonic() < deadline, f"the predicate was not true within timeout={timeout} s"
        time.sleep(0.01)
