import numpy as np

from stereosal_ros.objects.detection import Detection, ObjectMask, pack_detections, unpack_detections


def test_records_have_the_fields_of_the_detections_and_convert_back():
    labels = np.zeros((4, 4), np.int32)
    detections = [
        Detection(1.5, 2.5, 0.5, ObjectMask(labels, label, 1, 0, 3, 4), True, 20.0, 0.25, 0.75, label == 2)
        for label in (1, 2)
    ]
    records = pack_detections(detections)
    for record, detection in zip(records, detections, strict=True):
        expected = detection._asdict() | detection.mask._asdict()
        assert record.item() == tuple(expected[name] for name in records.dtype.names)
    assert unpack_detections(records, labels) == detections
