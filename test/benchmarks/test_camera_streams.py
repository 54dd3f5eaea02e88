import numpy as np

from stereosal_ros.benchmarks.camera_streams import create_camera_stream
from stereosal_ros.benchmarks.clips import Clip
from stereosal_ros.camera.calibration.stereo_rig import Rig
from stereosal_ros.camera.settings import StreamSettings


def test_unrectified_stream_rectifies_to_the_clip():
    y, x = np.indices((120, 160))
    view = (128 + 60 * np.sin(x / 4) + 60 * np.sin(y / 5)).astype(np.uint8)
    stream = create_camera_stream(Clip("waves", [(view, view)]), is_unrectified=True)
    rig = Rig(stream.cameras, view.shape, StreamSettings(**stream.parameters), is_raw=True)
    for image, rectified in zip(stream.clip.pairs[0], rig.rectify(stream.clip.pairs[0]), strict=True):
        assert np.abs(image.astype(int) - view).mean() > 5
        assert np.abs(rectified.astype(int) - view)[4:-4, 4:-4].max() <= 3
