"""Round trips through every bag format."""

import shutil
import sqlite3
from contextlib import closing
from functools import partial

import pytest
from support import recordings
from support.recordings import assert_pairs_match_scene, create_stereo_messages, read_pairs

from stereosal_ros.errors import SourceError
from stereosal_ros.recordings.source import open_source

BAG_WRITERS = {
    "plain.bag": recordings.write_ros1,
    "bz2.bag": partial(recordings.write_ros1, compression="bz2"),
    "lz4.bag": partial(recordings.write_ros1, compression="lz4"),
    "mcap": recordings.write_ros2,
    "mcap-zstd-chunks": partial(recordings.write_ros2, compression="storage"),
    "mcap-zstd-file": partial(recordings.write_ros2, compression="file"),
    "db3": partial(recordings.write_ros2, storage="sqlite3"),
    "db3-zstd-file": partial(recordings.write_ros2, storage="sqlite3", compression="file"),
    "db3-zstd-messages": partial(recordings.write_ros2, storage="sqlite3", compression="message"),
    "humble #1?.db3": recordings.write_humble_database,
    "lz4.mcap": partial(recordings.write_mcap, compression="lz4"),
    "ros1.mcap": partial(recordings.write_mcap, encoding="ros1"),
    "unchunked.mcap": partial(recordings.write_mcap, use_chunking=False),
    "no-statistics.mcap": partial(recordings.write_mcap, use_statistics=False),
    "renamed.dat": recordings.write_mcap,
}


@pytest.mark.parametrize("name", BAG_WRITERS)
def test_bag_of_each_format_yields_its_frames_and_calibration(name, tmp_path):
    path = BAG_WRITERS[name](tmp_path / name, create_stereo_messages(5))
    original_files = sorted(tmp_path.rglob("*"))
    with open_source(path) as source:
        assert [pair.cameras for pair in source.iter_stereo_frames()] == [recordings.CAMERAS] * 5
    source, pairs = read_pairs(path)
    assert_pairs_match_scene(pairs, range(5))
    assert [pair[0] for pair in pairs] == recordings.create_stamps(5)
    assert (source.frame_count, source.recording.read_errors) == (5, [])
    assert sorted(tmp_path.rglob("*")) == original_files


@pytest.mark.parametrize("name", [name for name in BAG_WRITERS if "." not in name])
def test_bag_without_valid_metadata_or_directory_is_read(name, tmp_path):
    directory = BAG_WRITERS[name](tmp_path / name, create_stereo_messages(3))
    assert_pairs_match_scene(read_pairs(directory / "metadata.yaml")[1], range(3))
    (directory / "metadata.yaml").write_text("rosbag2_bagfile_information: [")
    assert_pairs_match_scene(read_pairs(directory)[1], range(3))
    (directory / "metadata.yaml").unlink()
    assert_pairs_match_scene(read_pairs(directory)[1], range(3))
    assert_pairs_match_scene(read_pairs(next(directory.iterdir()))[1], range(3))


def write_parts(directory, name, write):
    rows = list(create_stereo_messages(9))
    directory.mkdir()
    for part in range(12):
        write(directory / name.format(part), rows[3 * part : 3 * part + 3])
    return directory


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("run_{}.mcap", recordings.write_mcap),
        ("{0}_run_2026_12_01-10_{0:02}_35.mcap", recordings.write_mcap),
        ("run_{}.db3", recordings.write_humble_database),
        ("run_2024-05-01-10-00-{0:02}_{0}.bag", recordings.write_ros1),
    ],
)
def test_split_bag_is_read_in_order_with_pairs_across_parts(name, write, tmp_path):
    assert_pairs_match_scene(read_pairs(write_parts(tmp_path / "bag", name, write))[1], range(9))


