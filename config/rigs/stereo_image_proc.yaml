# Rectified images from stereo_image_proc. Start the node in the camera's namespace.
# Color gives better targets: use image_rect_color where the camera has it.
/**:
  ros__parameters:
    left_topic: left/image_rect
    right_topic: right/image_rect
