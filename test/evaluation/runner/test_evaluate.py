import csv
import json
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy import stats
from support.gaze_datasets import HEIGHT, WIDTH, create_disc_map, write_csv, write_dataset, write_images
from typer.testing import CliRunner

from stereosal_ros.cli.main import app
from stereosal_ros.errors import StereosalError
from stereosal_ros.evaluation.dataset.map_files import read_map
from stereosal_ros.evaluation.runner.evaluate import run_evaluation
from stereosal_ros.evaluation.runner.request import Request, Variant
from stereosal_ros.evaluation.scoring.map_providers import BASELINES, PresetProvider
from stereosal_ros.evaluation.scoring.protocols import PLAIN, WANG
from stereosal_ros.io.images import read_image, write_image
from stereosal_ros.io.output_lock import lock_directory

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def disable_plots(request, monkeypatch):
    """Plotting dominates the time of a small run, so only the tests of the report plot."""
    if "report" not in request.node.name:
        monkeypatch.setattr("stereosal_ros.evaluation.report.html.render_plots", lambda _: [])


@pytest.fixture
def dataset_directory(tmp_path):
    return write_dataset(tmp_path / "set", count=6, stereo=True)


@pytest.fixture
def oracle(tmp_path):
    maps = {f"0{index}.png": create_disc_map(index, sigma=6 + index) for index in range(6)}
    return [("oracle", write_images(tmp_path / "oracle", maps))]


def invoke_evaluate(*arguments):
    return CliRunner().invoke(app, ["evaluate", "--jobs", "1", *map(str, arguments)], catch_exceptions=False)


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as table:
        return list(csv.DictReader(table))


def test_presets_variants_maps_and_baselines_share_one_table(dataset_directory, oracle, tmp_path):
    output_directory, variant = tmp_path / "out", "live:color_weight=0,depth_weight=0"
    options = ["--preset", "live", "--preset", variant, "--maps", oracle[0][1], "--half", "odd"]
    invocation = invoke_evaluate(dataset_directory, "-o", output_directory, *options)
    models, rows = (
        ["live", "live (no depth)", variant, f"{variant} (no depth)", "oracle", *BASELINES],
        read_rows(output_directory / "scores.csv"),
    )
    assert list(rows[0]) == ["model", "image", "nss", "cc", "sim", "kld", "auc", "sauc"]
    assert [(row["model"], row["image"]) for row in rows] == [
        (m, f"0{i}.png") for m in models for i in (1, 3, 5)
    ]
    means = {row["model"]: row for row in read_rows(output_directory / "summary.csv")}
    assert float(means["oracle"]["nss"]) > 2 + float(means["centre"]["nss"]) < float(means["live"]["nss"])
    assert means["live"]["nss"] != means[variant]["nss"]
    assert float(means["centre"]["sauc"]) == 0.5
    assert re.search(rf"oracle +{float(means['oracle']['nss']):.3f}", invocation.output)
    assert json.loads((output_directory / "run.json").read_text())["complete"]


def test_p_values_equal_scipy_paired_and_welch_tests(dataset_directory, oracle, tmp_path):
    write_csv(
        dataset_directory / "subsets.csv",
        "image,subset",
        [("00", "People"), ("01.png", "ｐeople"), ("04", "people")],
    )
    results, _ = run_evaluation(Request(dataset_directory, maps=oracle), tmp_path / "out", process_count=1)
    p = {
        (row["model"], row["first"], row["second"]): float(row["p_two_tailed"])
        for row in read_rows(tmp_path / "out/tests.csv")
        if row["metric"] == "cc"
    }
    oracle_cc, center_cc = results.fixations.scores["oracle"][:, 1], results.fixations.scores["centre"][:, 1]
    welch = stats.ttest_ind(oracle_cc[[0, 1, 4]], oracle_cc[[2, 3, 5]], equal_var=False)
    assert p["", "oracle", "centre"] == pytest.approx(stats.ttest_rel(oracle_cc, center_cc).pvalue, rel=1e-4)
    assert p["oracle", "people", "unlisted"] == pytest.approx(welch.pvalue, rel=1e-4)