def test_split_bag_with_missing_and_empty_parts_reports_them(tmp_path):
    directory = write_parts(tmp_path / "bag", "run_{}.mcap", recordings.write_mcap)
    file_names = [f"bag/run_{part}.mcap" for part in range(14)]
    (directory / "metadata.yaml").write_text(
        f"rosbag2_bagfile_information:\n  relative_file_paths: {file_names}"
    )
    (directory / "run_12.mcap").touch()
    source, pairs = read_pairs(directory)
    assert_pairs_match_scene(pairs, range(9))
    assert source.recording.read_errors == ["run_13.mcap is missing", "run_12.mcap is empty"]


def test_split_bag_whose_seconds_wrap_is_read_by_index_and_reports_a_missing_part(tmp_path):
    rows = list(create_stereo_messages(4))
    for part, time in enumerate(("15_35", "15_55", "16_15", "16_35")):
        recordings.write_mcap(
            tmp_path / f"{part}_walk_2026_12_01-10_{time}.mcap", rows[4 * part : 4 * part + 4]
        )
    (tmp_path / "._0_walk_2026_12_01-10_15_35.mcap").write_text("AppleDouble metadata")
    assert_pairs_match_scene(read_pairs(tmp_path)[1], range(4))
    (tmp_path / "1_walk_2026_12_01-10_15_55.mcap").unlink()
    assert read_pairs(tmp_path)[0].recording.read_errors == [
        "the part after 0_walk_2026_12_01-10_15_35.mcap is missing"
    ]


def test_parts_without_index_are_read_in_the_order_of_the_metadata(tmp_path):
    rows, names = list(create_stereo_messages(2)), ["noon.mcap", "evening.mcap"]
    for part, name in enumerate(names):
        recordings.write_mcap(tmp_path / name, rows[4 * part : 4 * part + 4])
    (tmp_path / "metadata.yaml").write_text(f"rosbag2_bagfile_information:\n  relative_file_paths: {names}")
    assert_pairs_match_scene(read_pairs(tmp_path)[1], range(2))


def test_directory_with_separate_bags_is_rejected(tmp_path):
    for number in (1, 2):
        recordings.write_ros1(tmp_path / f"trial_{number}.bag", create_stereo_messages(1))
    with pytest.raises(SourceError, match=r"separate bags.*trial_1.bag, trial_2.bag"):
        read_pairs(tmp_path)


def test_write_ahead_log_is_read_without_modifying_the_bag(tmp_path):
    with closing(sqlite3.connect(tmp_path / "live.db3")) as database:
        database.execute("PRAGMA journal_mode=WAL")
        recordings.fill_humble_database(database, create_stereo_messages(3))
        (tmp_path / "copy").mkdir()
        for name in ("live.db3", "live.db3-wal"):
            shutil.copy(tmp_path / name, tmp_path / "copy")
    original_files = {file: file.read_bytes() for file in (tmp_path / "copy").iterdir()}
    assert_pairs_match_scene(read_pairs(tmp_path / "copy")[1], range(3))
    assert {file: file.read_bytes() for file in (tmp_path / "copy").iterdir()} == original_files


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "is empty"),
        (bytes(5000), "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is not a bag"),
        (b"#ROSRECORD V1.2\n", "older than format 2.0"),
        (b"#ROSBAG V2.0\n", "no complete Image.*truncated"),
    ],
)
def test_invalid_bag_file_is_rejected_with_the_reason(content, reason, tmp_path):
    (tmp_path / "a.bag").write_bytes(content)
    with pytest.raises(SourceError, match=reason):
        read_pairs(tmp_path / "a.bag")


def test_foreign_database_or_encoding_is_rejected_with_the_reason(tmp_path):
    with closing(sqlite3.connect(tmp_path / "map.db3")) as database:
        database.execute("CREATE TABLE nodes(id)")
    with pytest.raises(SourceError, match="a database, but not a ROS 2 bag"):
        read_pairs(tmp_path / "map.db3")
    with pytest.raises(SourceError, match="encoded as 'json'"):
        read_pairs(recordings.write_mcap(tmp_path / "a.mcap", create_stereo_messages(1), encoding="json"))
