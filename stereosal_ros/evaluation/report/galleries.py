"""Selects and draws each model's best and worst images."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from stereosal_ros.evaluation.dataset.stimulus import normalize_map, resize_image
from stereosal_ros.evaluation.scoring.image_scores import ImageScores
from stereosal_ros.evaluation.scoring.map_providers import CENTER, OBSERVERS
from stereosal_ros.evaluation.scoring.results import Results
from stereosal_ros.evaluation.scoring.statistics import ScoreTable
from stereosal_ros.evaluation.scoring.thumbnails import decode_thumbnail, encode_thumbnail
from stereosal_ros.visualization.overlay import draw_overlay

_EXAMPLE_COUNT = 3
#: Takes an image and a model, and returns the thumbnails of the ground truth and of the prediction.
_ThumbnailGetter = Callable[[ImageScores, str], tuple[str, str]]


@dataclass(frozen=True)
class Example:
    image_name: str
    score_text: str
    #: Base64 JPEG.
    ground_truth: str
    prediction: str


@dataclass(frozen=True)
class Gallery:
    title: str
    caption: str
    examples_by_heading: dict[str, list[Example]]


def iter_galleries(results: Results) -> Iterator[Gallery]:
    if table := results.fixations:
        has_points = not np.isnan(table.means[CENTER][table.metrics.get_index("nss")])
        yield Gallery(
            "Best and worst images: fixations",
            "Left: the fixation density. Right: the model's map, before any blur or center weighting.",
            _select_examples(results, table, "nss" if has_points else "cc", _draw_fixation_overlays),
        )
    if table := results.masks:
        yield Gallery(
            "Best and worst images: salient objects",
            "Left: the true mask. Right: the model's map, with a ring at its first target.",
            _select_examples(results, table, "s_measure", _get_mask_thumbnails),
        )
    if table := results.instances:
        yield Gallery(
            "Best and worst images: instances",
            "Left: the true instances. Right: the targets' masks. The colors on the two sides are unrelated.",
            _select_examples(results, table, "recall", _get_instance_thumbnails),
        )


def _select_examples(
    results: Results, table: ScoreTable, metric_name: str, get_thumbnails: _ThumbnailGetter
) -> dict[str, list[Example]]:
    column, image_by_name = table.metrics.get_index(metric_name), {i["image"]: i for i in results.images}
    examples_by_heading: dict[str, list[Example]] = {}
    for model in results.get_primary_models(table):
        if model in (CENTER, OBSERVERS, *results.depth_ablations.values()):
            continue
        scores = table.scores[model][:, column]
        order = [index for index in np.argsort(scores, kind="stable") if not np.isnan(scores[index])]
        for heading, indices in ("Best", order[len(order) // 2 :][::-1]), ("Worst", order[: len(order) // 2]):
            for index in indices[:_EXAMPLE_COUNT]:
                name, score_text = (
                    table.image_names[index],
                    f"{table.metrics.titles[column]} {scores[index]:.2f}",
                )
                example = Example(name, score_text, *get_thumbnails(image_by_name[name], model))
                examples_by_heading.setdefault(f"{heading} for {model}", []).append(example)
    return examples_by_heading


def _draw_fixation_overlays(image: ImageScores, model: str) -> tuple[str, str]:
    view = decode_thumbnail(image["view"])

    def create_overlay(thumbnail: str) -> str:
        values = resize_image(normalize_map(decode_thumbnail(thumbnail)), view.shape[:2])
        return encode_thumbnail(draw_overlay(view, values, []))

    return create_overlay(image["density"]), create_overlay(image["models"][model]["picture"])


def _get_mask_thumbnails(image: ImageScores, model: str) -> tuple[str, str]:
    return image["mask_thumbnail"], image["masks"][model]["thumbnail"]


def _get_instance_thumbnails(image: ImageScores, model: str) -> tuple[str, str]:
    return image["instance_thumbnail"], image["instances"][model]["thumbnail"]
