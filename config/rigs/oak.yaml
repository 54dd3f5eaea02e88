# The color and aligned depth images of a Luxonis OAK, which depthai-ros 2.x and 3.x publish by default.
# With a wide-angle lens and 2.x, set left_topic to /oak/rgb/image_rect. 3.x undistorts image_raw itself.
/**:
  ros__parameters:
    layout: depth
    left_topic: /oak/rgb/image_raw
    depth_topic: /oak/stereo/image_raw
    left_info_topic: /oak/rgb/camera_info
