"""The object stage: segments a frame, scores each region as a whole, and chooses a pixel on the best."""

from collections.abc import Sequence

from stereosal_ros.frame import FrameContext
from stereosal_ros.objects.detection import Detection, DetectorOutput
from stereosal_ros.objects.peak_detector import detect_peaks
from stereosal_ros.objects.region_detector import detect_regions
from stereosal_ros.objects.request import DetectionRequest
from stereosal_ros.objects.segmenter import SegmentedFrame, Segmenter
from stereosal_ros.saliency.base import SaliencyOutput


class ObjectDetector:
    """Follows one stream of constant shape."""

    def __init__(self) -> None:
        self.segmenter = Segmenter()
        self._inputs: tuple[SegmentedFrame, DetectionRequest] | None = None

    def detect(
        self,
        frame: FrameContext,
        saliency: SaliencyOutput,
        request: DetectionRequest,
        previous: Sequence[Detection],
    ) -> DetectorOutput:
        """`previous` are the last frame's detections, with its target first."""
        segmented = self.segmenter.segment_frame(frame)
        if self._inputs is None or self._inputs[0] is not segmented or not self._inputs[1].equals(request):
            detect_objects = detect_regions if saliency.allow_target_refinement else detect_peaks
            self._output = detect_objects(frame, segmented, saliency, request, previous)
            self._inputs = segmented, request
        return self._output
