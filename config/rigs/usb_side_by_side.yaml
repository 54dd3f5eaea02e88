# A USB board that sends both views in one image, through usb_cam or v4l2_camera.
# Its driver knows no stereo calibration. For rays and meters, give the files of one:
#   calibration_file: /path/to/left.yaml
#   right_calibration_file: /path/to/right.yaml
/**:
  ros__parameters:
    layout: side_by_side
    left_topic: image_raw
