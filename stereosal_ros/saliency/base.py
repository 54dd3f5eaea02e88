"""The interface of a saliency model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.frame import FrameContext


@dataclass(frozen=True)
class SaliencyOutput:
    """A model's maps. Each covers the whole view at the model's own size, and is never written again."""

    #: The height and width of the input images.
    shape: Shape
    #: The conspicuity maps, by name.
    groups: dict[str, FloatArray]
    #: Their combination. It is not normalized, so that values are comparable between frames.
    saliency: FloatArray
    #: Saliency up to this value can be noise, and gives no target.
    noise_threshold: float
    #: Near, zero and far, not normalized, from a model that has its own. Else they follow from disparity.
    bands: tuple[FloatArray, FloatArray, FloatArray] | None = None
    #: Whether a target may move from its peak to another pixel of the same object.
    allow_target_refinement: bool = False
    #: The model's work in channels, and how much of it was taken from the previous frame.
    channel_count: int = 1
    reused_channels: float = 0.0


class SaliencyPlan(NamedTuple):
    """One frame's work, which the core schedules together with stereo matching and ego-motion."""

    #: They may run in parallel, and start in order. Those that wait for another stage come last.
    tasks: list[Callable[[], Any]]
    #: Takes the tasks' results.
    combine: Callable[[list[Any]], SaliencyOutput]
    #: Whether the frame is warped or unchanged, so that its tasks take less time than waking a thread.
    is_trivial: bool = False


class SaliencyModel(Protocol):
    def create_plan(self, frame: FrameContext) -> SaliencyPlan:
        """An instance gets either unstamped frames or one stream, whose stamps never decrease."""
