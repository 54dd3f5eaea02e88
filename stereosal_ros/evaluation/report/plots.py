"""Renders the report's plots as SVG."""

import io
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from stereosal_ros.evaluation.scoring.map_providers import CENTER, OBSERVERS, SPECTRAL_RESIDUAL
from stereosal_ros.evaluation.scoring.results import Results
from stereosal_ros.evaluation.scoring.statistics import ScoreTable, compute_mean, compute_standard_error

_STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "stereosal",
}
_BASELINE_COLORS = {CENTER: "#bbbbbb", SPECTRAL_RESIDUAL: "#707070", OBSERVERS: "#a8b8c8"}
#: Matplotlib's color cycle without its gray, extended to cover every preset.
_MODEL_COLORS = ["C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9", "navy", "darkgreen", "darkmagenta"]
_ABLATION_COLOR = "#6a9fb5"
#: Inches.
_FIGURE_WIDTH = 11
_MAX_LABEL_LENGTH = 40
#: Per metric. More dots show the spread no better, and enlarge the SVG.
_MAX_DOT_COUNT = 1000


def render_plots(results: Results) -> list[tuple[str, str]]:
    """Return the caption and the SVG text of each plot."""
    with rc_context(_STYLE), warnings.catch_warnings():
        # The browser renders the text with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return [(caption, _render_svg(figure)) for caption, figure in _iter_figures(results)]


def _iter_figures(results: Results) -> Iterator[tuple[str, Figure]]:
    models = dict.fromkeys(
        model for table in results.score_tables for model in results.get_primary_models(table)
    )
    colors = {
        model: _BASELINE_COLORS.get(model, _MODEL_COLORS[index % len(_MODEL_COLORS)])
        for index, model in enumerate(models)
    }
    for table in results.score_tables:
        yield "Means and their standard errors. Each dot is an image.", _plot_means(table, colors)
    if results.masks:
        yield "The mean F-measure against the threshold. The dot is max F.", _plot_f_curves(results, colors)
    if results.best_blurs:
        yield "Mean scores against the blur's σ. The dot is the best.", _plot_blur_sweeps(results, colors)
    if results.viewing_time_curves:
        yield "PLCC with the density of the gaze up to each time.", _plot_viewing_times(results, colors)


def _plot_means(table: ScoreTable, colors: dict[str, str]) -> Figure:
    scores = np.array(list(table.scores.values()))
    model_count, image_count, metric_count = scores.shape
    figure = Figure((_FIGURE_WIDTH, 0.8 + 0.3 * model_count), layout="constrained")
    dot_scores, positions = (
        scores[:, :: 1 + image_count * model_count // _MAX_DOT_COUNT],
        np.arange(model_count),
    )
    dot_positions = positions[:, None] + np.linspace(-0.25, 0.25, dot_scores.shape[1])
    samples = np.stack([table.get_samples(model) for model in table.models], axis=1)
    means, errors = compute_mean(samples), compute_standard_error(samples)
    for column, axes in enumerate(figure.subplots(1, metric_count, sharey=True, squeeze=False)[0]):
        for index, model in enumerate(table.models):
            style: Any = {"color": colors.get(model, _ABLATION_COLOR), "markersize": 3, "alpha": 0.45}
            axes.plot(dot_scores[index, :, column], dot_positions[index], ".", **style)
        axes.errorbar(
            means[:, column], positions, xerr=errors[:, column], fmt="|", color="black", markersize=12
        )
        axes.set(title=table.metrics.titles[column], ylim=(model_count - 0.5, -0.5))
        axes.locator_params("x", nbins=3)
        axes.tick_params("y", length=0)
    figure.axes[0].set_yticks(positions, [_format_label(model) for model in table.models])
    return figure


def _plot_blur_sweeps(results: Results, colors: dict[str, str]) -> Figure:
    table = results.fixations
    best_blurs = {model: blurs for model, blurs in results.best_blurs.items() if model in colors}
    figure = Figure((_FIGURE_WIDTH, max(2.4, 0.7 + 0.2 * len(best_blurs))), layout="constrained")
    for column, axes in enumerate(figure.subplots(1, len(table.metrics))):
        lines = []
        for model, blurs in best_blurs.items():
            curve = compute_mean(results.sweeps[model][:, :, column])
            lines += axes.plot(results.protocol.blurs, curve, color=colors[model])
            axes.plot(blurs[column], table.means[model][column], "o", color=colors[model], markersize=4)
        axes.set(title=table.metrics.titles[column], xlabel="% of the width")
        axes.locator_params(nbins=4)
    _add_legend(figure, lines, best_blurs)
    return figure


def _plot_f_curves(results: Results, colors: dict[str, str]) -> Figure:
    figure = Figure((_FIGURE_WIDTH, 3), layout="constrained")
    axes, lines = figure.subplots(subplot_kw={"xlabel": "threshold", "ylabel": "F-measure"}), []
    for model, curve in results.f_curves.items():
        thresholds = np.linspace(0, 1, len(curve))
        lines += axes.plot(thresholds, curve, color=colors[model])
        axes.plot(thresholds[curve.argmax()], curve.max(), "o", color=colors[model], markersize=4)
    _add_legend(figure, lines, results.f_curves)
    return figure


def _plot_viewing_times(results: Results, colors: dict[str, str]) -> Figure:
    figure = Figure((_FIGURE_WIDTH, 3), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "viewing time, s", "ylabel": "PLCC"})
    curves = {model: curve for model, curve in results.viewing_time_curves.items() if model in colors}
    lines = [
        axes.plot(np.arange(1, len(curve) + 1), curve, "o-", color=colors[model], markersize=4)[0]
        for model, curve in curves.items()
    ]
    axes.locator_params("x", integer=True)
    _add_legend(figure, lines, curves)
    return figure


def _add_legend(figure: Figure, lines: list[Any], models: Iterable[str]) -> None:
    """Attach it to the last axes: the Matplotlib of Humble and Jazzy reserves no space for a figure's."""
    labels = [_format_label(model) for model in models]
    figure.axes[-1].legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def _format_label(name: str) -> str:
    label = name if len(name) <= _MAX_LABEL_LENGTH else f"{name[:12]}…{name[13 - _MAX_LABEL_LENGTH :]}"
    # Matplotlib parses text between dollar signs as a formula.
    return label.replace("$", r"\$")


def _render_svg(figure: Figure) -> str:
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return buffer.getvalue()
