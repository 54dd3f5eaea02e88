"""`stereosal replay` from the command line, including interrupted runs."""

import errno
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from functools import partial

import cv2
import pytest
from rosbags.highlevel import AnyReader
from support import recordings
from support.recordings import count_written_rows, create_stereo_messages, read_results, wait_until
from typer.testing import CliRunner

from stereosal_ros.cli.main import app
from stereosal_ros.offline.replay import Extras, Selection, replay

COMMAND = [sys.executable, "-c", "from stereosal_ros.cli.main import main; main()", "replay"]
LONG_FRAME_COUNT = 5000


def invoke_replay(*arguments):
    return CliRunner().invoke(app, ["replay", *map(str, arguments)])


@pytest.fixture(scope="module")
def long_recording(tmp_path_factory):
    directory = recordings.write_images(tmp_path_factory.mktemp("long"), 1, 0)
    for index in range(1, LONG_FRAME_COUNT):
        os.link(directory / "0000.png", directory / f"{index:04}.png")
    # Compiles the kernels, which a process with a file size limit_file_size could not cache.
    replay(
        directory, tmp_path_factory.mktemp("warm"), selection=Selection(end=0.1), extras=Extras(True, True)
    )
    return directory


def test_parameter_file_applies_and_options_override_it(tmp_path):
    (tmp_path / "robot.yaml").write_text(
        "/**:\n  ros__parameters:\n    use_sim_time: true\n    frontend: builtin\n    frame_skip: 3\n"
        "    rectify: off\n    zero_disparity: none\n    reference: right\n    color_weight: 2\n"
        "    left_topic: eye_a\n    right_topic: eye_b\n"
    )
    bag = recordings.write_mcap(
        tmp_path / "a.mcap", create_stereo_messages(4, ["/head/eye_a", "/head/eye_b"])
    )
    options = ["--params", tmp_path / "robot.yaml", "--frame-skip", 1, "--set", "color_weight=3"]
    result = invoke_replay(bag, "-o", tmp_path / "out", *options)
    assert "stereo: /head/eye_a and /head/eye_b" in result.output
    assert "processed 2 of 4 frames" in result.output
    settings = read_results(tmp_path / "out")[0]["settings"]
    assert [settings[key] for key in ("reference", "rectify", "color_weight")] == ["right", "off", 3]
    assert "finished earlier" in invoke_replay(bag, "-o", tmp_path / "out", *options).output


@pytest.mark.slow
def test_calibration_option_overrides_calibration_of_recording(data_directory, tmp_path):
    files = [f"--calibration={data_directory}/calibration/euroc_{side}.yaml" for side in ("left", "right")]
    assert invoke_replay(data_directory / "euroc", "-o", tmp_path, "--end", 0.1, *files).exit_code == 0
    calibration = read_results(tmp_path)[0]["calibration"]
    assert calibration["from"][1].endswith("euroc_right.yaml")
    assert calibration["baseline"] == pytest.approx(0.11, abs=0.001)


def test_truncated_bag_reports_its_end_and_missing_bag_sets_exit_code(tmp_path):
    bag = recordings.write_ros1(tmp_path / "cut.bag", create_stereo_messages(4))
    os.truncate(bag, 400_000)
    result = invoke_replay(tmp_path / "absent.bag", bag, "-o", tmp_path / "out", "--jobs", 1)
    assert result.exit_code == 1
    for text in (
        "absent.bag does not exist",
        "truncated at byte 400,000",
        f"stamp {recordings.create_stamps(3)[-1]}",
        "1 of 2",
    ):
        assert text in result.output


def assert_readable_but_incomplete(directory, reason):
    run, rows = read_results(directory)
    assert run["complete"] is False
    assert reason in run["stopped"]
    assert 0 < len(rows) == run["counts"]["processed"] < LONG_FRAME_COUNT
    assert all(row["id"] for row in rows)
    return len(rows)


def assert_extras_frame_count(directory, frame_count):
    assert len(list((directory / "maps" / "saliency").iterdir())) == frame_count
    assert sum(iter(cv2.VideoCapture(str(directory / "overlay.mkv")).grab, False)) == frame_count
    with AnyReader([directory / "bag"]) as reader:
        assert reader.topics["/stereosal/saliency"].msgcount == frame_count