def test_wins_table_lists_significantly_worse_models(dataset_directory, tmp_path):
    maps = {f"0{index}.png": create_disc_map(index) for index in range(6)}
    output = invoke_evaluate(
        dataset_directory, "-o", tmp_path / "out", "--maps", write_images(tmp_path / "oracle", maps)
    ).output
    wins = output.partition("significant wins")[2]
    assert re.search(r"1 oracle( +2–3){4}", wins)
    assert re.search(r"2 centre( +none){6}", wins)


def test_wang_protocol_prints_ablation_tables_and_viewing_times(dataset_directory, tmp_path):
    options = ["--protocol=wang", "--preset=wang-hou", "--half=even"]
    output = invoke_evaluate(dataset_directory, "-o", tmp_path / "out", *options).output
    table_ii, table_iii = (re.search(rf"Table {n}:(.*?)\* Differs", output, re.S)[1] for n in ("II", "III"))
    assert [len(re.findall(r"\d\.\d{3}", table)) for table in (table_ii, table_iii)] == [6 * 3, 19 * 3]
    assert "DSM (stand-in curve)" in table_ii
    means = {row["model"]: row["cc"] for row in read_rows(tmp_path / "out/summary.csv")}
    assert means["wang-hou"] == means["Hou + DSM (stand-in curve)"]
    curve = [row["cc"] for row in read_rows(tmp_path / "out/viewing_time.csv") if row["model"] == "wang-hou"]
    assert (len(curve), float(curve[-1])) == (2, pytest.approx(float(means["wang-hou"]), abs=1e-3))


def test_supplied_disparity_replaces_matching_unless_match_is_set(dataset_directory, tmp_path):
    write_images(
        dataset_directory / "disparity",
        {f"0{i}.png": np.full((HEIGHT, WIDTH), 5, np.uint8) for i in range(6)},
    )
    variants = [Variant("depth", "wang-hou", {"wang_combine": "depth-only"})]
    supplied, matched = (
        run_evaluation(
            Request(dataset_directory, variants, protocol=WANG, tables=False, match=match),
            tmp_path / str(match),
            process_count=1,
        )[0]
        for match in (False, True)
    )
    assert supplied.fixations.means["depth"][1] == 0
    assert matched.fixations.means["depth"][1] > 0.3


def test_variant_settings_override_dataset_settings(dataset_directory, tmp_path):
    (dataset_directory / "dataset.yaml").write_text("settings: {wang_combine: 2d-only}")
    variants = [Variant(mode, "wang-hou", {"wang_combine": mode}) for mode in ("2d-only", "add")]
    request = Request(dataset_directory, [Variant("default", "wang-hou"), *variants], half="odd")
    means = run_evaluation(request, tmp_path / "out", process_count=1)[0].fixations.means
    assert means["default"][0] == means["2d-only"][0] != means["add"][0]


def test_downsampling_rescales_explicit_pixel_settings_but_not_defaults():
    config = PresetProvider.from_settings("", "paper-a", {"zero_disparity": "20"}, downsample_factor=2).config
    assert (config.zero_disparity, config.zero_halfwidth) == (10, 5)


def test_finished_images_are_skipped_and_other_results_are_protected(dataset_directory, oracle, tmp_path):
    request, output_directory = Request(dataset_directory, maps=oracle), tmp_path / "out"
    assert run_evaluation(request, output_directory, process_count=1)[1] == 0
    original_scores = (output_directory / "scores.csv").read_text()
    (output_directory / "units/03.png.json").unlink()
    assert run_evaluation(request, output_directory, process_count=1)[1] == 5

    write_image(oracle[0][1] / "00.png", create_disc_map(1))
    for changed_request in (request, Request(dataset_directory, maps=oracle, protocol=PLAIN)):
        with pytest.raises(StereosalError, match="--overwrite"):
            run_evaluation(changed_request, output_directory, process_count=1)
    assert (output_directory / "scores.csv").read_text() == original_scores
    assert run_evaluation(request, output_directory, process_count=1, overwrite=True)[1] == 0
    assert (output_directory / "scores.csv").read_text() != original_scores


