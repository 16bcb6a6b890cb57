"""Benchmarks. Run each from the project's root as `python -m benchmarks.NAME --help`."""

import os

# Every side of every comparison runs on one thread.
for _name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[_name] = "1"
