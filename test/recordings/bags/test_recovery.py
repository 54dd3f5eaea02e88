"""A truncated or corrupt bag yields exactly its complete frames, and reports a read error."""

import struct
from functools import partial

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from support import recordings
from support.recordings import assert_pairs_match_scene, create_stereo_messages, read_pairs, render_views

from stereosal_ros.errors import StereosalError
from stereosal_ros.recordings.bags.storage_ros1 import ROS1_MAGIC

FRAME_COUNT = 8
UNCOMPRESSED_WRITERS = {
    "a.bag": recordings.write_ros1,
    "a.mcap": recordings.write_mcap,
    "unchunked.mcap": partial(recordings.write_mcap, use_chunking=False),
}
COMPRESSED_OR_SQLITE_WRITERS = {
    "a.db3": recordings.write_humble_database,
    "lz4.bag": partial(recordings.write_ros1, compression="lz4"),
    "bz2.bag": partial(recordings.write_ros1, compression="bz2"),
    "lz4.mcap": partial(recordings.write_mcap, compression="lz4"),
    "zstd.mcap": partial(recordings.write_mcap, compression="zstd"),
}


class BagFiles(dict):
    def __repr__(self):
        return "bags"  # Hypothesis prints its arguments.


@pytest.fixture(scope="module")
def bag_files(tmp_path_factory):
    """The bytes of a bag of each format, and a path to write them to."""
    directory = tmp_path_factory.mktemp("bags")
    return BagFiles(
        (name, (write(directory / name, create_stereo_messages(FRAME_COUNT)).read_bytes(), directory / name))
        for name, write in (UNCOMPRESSED_WRITERS | COMPRESSED_OR_SQLITE_WRITERS).items()
    )


@pytest.mark.parametrize("name", UNCOMPRESSED_WRITERS)
@pytest.mark.parametrize("zero_count", [0, 100_000])
@given(fraction=st.floats(0.15, 0.9999))
def test_truncated_uncompressed_bag_yields_exactly_the_complete_frames(bag_files, name, zero_count, fraction):
    data, path = bag_files[name]
    truncated_data = data[: int(fraction * len(data))]
    path.write_bytes(truncated_data + bytes(zero_count))
    source, pairs = read_pairs(path)
    assert_pairs_match_scene(
        pairs, [index for index in range(FRAME_COUNT) if render_views(index)[1].tobytes() in truncated_data]
    )
    assert source.recording.read_errors[0].startswith(f"{name} is truncated at byte")


@pytest.mark.parametrize("name", COMPRESSED_OR_SQLITE_WRITERS)
@pytest.mark.parametrize("zero_count", [0, 100_000])
@pytest.mark.parametrize("fraction", [0.45, 0.6, 0.8, 0.999])
def test_truncated_compressed_or_sqlite_bag_yields_the_decodable_frames(
    bag_files, name, zero_count, fraction
):
    data, path = bag_files[name]
    path.write_bytes(data[: int(fraction * len(data))] + bytes(zero_count))
    source, pairs = read_pairs(path)
    # A bzip2 block is as long as a chunk here, so a truncated chunk is lost completely.
    assert len(pairs) >= int(fraction * FRAME_COUNT) - (2 if "bz2" in name else 1)
    assert_pairs_match_scene(pairs, range(len(pairs)))
    assert "truncated" in source.recording.read_errors[0]


def test_truncated_zstd_file_is_recovered_unless_the_uncompressed_file_exists(bag_files, tmp_path):
    small_window = zstandard.ZstdCompressionParameters.from_level(1, window_log=12)
    compressed_data = zstandard.ZstdCompressor(compression_params=small_window).compress(
        bag_files["a.mcap"][0]
    )
    (tmp_path / "a.mcap.zstd").write_bytes(compressed_data[: len(compressed_data) * 3 // 4])
    source, pairs = read_pairs(tmp_path)
    assert len(pairs) >= 3
    assert_pairs_match_scene(pairs, range(len(pairs)))
    assert "truncated" in source.recording.read_errors[0]
    (tmp_path / "a.mcap").write_bytes(bag_files["a.mcap"][0])
    assert_pairs_match_scene(read_pairs(tmp_path)[1], range(FRAME_COUNT))


def test_database_without_interior_pages_yields_its_leaf_rows(tmp_path):
    def render_scene(index):
        return [np.full((50, 60), index % 250 + 1, np.uint8)] * 2

    path = recordings.write_humble_database(
        tmp_path / "long.db3", create_stereo_messages(400, recordings.TOPICS[:2], render_scene)
    )
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2])
    _, pairs = read_pairs(path)
    assert 195 <= len(pairs) <= 200
    assert all(np.array_equal(right, render_scene(index)[1]) for index, (_, _, right) in enumerate(pairs))


def test_unclosed_ros1_chunk_yields_its_complete_frames(tmp_path):
    data = bytearray(
        recordings.write_ros1(tmp_path / "a.bag", create_stereo_messages(3), chunk_bytes=1 << 30).read_bytes()
    )
    chunk_offset = len(ROS1_MAGIC) + 4096
    length_offset = chunk_offset + 4 + struct.unpack_from("<I", data, chunk_offset)[0]
    end = length_offset + 4 + struct.unpack_from("<I", data, length_offset)[0]
    for offset in (length_offset, data.index(b"size=", chunk_offset) + 5, data.index(b"index_pos=") + 10):
        data[offset : offset + 4] = bytes(4)
    (tmp_path / "a.bag.active").write_bytes(data[: end - 1000])
    assert_pairs_match_scene(read_pairs(tmp_path / "a.bag.active")[1], range(2))


def test_corrupt_chunk_drops_only_its_own_frames(bag_files):
    data, path = bag_files["zstd.mcap"]
    second_chunk = data.index(zstandard.FRAME_HEADER, data.index(zstandard.FRAME_HEADER) + 1)
    path.write_bytes(data[:second_chunk] + b"junk" + data[second_chunk + 4 :])
    source, pairs = read_pairs(path)
    assert_pairs_match_scene(pairs, [0, 1, 5, 6, 7])
    assert "corrupt chunk at byte" in source.recording.read_errors[0]


@pytest.mark.parametrize("name", ["a.bag", "a.mcap", "a.db3", "lz4.bag", "zstd.mcap"])
@given(seed=st.integers(0, 10**6), is_truncated=st.booleans())
def test_corrupt_structure_yields_frames_or_a_one_line_error(bag_files, name, seed, is_truncated):
    data, path = bag_files[name]
    corrupt_data, rng = np.frombuffer(data, np.uint8).copy(), np.random.default_rng(seed)
    # Most headers and indices are near the start and the end of the file.
    corrupt_data[rng.integers(-3000, 9000, 12)] = rng.integers(0, 256, 12)
    path.write_bytes(corrupt_data.tobytes()[: -5000 if is_truncated else None])
    try:
        assert len(read_pairs(path)[1]) <= 2 * FRAME_COUNT
    except StereosalError as error:
        assert "\n" not in str(error)