@pytest.mark.parametrize(("source_count", "stop_signal"), [(1, signal.SIGTERM), (2, signal.SIGINT)])
@pytest.mark.slow
def test_interrupted_run_leaves_readable_results_marked_incomplete(
    source_count, stop_signal, long_recording, tmp_path
):
    links = [tmp_path / name for name in "ab"[:source_count]]
    for link in links:
        link.symlink_to(long_recording)
    output_directory = tmp_path / "out"
    directories = [output_directory / link.name for link in links] if source_count > 1 else [output_directory]
    command = [*COMMAND, *links, "-o", output_directory, "--maps", "--video", "--bag", "--jobs", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            wait_until(lambda: min(map(count_written_rows, directories)) > 10)
        finally:
            # A terminal sends Ctrl-C to every process of the command.
            (os.killpg if stop_signal == signal.SIGINT else os.kill)(process.pid, stop_signal)
        stderr = process.communicate()[1]
    assert (process.returncode, len(stderr.splitlines())) == (130, 1)
    for directory in directories:
        assert_extras_frame_count(directory, assert_readable_but_incomplete(directory, "interrupted"))


@pytest.mark.slow
def test_killed_run_leaves_readable_truncated_files(long_recording, tmp_path):
    video = tmp_path / "overlay.mkv"
    with subprocess.Popen([*COMMAND, long_recording, "-o", tmp_path, "--video", "--bag"]) as process:
        try:
            wait_until(lambda: video.exists() and video.stat().st_size)
        finally:
            process.kill()
    run, rows = read_results(tmp_path)
    assert (run["complete"], all(row["id"] for row in rows)) == (False, True)
    assert sum(iter(cv2.VideoCapture(str(video)).grab, False)) > len(rows) / 2
    assert (
        len(recordings.read_pairs(tmp_path / "bag", Selection(left="/stereosal/overlay"))[1]) > len(rows) / 2
    )


@pytest.mark.slow
def test_failed_write_leaves_only_complete_rows(long_recording, tmp_path):
    limit_file_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (8000, 8000))
    process = subprocess.run(
        [*COMMAND, long_recording, "-o", tmp_path], preexec_fn=limit_file_size, capture_output=True, text=True
    )
    assert (process.returncode, len(process.stderr.splitlines())) == (1, 1)
    assert_readable_but_incomplete(tmp_path, os.strerror(errno.EFBIG))


@pytest.mark.slow
def test_run_stops_before_disk_is_full_and_rerun_completes(long_recording, tmp_path, monkeypatch):
    def get_small_disk_usage(directory):
        return get_disk_usage(directory)._replace(
            free=4_500_000 - sum(file.stat().st_size for file in directory.rglob("*"))
        )

    command, get_disk_usage = (
        [long_recording, "-o", tmp_path, "--end", 2, "--maps", "--video", "--bag"],
        shutil.disk_usage,
    )
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", get_small_disk_usage)
        assert invoke_replay(*command).exit_code == 1
    assert_extras_frame_count(tmp_path, assert_readable_but_incomplete(tmp_path, "the disk is full"))
    assert invoke_replay(*command).exit_code == 0
    assert json.loads((tmp_path / "run.json").read_text())["complete"]
    assert_extras_frame_count(tmp_path, 60)


def test_summary_total_includes_unpaired_images(tmp_path):
    recordings.write_images(tmp_path / "recording" / "left", 6, 0)
    recordings.write_images(tmp_path / "recording" / "right", 6, 1)
    for name in ("0001.png", "0005.png"):
        (tmp_path / "recording" / "right" / name).unlink()
    assert "processed 4 of 6 frames" in invoke_replay(tmp_path / "recording", "-o", tmp_path / "out").output


@pytest.mark.slow
def test_concurrent_run_is_rejected_and_killed_run_restarts(long_recording, tmp_path):
    with subprocess.Popen([*COMMAND, long_recording, "-o", tmp_path, "--bag"]) as process:
        try:
            wait_until(lambda: count_written_rows(tmp_path) > 2)
            for options in (["--bag"], ["--frame-skip", 1, "--overwrite"]):
                result = invoke_replay(long_recording, "-o", tmp_path, *options)
                assert result.exit_code == 1
                assert "another run is writing" in result.output
        finally:
            process.kill()
    assert invoke_replay(long_recording, "-o", tmp_path, "--end", 0.1, "--bag", "--overwrite").exit_code == 0
    run, rows = read_results(tmp_path)
    assert (run["complete"], run["notes"], len(rows)) == (True, [], 3)
