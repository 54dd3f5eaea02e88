import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stereosal_ros.objects.ranking import select_best


@given(st.lists(st.integers(-1, 5), max_size=12), st.integers(0, 8))
def test_best_positive_scores_are_in_stable_descending_order(scores, max_count):
    expected = sorted((index for index, score in enumerate(scores) if score > 0), key=lambda i: -scores[i])
    assert select_best(np.array(scores, float), max_count).tolist() == expected[:max_count]
