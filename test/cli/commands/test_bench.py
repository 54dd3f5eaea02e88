"""`stereosal bench` as users run it. No test asserts a duration."""

import math
import re
import sys
from functools import partial
from types import SimpleNamespace

import pytest

from stereosal_ros.benchmarks import frame_steps, timing
from stereosal_ros.benchmarks.report import Table
from stereosal_ros.benchmarks.suites import frame_time, metrics
from stereosal_ros.cli.commands import bench
from stereosal_ros.cli.main import main
from stereosal_ros.config import PRESETS
from stereosal_ros.io.images import write_image
from stereosal_ros.sample_data.synthetic import create_discs_on_slope

QUICK_OPTIONS = "--rounds 1 --size 160x120"


@pytest.fixture
def run_bench(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(timing, "SLICE_DURATION", 0)
    monkeypatch.setattr(frame_time, "SHAPES", ((60, 80), (120, 160)))
    (left, right), _ = create_discs_on_slope(1)
    for name, view in {"left": left[..., 1], "right": right[..., 1], "small": right[:100]}.items():
        write_image(f"{name}.png", view)

    def run_command(arguments):
        """Return the standard output, or the error message."""
        monkeypatch.setattr(sys, "argv", ["stereosal", "bench", *arguments.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code or capsys.readouterr().out

    return run_command


def find_rows(output, first_cell):
    """Return the remaining find_rows of each table row that starts with `first_cell`."""
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines())
    return [row[1:] for row in rows if row[:1] == [first_cell]]


@pytest.mark.slow
def test_default_run_prints_every_speed_table(run_bench):
    output = run_bench(f"{QUICK_OPTIONS} --preset live")
    for title in ("at 160×120\n", "by size", "by threads", "Streams", "Stages"):
        assert title in output
    labels = {row[0] for row in find_rows(output, "live")}
    assert labels >= {"80×60", "160×120", "1", "2", "static scene", "panning camera"}
    assert not re.search(r"\b(nan|inf)\b", output)


@pytest.mark.slow
def test_presets_table_lists_every_preset_and_marks_missing_weights(run_bench, tmp_path):
    output = run_bench(f"{QUICK_OPTIONS} --only presets --set semantic_folder={tmp_path}")
    for name in {*PRESETS, "baseline"} - {"semantic"}:
        assert 0 < float(find_rows(output, name)[0][0]) < math.inf
    assert (
        int(find_rows(output, "live")[0][-1].removesuffix("%")) < 5
    )  # Only features that stay 0 are reused.
    assert find_rows(output, "semantic")[0][0] == "not run"
    assert "stereosal download" in output
    baseline_ms, live_ms = (float(find_rows(output, name)[0][0]) for name in ("baseline", "live"))
    _, live_speedup, live_full_size_ratio, *_ = find_rows(output, "live")[0]
    _, paper_speedup, paper_full_size_ratio, *_ = find_rows(output, "paper-a")[0]
    assert float(live_speedup[:-1]) == pytest.approx(baseline_ms / live_ms, rel=0.05, abs=0.01)
    assert live_full_size_ratio == paper_speedup == "–" != paper_full_size_ratio


def test_presets_are_timed_without_scikit_image_or_the_baseline(run_bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage.data", None)
    monkeypatch.setattr(frame_steps, "HAS_BASELINE", False)
    output = run_bench(f"{QUICK_OPTIONS} --only presets --preset live")
    assert "a synthetic scene" in output
    assert find_rows(output, "live")[0][1] == "–"


@pytest.mark.slow
def test_user_gray_pair_and_recording_are_measured(run_bench, tmp_path):
    for side in ("left", "right"):
        (tmp_path / "walk" / side).mkdir(parents=True)
        for index in range(3):
            (tmp_path / "walk" / side / f"{index}.png").hardlink_to(f"{side}.png")
    output = run_bench(
        f"{QUICK_OPTIONS} --only streams --preset live --images left.png right.png --recording walk"
    )
    assert "Images: left.png" in output
    assert find_rows(output, "live")[-1][0] == "walk, 640×480"


@pytest.mark.slow
def test_accuracy_is_reported_for_the_preset_and_sgbm(run_bench):
    output = run_bench("--accuracy --only depth")
    assert find_rows(output, "measurement") == [["live", "StereoSGBM"]]
    assert all(80 < float(percentage[:-1]) <= 100 for percentage in find_rows(output, "band accuracy")[0])
    assert "/20" in find_rows(output, "random-dot discs that are the target")[0][0]


@pytest.mark.parametrize(
    ("arguments", "expected_titles"),
    [
        ("--accuracy", ["first", "second"]),
        ("--only second", ["second"]),
        ("--accuracy --only second", ["second"]),
    ],
)
def test_accuracy_suites_run_together_or_alone_with_the_data_and_seed(
    run_bench, monkeypatch, tmp_path, arguments, expected_titles
):
    def measure_accuracy(title, options):
        rows = [("suite", title, options.find_dataset("tabletop").name, options.seed)]
        return [
            Table(
                title,
                dict.fromkeys("abcd", "{}"),
                rows,
                options.describe_missing_datasets("tabletop", "kitti2015"),
            )
        ]

    for name in ("first", "second"):
        module = SimpleNamespace(measure_accuracy=partial(measure_accuracy, name))
        monkeypatch.setitem(sys.modules, f"stereosal_ros.benchmarks.suites.{name}", module)
    monkeypatch.setattr(bench, "_ACCURACY_SUITES", {"first": "first", "second": "second"})
    monkeypatch.setattr(bench, "_SELECTABLE_NAMES", ("first", "second"))
    (tmp_path / "tabletop").mkdir()
    output = run_bench(f"{arguments} --data . --seed 7")
    assert find_rows(output, "suite") == [[title, "tabletop", "7"] for title in expected_titles]
    assert "kitti2015 was not measured" in output
    assert "tabletop was not measured" not in output


@pytest.mark.slow
def test_replay_time_is_reported_relative_to_the_core(run_bench):
    assert (
        0
        < float(find_rows(run_bench(f"{QUICK_OPTIONS} --replay --frames 4"), "replay time / core time")[0][0])
        < math.inf
    )


@pytest.mark.slow
def test_metrics_are_timed(run_bench, monkeypatch):
    monkeypatch.setattr(metrics, "SHAPES", [(120, 160)])
    assert all(0 <= float(ms) < math.inf for ms in find_rows(run_bench("--metrics --rounds 1"), "NSS")[0])


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("--preset fast", "unknown preset"),
        ("--set threads=0", "threads="),
        ("--only stage", "did you mean 'stages'"),
        ("--size 640", "such as 1280x720"),
        ("--size 9000x9000", "3840x2160"),
        ("--size 2000x64", "--size"),
        ("--rounds 0", "--rounds must be"),
        ("--seed -1", "--seed must be"),
        ("--soak nan", "--soak must be"),
        ("--data .", "not a data directory"),
        ("--images left.png absent.png", "cannot read absent.png"),
        ("--images left.png small.png", "differ in size"),
        ("--images left.png right.png --only depth", "needs true disparities"),
        ("--recording left.png", "no right view"),
        ("--preset semantic --set semantic_folder=.", "stereosal download"),
    ],
)
def test_invalid_input_gives_a_one_line_error(run_bench, arguments, expected_message):
    message = run_bench(arguments)
    assert expected_message in message
    assert "\n" not in message


@pytest.mark.slow
def test_encodings_are_timed_relative_to_rgb8(run_bench):
    output = run_bench(f"{QUICK_OPTIONS} --encodings")
    assert find_rows(output, "rgb8")[0][1] == "1.00×"
    assert all(float(find_rows(output, name)[0][0]) > 0 for name in ("bayer_rggb16", "yuv422", "jpeg"))
