# The rectified gray pair of a Luxonis OAK. Enable it in the parameter file of depthai-ros 2.x or 3.x:
#   stereo:
#     i_left_rect_publish_topic: true
#     i_right_rect_publish_topic: true
# image_raw is no substitute: the camera_info of 3.x lacks the rotations that rectification needs.
/**:
  ros__parameters:
    left_topic: /oak/left/image_rect
    right_topic: /oak/right/image_rect
    left_info_topic: /oak/left/camera_info
    right_info_topic: /oak/right/camera_info
