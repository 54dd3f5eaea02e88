"""Figure-ground segmentation on the disparity grid. Label 0 is the background."""
