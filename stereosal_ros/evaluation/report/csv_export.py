"""Renders the results as CSV files."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from stereosal_ros.evaluation.scoring.metric_set import MetricSet
from stereosal_ros.evaluation.scoring.metrics import FIXATION_METRICS
from stereosal_ros.evaluation.scoring.results import Results
from stereosal_ros.evaluation.scoring.statistics import Comparison

#: The denominators of recall and precision.
_COUNT_COLUMNS = ["object_count", "target_count"]


def render_scores(results: Results) -> str:
    """The fixation columns are always present. The object columns follow if the data set has objects."""
    cells: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    columns = FIXATION_METRICS.names
    for table in results.score_tables:
        names = table.metrics.names + (_COUNT_COLUMNS if table.weights else [])
        columns += [name for name in names if name not in columns]
        for model, scores in table.scores.items():
            values = np.hstack([scores, table.weights[model]]) if table.weights else scores
            for image_name, row in zip(table.image_names, values, strict=True):
                cells[model, image_name].update(zip(names, row, strict=True))
    keys = ((model, image["image"]) for model in results.models for image in results.images)
    rows = ([*key, *(cells[key].get(name, math.nan) for name in columns)] for key in keys if key in cells)
    return _format_csv(["model", "image", *columns], rows)


def render_summary(results: Results) -> str:
    names = FIXATION_METRICS.names
    column_groups = [
        (names, results.fixations.means),
        ([f"{name}_blur" for name in names], results.best_blurs),
    ]
    column_groups += [
        (table.metrics.names, table.means) for table in (results.masks, results.instances) if table
    ]
    rows = (
        [
            model,
            len(results.images),
            *(
                value
                for names, values in column_groups
                for value in values.get(model, [math.nan] * len(names))
            ),
        ]
        for model in results.models
    )
    return _format_csv(["model", "images", *(name for names, _ in column_groups for name in names)], rows)


def render_tests(results: Results) -> str:
    rows = []
    for table in results.score_tables:
        rows += [["paired", "", *row] for row in _iter_test_rows(table.paired_tests, table.metrics)]
        for model, tests in table.subset_tests.items():
            rows += [["welch", model, *row] for row in _iter_test_rows(tests, table.metrics)]
    header = ["test", "model", "first", "second", "metric", "difference", "t", "p_two_tailed"]
    return _format_csv(header, rows)


def render_viewing_times(results: Results) -> str | None:
    curves = results.viewing_time_curves
    rows = [[model, second, cc] for model, curve in curves.items() for second, cc in enumerate(curve, 1)]
    return _format_csv(["model", "seconds", "cc"], rows) if rows else None


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text` as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _iter_test_rows(tests: Iterable[Comparison], metrics: MetricSet) -> Iterator[list[Any]]:
    for test in tests:
        for values in zip(metrics.names, test.difference, test.t, test.p, strict=True):
            yield [test.first, test.second, *values]


def _format_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([header, *(map(_format_cell, row) for row in rows)])
    return buffer.getvalue()


def _format_cell(value: str | float) -> str:
    if isinstance(value, str):
        return escape_formula(value)
    return "" if math.isnan(value) else f"{value:.6g}"
