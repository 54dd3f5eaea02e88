# The color and depth images of an Intel RealSense. Start its driver with align_depth.enable:=true.
/**:
  ros__parameters:
    layout: depth
    left_topic: /camera/camera/color/image_raw
    depth_topic: /camera/camera/aligned_depth_to_color/image_raw
    # The depth image is registered to the color image as it is sent.
    rectify: "off"
