"""The result tables that both the terminal and the HTML report show."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.evaluation.scoring.map_providers import OBSERVERS, get_ablation_titles
from stereosal_ros.evaluation.scoring.metrics import FIXATION_METRICS
from stereosal_ros.evaluation.scoring.object_metrics import MATCH_IOU, MIN_INSTANCE_AREA
from stereosal_ros.evaluation.scoring.results import Results
from stereosal_ros.evaluation.scoring.statistics import ScoreArray, ScoreTable, compute_mean

#: Keyed by the titles in Wang et al.
_WANG_METRICS = {"PLCC": "cc", "KLD": "kld", "AUC": "auc"}
_MAX_VIEWING_TIME_COLUMNS = 7


@dataclass(frozen=True)
class Cell:
    text: str
    is_best: bool = False


@dataclass(frozen=True)
class ReportTable:
    title: str
    header: list[str]
    #: The first cell of a row is its name.
    rows: list[list[Cell]]
    caption: str
    #: Whether it is the first table on its kind of ground truth.
    starts_section: bool = False


def iter_report_tables(results: Results) -> Iterator[ReportTable]:
    if results.fixations:
        caption = (
            "Larger is better, except for KLD. observers: a random half of them predicts the other half."
        )
        yield from _iter_metric_tables(results, results.fixations, "Fixations", caption)
        if results.ablation_config:
            yield from _iter_ablation_tables(results)
        if results.best_blurs:
            yield _tabulate_blurs(results)
        if results.viewing_time_curves:
            yield _tabulate_viewing_times(results)
    if results.masks:
        caption = (
            "Larger is better, except for MAE. Hit rate and IoU are those of the first target. "
            "A model that has only a map has its maximum as the target, and no IoU."
        )
        yield from _iter_metric_tables(results, results.masks, "Salient objects", caption)
    if results.instances:
        caption = (
            f"Over all objects of at least {MIN_INSTANCE_AREA} pixels, at an IoU above {MATCH_IOU:g}. "
            "With calibrated depth, precision counts only the targets that have a 3D point."
        )
        yield from _iter_metric_tables(results, results.instances, "Instances", caption)


def _iter_metric_tables(
    results: Results, table: ScoreTable, name: str, caption: str
) -> Iterator[ReportTable]:
    models, level = results.get_primary_models(table), results.protocol.significance
    yield _tabulate_means(table, models, f"{name}: mean scores on {len(table.image_names)} images", caption)
    if results.depth_ablations:
        yield _tabulate_depth_effects(table, results.depth_ablations, f"{name}: effect of depth", level)
    if len(models) > 1:
        yield _tabulate_wins(table, models, f"{name}: significant wins", level)
    if len(table.subsets) > 1:
        yield _tabulate_subsets(table, models, f"{name}: subsets", level)


def _tabulate_depth_effects(
    table: ScoreTable, ablations: dict[str, str], title: str, level: float
) -> ReportTable:
    rows = []
    for model, ablation in ablations.items():
        test = table.compare_models(model, ablation)
        rows.append([Cell(model), *_format_with_asterisks(test.difference, test.p < level, "+.3f")])
        rows.append(
            [Cell(f"{model}: p"), *_format_with_asterisks(test.p, np.zeros(len(test.p), bool), ".2g")]
        )
    caption = f"The score with depth minus that without. * Two-tailed paired t-test, p < {level:g}."
    return ReportTable(title, ["model", *table.metrics.titles], rows, caption)


def _tabulate_means(table: ScoreTable, models: list[str], title: str, caption: str) -> ReportTable:
    signs = table.metrics.signs
    best_means = (
        np.fmax.reduce([table.means[model] * signs for model in models if model != OBSERVERS]) * signs
    )
    rows = [[Cell(model), *_format_numbers(table.means[model], best_means)] for model in models]
    return ReportTable(title, ["model", *table.metrics.titles], rows, caption, starts_section=True)


def _tabulate_blurs(results: Results) -> ReportTable:
    rows = [
        [Cell(model), *_format_numbers(blurs, number_format=".0f")]
        for model, blurs in results.best_blurs.items()
    ]
    caption = "The Gaussian's σ, in percent of the width."
    return ReportTable("Best blur", ["model", *FIXATION_METRICS.titles], rows, caption)


def _tabulate_wins(table: ScoreTable, models: list[str], title: str, level: float) -> ReportTable:
    row_numbers = {model: number for number, model in enumerate(models, 1) if model != OBSERVERS}
    losers: dict[str, list[list[int]]] = {model: [[] for _ in table.metrics.names] for model in row_numbers}
    for test in table.paired_tests:
        if test.first in row_numbers and test.second in row_numbers:
            for column in np.flatnonzero(test.p < level):
                is_first_better = test.difference[column] * table.metrics.signs[column] > 0
                winner, loser = (test.first, test.second) if is_first_better else (test.second, test.first)
                losers[winner][column].append(row_numbers[loser])
    rows = [
        [Cell(f"{number} {model}"), *(Cell(_format_ranges(numbers)) for numbers in losers[model])]
        for model, number in row_numbers.items()
    ]
    caption = f"The models that each one outperforms: two-tailed paired t-test, p < {level:g}."
    return ReportTable(title, ["model", *table.metrics.titles], rows, caption)


def _tabulate_subsets(table: ScoreTable, models: list[str], title: str, level: float) -> ReportTable:
    rows = []
    for model in models:
        is_better = {name: np.zeros(len(table.metrics), bool) for name in table.subsets}
        for test in table.subset_tests[model]:
            is_significant, advantage = test.p / 2 < level, test.difference * table.metrics.signs
            is_better[test.first] |= is_significant & (advantage > 0)
            is_better[test.second] |= is_significant & (advantage < 0)
        for name, indices in table.subsets.items():
            cells = _format_with_asterisks(compute_mean(table.get_samples(model, name)), is_better[name])
            rows.append([Cell(f"{model}: {name} ({len(indices)})"), *cells])
    caption = f"* Better than another subset: one-tailed Welch's test, p < {level:g}."
    return ReportTable(title, ["model: subset (images)", *table.metrics.titles], rows, caption)


def _tabulate_viewing_times(results: Results) -> ReportTable:
    curves = {
        model: curve
        for model, curve in results.viewing_time_curves.items()
        if model in results.get_primary_models(results.fixations)
    }
    end_time = max(map(len, curves.values()))
    seconds = np.unique(np.linspace(1, end_time, _MAX_VIEWING_TIME_COLUMNS).round().astype(int))
    rows = [[Cell(model), *_format_numbers(curve[seconds - 1])] for model, curve in curves.items()]
    header = ["model", *(f"{second} s" for second in seconds)]
    caption = "With the density of the gaze up to that time."
    return ReportTable("PLCC against viewing time", header, rows, caption)


def _iter_ablation_tables(results: Results) -> Iterator[ReportTable]:
    from stereosal_ros.saliency.wang.ablations import TABLE_II, TABLE_III

    assert results.ablation_config
    table, level = results.fixations, results.protocol.significance
    columns = [table.metrics.get_index(name) for name in _WANG_METRICS.values()]
    models = get_ablation_titles(results.ablation_config)
    upper_limit_row = [
        Cell("Upper limit (split half)"),
        *_format_with_asterisks(table.means[OBSERVERS][columns], np.zeros(len(columns), bool)),
    ]
    for title, ablations, baseline_name, footer_rows in (
        ("Table II: the depth saliency map (DSM) alone", TABLE_II, "the DSM", []),
        ("Table III: what depth adds to each 2D model", TABLE_III, "its 2D model", [upper_limit_row]),
    ):
        rows = []
        for ablation in ablations:
            model = models[ablation.label]
            p = table.compare_models(model, models[ablation.compared_with or ablation.label]).p
            rows.append(
                [Cell(model), *_format_with_asterisks(table.means[model][columns], p[columns] < level)]
            )
        caption = f"* Differs from {baseline_name}: two-tailed paired t-test, p < {level:g}."
        yield ReportTable(title, ["model", *_WANG_METRICS], rows + footer_rows, caption)


def _format_ranges(numbers: list[int]) -> str:
    """Format integers such as [1, 3, 4, 5] as "1, 3–5"."""
    runs = np.split(np.sort(numbers), np.flatnonzero(np.diff(np.sort(numbers)) > 1) + 1) if numbers else []
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs) or "none"


def _format_numbers(
    values: ScoreArray, best_values: ScoreArray | None = None, number_format: str = ".3f"
) -> list[Cell]:
    best_mask = np.zeros(len(values), bool) if best_values is None else values == best_values
    return [
        Cell("–" if math.isnan(value) else format(value, number_format), bool(is_best))
        for value, is_best in zip(values, best_mask, strict=True)
    ]


def _format_with_asterisks(
    values: ScoreArray, significant_mask: NDArray[np.bool_], number_format: str = ".3f"
) -> list[Cell]:
    # The figure space keeps the digits of a column aligned.
    return [
        Cell(cell.text + ("*" if is_significant else "\N{FIGURE SPACE}"))
        for cell, is_significant in zip(
            _format_numbers(values, None, number_format), significant_mask, strict=True
        )
    ]
