"""The values of `Diagnostic.code` that describe a stereo rig."""

#: Neither a camera_info nor a calibration file describes the left camera.
NO_INTRINSICS = "no_intrinsics"
#: The left camera's calibration is invalid, or does not fit the images.
INVALID_INTRINSICS = "invalid_intrinsics"
#: The left intrinsics are valid, but the right camera or the baseline is missing or invalid.
NO_BASELINE = "no_baseline"
#: The baseline is negative. Its absolute value is used while the view check passes.
NEGATIVE_BASELINE = "negative_baseline"

#: The scene has too little texture for the view check.
VIEW_CHECK_INCONCLUSIVE = "view_check_inconclusive"
#: Both inputs carry the same image.
IDENTICAL_VIEWS = "identical_views"
#: The left and right images are exchanged.
SWAPPED_VIEWS = "swapped_views"
#: Corresponding points lie in different rows.
MISALIGNED_VIEWS = "misaligned_views"
#: The `rectify` setting does not match the images.
RECTIFY_MODE_MISMATCH = "rectify_mode_mismatch"
#: Disparities are below the disparity at infinity in both orders of the views.
DISPARITY_OFFSET = "disparity_offset"
#: One camera repeats an image while the other sees motion.
FROZEN_CAMERA = "frozen_camera"
#: The stamps of a pair differ, and the image moves too far in that time.
STAMP_SKEW = "stamp_skew"
