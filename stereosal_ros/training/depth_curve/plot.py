"""Plots a fitted depth-contrast curve above the histograms from which it was fitted."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from stereosal_ros.saliency.wang.curve import LearnedCurve, default_curve
from stereosal_ros.training.depth_curve.histograms import BIN_CENTERS, ContrastHistograms

_CM_PER_METER = 100


def plot_fit(curve: LearnedCurve, histograms: ContrastHistograms, path: Path) -> None:
    """Write a plot of `curve`, the default curve and the pooled `histograms` to the image file `path`."""
    figure = Figure((7, 6), layout="constrained")
    curve_axes, histogram_axes = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    area, gaze = histograms.area.mean(axis=0), histograms.gaze.sum(axis=0) / histograms.gaze.sum()
    margin = 0.05 * np.ptp(curve.contrast)
    contrasts = np.linspace(curve.contrast[0] - margin, curve.contrast[-1] + margin, 400)
    contrasts_cm = contrasts * _CM_PER_METER

    curve_axes.plot(contrasts_cm, curve(contrasts), color="C0", label="learned")
    curve_axes.plot(
        np.multiply(curve.contrast, _CM_PER_METER), curve.likelihood, "o", color="C0", markersize=4
    )
    default_likelihoods = default_curve(contrasts) / (area @ default_curve(BIN_CENTERS))
    curve_axes.plot(contrasts_cm, default_likelihoods, "--", color="gray", label="default")
    curve_axes.set(ylabel="P(fixated | contrast), relative to chance", ylim=(0, None))

    plot_bin_edges = contrasts[::7]
    bin_edges = (BIN_CENTERS[1:] + BIN_CENTERS[:-1]) / 2
    for fractions, label, color in ((area, "all pixels", "gray"), (gaze, "gaze", "C0")):
        plot_fractions = np.diff(np.interp(plot_bin_edges, bin_edges, np.cumsum(fractions)[:-1]))
        histogram_axes.stairs(plot_fractions, plot_bin_edges * _CM_PER_METER, color=color, label=label)
    histogram_axes.set(xlabel="depth contrast in cm (positive: nearer than the surround)", ylabel="fraction")
    histogram_axes.set_yscale("log")
    for axes in (curve_axes, histogram_axes):
        axes.legend(frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)
