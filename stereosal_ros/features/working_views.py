"""The downsampled views that stereo matching, ego-motion and saliency share."""

from collections.abc import Callable
from functools import partial

import numpy as np

from stereosal_ros.features.cell_colors import compute_cell_colors
from stereosal_ros.features.change_detection import TileCache
from stereosal_ros.features.views import Views
from stereosal_ros.kernels.resample import resize
from stereosal_ros.kernels.threads import run_once, run_parallel


class WorkingViews:
    """Both views at `Views.working_shape`. A consumer detects a change by a cache's `revision`."""

    def __init__(self) -> None:
        # Only matching reads the other view, so it needs no color.
        self.reference, self._other = TileCache(has_color=True), TileCache(has_color=False)
        #: The reference's intensity at twice `Views.conspicuity_shape`, and its `compute_cell_colors`.
        #: Both are replaced, never overwritten.
        self.coarse_gray = self.cell_colors = np.empty((0, 0), np.float32)
        #: In the last `update`.
        self.is_reference_changed = False

    def update(
        self, views: Views, change_threshold: float | None = None, threads: int = 1, defer_other: bool = False
    ) -> None:
        """Take in a frame. A `change_threshold` of None replaces every tile."""
        self._update_other_once = run_once(partial(self._update_other, views, change_threshold))
        tasks: list[Callable[[], None]] = [partial(self._update_reference, views, change_threshold)]
        run_parallel(tasks if defer_other else [*tasks, self._update_other_once], threads)

    @property
    def other(self) -> TileCache:
        """With `defer_other`, the first access downsamples the view."""
        self._update_other_once()
        return self._other

    def _update_reference(self, views: Views, change_threshold: float | None) -> None:
        revision = self.reference.revision
        self.reference.update(views.reference, views.working_shape, change_threshold)
        self.is_reference_changed = self.reference.revision != revision
        if self.is_reference_changed:
            rows, columns = views.conspicuity_shape
            self.coarse_gray = resize(self.reference.gray, (2 * rows, 2 * columns))
            self.cell_colors = compute_cell_colors(self.reference.cell_planes)

    def _update_other(self, views: Views, change_threshold: float | None) -> None:
        if views.other is not None and views.disparity is None:
            self._other.update(views.other, views.working_shape, change_threshold)
