import pytest
from support.recordings import assert_pairs_match_scene, read_pairs, render_views

from stereosal_ros.io.images import write_image

INDICES = [0, 2, 4, 6, 8]


@pytest.mark.parametrize(
    "numbers",
    [
        ["-1.500", "-1.000", "-0.500", "0.000", "0.500"],
        ["-0.2", "-0.1", "+0.0", "+0.1", "+0.2"],
        ["-2.50", "-2.00", "-1.50", "-1.00", "-0.50"],
        ["-10", "-9", "-1", "0", "1"],
        ["-001", "-002", "-003", "-004", "-005"],
    ],
)
@pytest.mark.parametrize("template", ["{side}/{number}.png", "{side}_{number}.png"])
def test_signed_and_hyphenated_numbers_are_read_in_order(numbers, template, tmp_path):
    for number, index in zip(numbers, INDICES, strict=True):
        for side, view in zip(("left", "right"), render_views(index), strict=True):
            path = tmp_path / template.format(side=side, number=number)
            path.parent.mkdir(exist_ok=True)
            write_image(path, view)
    _, pairs = read_pairs(tmp_path)
    assert_pairs_match_scene(pairs, INDICES)
    assert min(stamp for stamp, _, _ in pairs) >= 0
