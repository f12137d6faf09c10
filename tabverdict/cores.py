"""How many cores `threads: 0` stands for, and who may use them."""

import os

from threadpoolctl import threadpool_limits

BLAS_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def usable_cores() -> int:
    """Within this process's affinity and its container's CPU quota."""
    # joblib loads numpy, which `tabverdict --help` should not wait for.
    from joblib import cpu_count

    return cpu_count()


def limit_blas_threads() -> None:
    """We share the cores out ourselves, and BLAS's threads would make sums vary with them."""
    # The call reaches the libraries that are loaded, and the variables those that load later.
    threadpool_limits(1, user_api="blas")
    os.environ.update(dict.fromkeys(BLAS_VARIABLES, "1"))