def test_overwrite_keeps_user_files_and_a_backup_of_edited_results(dataset_directory, oracle):
    request, output_directory = Request(dataset_directory, maps=oracle), dataset_directory / "results"
    run_evaluation(request, output_directory, process_count=1)
    for name in ("scores.csv", "units/notes.txt"):
        (output_directory / name).write_text("user text")
    with pytest.raises(StereosalError, match=r"scores\.csv, edited"):
        run_evaluation(request, output_directory, process_count=1)
    results, _ = run_evaluation(request, output_directory, process_count=1, overwrite=True)
    user_files = [
        path for path in output_directory.rglob("*.*") if path.is_file() and path.read_bytes() == b"user text"
    ]
    assert sorted(path.name for path in user_files) == ["notes.txt", "scores.csv"]
    assert "moved scores.csv" in results.notes[-1]


def test_locked_output_and_output_inside_the_images_are_rejected(dataset_directory, oracle, tmp_path):
    request = Request(dataset_directory, maps=oracle)
    with lock_directory(tmp_path / "out"), pytest.raises(StereosalError, match="another run"):
        run_evaluation(request, tmp_path / "out", process_count=1)
    images = (dataset_directory / "stimuli").rename(tmp_path / "images")
    (dataset_directory / "stimuli").mkdir()
    images.rename(dataset_directory / "stimuli/category")
    with pytest.raises(StereosalError, match="inside the input"):
        run_evaluation(request, dataset_directory / "stimuli/out", process_count=1)


def test_depth_ablation_equals_a_run_on_the_reference_view_alone(dataset_directory, tmp_path):
    (dataset_directory / "dataset.yaml").write_text(
        "reference: right\ncalibration: {fx: 100, fy: 100, cx: 79.5, cy: 59.5, baseline: 0.1}"
    )
    single_view_directory = write_dataset(tmp_path / "single", count=6)
    shutil.copytree(dataset_directory / "right", single_view_directory / "stimuli", dirs_exist_ok=True)
    stereo_scores, single_view_scores = (
        run_evaluation(
            Request(directory, [Variant("live", "live", settings)], protocol=PLAIN, half="odd"),
            directory / "out",
            process_count=1,
        )[0].fixations.scores
        for directory, settings in ((dataset_directory, {"max_range": 5}), (single_view_directory, {}))
    )
    np.testing.assert_array_equal(stereo_scores["live (no depth)"], single_view_scores["live"])
    assert (stereo_scores["live"] != single_view_scores["live"]).any()
    assert "live (no depth)" not in single_view_scores


