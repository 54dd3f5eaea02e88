"""Extensions of Numba's compiler that shorten compilation. None changes what a kernel computes."""
