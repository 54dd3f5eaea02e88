"""Wang et al. 2013: a 2D saliency model combined with a depth saliency map."""