def test_interrupted_overwrite_resumes_from_checkpoints(dataset_directory, oracle, tmp_path, monkeypatch):
    output_directory, request = tmp_path / "out", Request(dataset_directory, maps=oracle, protocol=PLAIN)
    run_evaluation(Request(dataset_directory, maps=oracle), output_directory, process_count=1)

    def read_map_or_interrupt(path):
        if path.name == "04.png":
            raise KeyboardInterrupt
        return read_map(path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("stereosal_ros.evaluation.scoring.map_providers.read_map", read_map_or_interrupt)
        run_evaluation(request, output_directory, process_count=1, overwrite=True)
    assert not json.loads((output_directory / "run.json").read_text())["complete"]
    assert run_evaluation(request, output_directory, process_count=1)[1] == 4


def test_corrupt_map_excludes_one_image_until_it_is_fixed(dataset_directory, oracle, tmp_path):
    output_directory, maps = tmp_path / "out", oracle[0][1]
    (maps / "02.png").write_text("not an image")
    invocation = invoke_evaluate(dataset_directory, "-o", output_directory, "--maps", maps)
    assert (invocation.exit_code, len(read_rows(output_directory / "scores.csv"))) == (1, 4 * 5)
    assert "02.png" in invocation.output
    write_image(maps / "02.png", create_disc_map(2))
    invocation = invoke_evaluate(dataset_directory, "-o", output_directory, "--maps", maps)
    assert (invocation.exit_code, len(read_rows(output_directory / "scores.csv"))) == (0, 4 * 6)
    assert "Skipped 5" in invocation.output


@pytest.mark.parametrize("byte_count", [0, 10, 200])
def test_corrupt_stimulus_is_excluded_and_keeps_the_halves(dataset_directory, oracle, tmp_path, byte_count):
    path = dataset_directory / "stimuli/02.png"
    path.write_bytes(path.read_bytes()[:byte_count])
    request = Request(dataset_directory, maps=oracle, protocol=PLAIN, half="even")
    results, _ = run_evaluation(request, tmp_path / "out", process_count=1)
    assert [image["image"] for image in results.images] == ["00.png", "04.png"]
    assert not results.is_complete
    assert f"cannot read {path}" in " ".join(results.notes)


def test_nested_images_get_their_own_maps_and_subsets(tmp_path):
    names = ["A/001.png", "A/002.png", "B/001.png", "B/002.png"]
    dataset_directory = write_dataset(tmp_path / "set", names=names)
    write_csv(dataset_directory / "subsets.csv", "image,subset", [(name, name[0]) for name in names])
    maps = write_images(tmp_path / "maps", {name: create_disc_map(i) for i, name in enumerate(names)})
    request = Request(dataset_directory, maps=[("oracle", maps)], protocol=PLAIN)
    results, _ = run_evaluation(request, tmp_path / "out", process_count=1)
    rows = [row for row in read_rows(tmp_path / "out/scores.csv") if row["model"] == "oracle"]
    assert {row["image"]: float(row["cc"]) > 0.85 for row in rows} == dict.fromkeys(names, True)
    assert results.fixations.subsets == {"a": [0, 1], "b": [2, 3]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--preset", "paper-e"], "unknown preset"),
        (["--preset", "live:colour_weight=0"], "color_weight"),
        (["--preset", "live", "--preset", "live"], "two models are named"),
        (["--preset", "all", "--preset", "wang-aim"], "two models are named 'wang-aim'"),
        (["--set", "reference=right"], "gaze is in the left view"),
        (["--maps", "nowhere"], "not a directory"),
        (["--half", "third"], "even, odd"),
        (["--protocol", "mit"], "uejima, wang, plain"),
        (["--start", "1"], "need --gaze"),
    ],
)
def test_invalid_request_is_rejected_before_output_is_created(
    dataset_directory, tmp_path, arguments, message
):
    with pytest.raises(StereosalError, match=message):
        invoke_evaluate(dataset_directory, "-o", tmp_path / "out", *arguments)
    assert not (tmp_path / "out").exists()


def test_report_is_self_contained_and_escapes_names(tmp_path):
    names = ["=1+1.png", "<img src=x onerror=alert(1)>.png", "[bold]猫.png"]
    dataset_directory, label = write_dataset(tmp_path / "<b>set", names=names), r"@<script>$\x$[red]"
    write_csv(dataset_directory / "subsets.csv", "image,subset", [(names[0], "<script>\x1b[2j")])
    maps = write_images(tmp_path / "maps", {name: create_disc_map(i) for i, name in enumerate(names)})
    invocation = invoke_evaluate(dataset_directory, "-o", tmp_path / "out", "--maps", f"{label}={maps}")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "out/report.html").read_text(encoding="utf-8"))

    assert not {"script", "b", "link"} & {tag for tag, _ in tags}
    sources = [attributes["src"].partition(";")[0] for tag, attributes in tags if tag == "img"]
    assert sources == ["data:image/svg+xml"] * 2 + ["data:image/jpeg"] * 12
    assert all(name in "".join(texts) for name in (*names, label))
    assert label in invocation.output
    assert "<script>?[2j" in invocation.output
    cells = {cell for row in read_rows(tmp_path / "out/scores.csv") for cell in row.values()}
    assert {"'=1+1.png", f"'{label}"} <= cells


def test_training_images_are_excluded_by_content_for_every_model(data_directory, tmp_path):
    dataset_directory, osie = tmp_path / "set", sorted((data_directory / "osie/stimuli").iterdir())
    write_images(dataset_directory / "stimuli", {"renamed.png": read_image(osie[0])[::2, ::2]})
    shutil.copy(osie[1], dataset_directory / "stimuli" / osie[0].name)
    write_csv(dataset_directory / "fixations.csv", "image,x,y", [("renamed", 50, 60), (osie[0].name, 70, 80)])
    results, _ = run_evaluation(
        Request(dataset_directory, [Variant(name, name) for name in ("live", "semantic")]), tmp_path / "out"
    )
    assert [row["image"] for row in results.images] == [osie[0].name]
    assert "1 of 2 images were used in training semantic" in (tmp_path / "out/report.html").read_text("utf-8")
