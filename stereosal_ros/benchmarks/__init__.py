"""The measurements of `stereosal bench`. Each suite returns tables and prints nothing."""

import os

# From Python 3.12 on, a profiler records kernels only if this is set before Numba defines them.
os.environ.setdefault("NUMBA_ENABLE_SYS_MONITORING", "1")
