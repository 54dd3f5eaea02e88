import numpy as np

from stereosal_ros.kernels.buffers import allocate_pooled


def test_pooled_memory_is_reused_only_after_all_views_are_released():
    view = allocate_pooled((7, 9))[2:]
    assert not np.shares_memory(view, allocate_pooled((7, 9)))
    address = view.ctypes.data - 2 * 9 * 4
    del view
    assert allocate_pooled((7, 9)).ctypes.data == address
