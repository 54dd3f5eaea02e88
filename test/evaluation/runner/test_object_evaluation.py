import csv

import numpy as np
import pytest
from scipy import stats
from support.gaze_datasets import (
    HEIGHT,
    WIDTH,
    create_disc_mask,
    create_disc_pair,
    get_disc_position,
    write_csv,
    write_dataset,
    write_images,
)
from typer.testing import CliRunner

from stereosal_ros import Calibration, Config, StereoSaliency
from stereosal_ros.cli.main import app
from stereosal_ros.errors import StereosalError
from stereosal_ros.evaluation.dataset import read_dataset
from stereosal_ros.evaluation.runner.evaluate import run_evaluation
from stereosal_ros.evaluation.runner.request import Request, Variant
from stereosal_ros.evaluation.scorer import Scorer
from stereosal_ros.evaluation.scoring import object_metrics

pytestmark = pytest.mark.slow

MASKS = {f"0{index}.png": create_disc_mask(index) for index in range(4)}
LIVE = [Variant("live", "live")]


@pytest.fixture
def dataset_directory(tmp_path):
    """Stereo pairs without any ground truth."""
    directory = write_dataset(tmp_path / "set", stereo=True)
    (directory / "fixations.csv").unlink()
    return directory


@pytest.fixture
def evaluate_request(tmp_path, monkeypatch):
    monkeypatch.setattr("stereosal_ros.evaluation.report.html.render_plots", lambda _: [])
    return lambda request: run_evaluation(request, tmp_path / "out", process_count=1)[0]


def read_rows(path, **cells):
    with path.open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if row.items() >= cells.items()]


def test_map_files_get_exact_mask_scores_without_fixations(dataset_directory, evaluate_request, tmp_path):
    write_images(dataset_directory / "masks", MASKS)
    maps = write_images(tmp_path / "maps", {**MASKS, "03.png": MASKS["03.png"] * 0})
    evaluate_request(Request(dataset_directory, maps=[("oracle", maps)]))
    [summary] = read_rows(tmp_path / "out/summary.csv", model="oracle")
    assert (summary["nss"], summary["iou"], summary["hit_rate"], summary["max_f"]) == ("", "", "0.75", "0.75")
    assert float(summary["mae"]) == pytest.approx((MASKS["03.png"] > 0).mean() / 4, rel=1e-4)
    rows = read_rows(tmp_path / "out/scores.csv", model="oracle")
    assert [row["s_measure"] for row in rows[:3]] == ["1"] * 3
    assert [row["max_f"] for row in rows] == ["1", "1", "1", "0"]


def test_preset_mask_scores_are_those_of_the_core_at_full_size(dataset_directory, evaluate_request, tmp_path):
    write_images(dataset_directory / "masks", MASKS)
    scores = evaluate_request(Request(dataset_directory, LIVE)).masks.scores
    for model, view_count in ("live", 2), ("live (no depth)", 1):
        result, mask = StereoSaliency().process(*create_disc_pair(2)[:view_count]), MASKS["02.png"] > 0
        s_measure, _, mae, hit, iou = scores[model][2]
        saliency = object_metrics.normalize_min_max(result.object_saliency)
        assert s_measure == pytest.approx(object_metrics.compute_s_measure(saliency, mask))
        assert mae == pytest.approx(np.abs(saliency - mask).mean())
        assert (hit, iou) == (1, object_metrics.compute_iou(result.labels == result.target.id, mask))
    [test] = read_rows(tmp_path / "out/tests.csv", first="live", second="live (no depth)", metric="mae")
    expected_p = stats.ttest_rel(scores["live"][:, 2], scores["live (no depth)"][:, 2]).pvalue
    assert float(test["p_two_tailed"]) == pytest.approx(expected_p, rel=1e-4, nan_ok=True)


def test_instance_recall_is_pooled_and_precision_needs_3d_points(dataset_directory, evaluate_request):
    """The true instances are the model's own masks, plus three objects that it cannot find."""
    (dataset_directory / "dataset.yaml").write_text(
        "calibration: {fx: 100, fy: 100, cx: 159.5, cy: 119.5, baseline: 0.1}"
    )
    core = StereoSaliency(Config(max_targets=16), Calibration(100, 100, 159.5, 119.5, 0.1))
    # At twice the size, the disc is well above the minimum area of an instance.
    pairs = [[view.repeat(2, axis=0).repeat(2, axis=1) for view in create_disc_pair(i)] for i in range(4)]
    for role, views in zip(("stimuli", "right"), zip(*pairs, strict=True), strict=True):
        write_images(dataset_directory / role, dict(zip(MASKS, views, strict=True)))
    results = [core.process(*pair) for pair in pairs]
    labels = [(result.labels == result.target.id).astype(np.uint8) for result in results]
    labels[0][-9:] = 2 + np.arange(9)[:, None] % 3
    write_images(dataset_directory / "instances", dict(zip(MASKS, labels, strict=True)))
    point_count = sum(target.point is not None for result in results for target in result.targets)

    means = evaluate_request(Request(dataset_directory, LIVE)).instances.means

    assert means["live"] == pytest.approx([4 / 7, 4 / point_count])
    assert np.isnan(means["live (no depth)"][1])


def test_report_and_console_show_each_kind_of_ground_truth_on_its_own_images(dataset_directory, tmp_path):
    for role in ("masks", "instances"):
        write_images(dataset_directory / role, MASKS)
    write_csv(
        dataset_directory / "fixations.csv", "image,x,y", [(f"0{i}", *get_disc_position(i)) for i in (1, 2)]
    )
    write_csv(dataset_directory / "subsets.csv", "image,subset", [("00", "a"), ("03", "a")])
    arguments = ["evaluate", str(dataset_directory), "-o", str(tmp_path / "out"), "--jobs=1"]
    output = CliRunner().invoke(app, arguments, catch_exceptions=False).output

    rows = read_rows(tmp_path / "out/scores.csv", model="live")
    assert [bool(row["nss"]) for row in rows] == [False, True, True, False]
    assert all(row["iou"] and row["object_count"] == "1" for row in rows)
    [summary] = read_rows(tmp_path / "out/summary.csv", model="live")
    for text in (output, (tmp_path / "out/report.html").read_text("utf-8")):
        assert f"{float(summary['s_measure']):.3f}" in text
        assert "Fixations: mean scores on 2 images" in text
        assert "Instances: mean scores on 4 images" in text
        assert "Salient objects: effect of depth" in text
        assert "live: a (2)" in text


def test_mask_of_another_size_excludes_only_its_image(dataset_directory, evaluate_request):
    write_images(dataset_directory / "masks", {**MASKS, "01.png": np.zeros((WIDTH, HEIGHT), np.uint8)})
    results = evaluate_request(Request(dataset_directory, LIVE, depth_ablation=False))
    assert results.masks.image_names == ["00.png", "02.png", "03.png"]
    assert (results.is_complete, results.depth_ablations) == (False, {})


def test_instances_alone_are_rejected_for_map_files_and_by_the_scorer(dataset_directory, evaluate_request):
    instances = write_images(dataset_directory / "instances", MASKS)
    with pytest.raises(StereosalError, match="give --preset"):
        evaluate_request(Request(dataset_directory, maps=[("other", instances)]))
    with pytest.raises(StereosalError, match=r"neither fixations\.csv"):
        Scorer(read_dataset(dataset_directory))
