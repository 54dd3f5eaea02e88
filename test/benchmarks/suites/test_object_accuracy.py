import pytest

from stereosal_ros import Config
from stereosal_ros.benchmarks.suites.object_accuracy import measure_real_tabletops, measure_salient_objects

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("measure_dataset", "name", "minimums"),
    [
        (measure_salient_objects, "salient_objects", {"hit rate": 0.85, "max F": 0.75, "IoU": 0.55}),
        (measure_real_tabletops, "tabletop", {"recall": 0.85, "precision": 0.8}),
    ],
)
def test_live_reaches_its_minimum_scores_on_public_data(data_directory, measure_dataset, name, minimums):
    rows = measure_dataset(Config(max_targets=16), data_directory / name)
    scores = {label.partition(": ")[2]: float(value) for label, value in rows.items()}
    assert {metric: scores[metric] for metric, minimum in minimums.items() if scores[metric] < minimum} == {}
