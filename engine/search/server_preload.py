"""The imports of the fork server, which every worker inherits. No other process imports this.

Nothing here may compute: a process that has used BLAS, OpenMP or CUDA is unsafe to fork.
"""

import atexit
import gc
import importlib
import os
import shutil

from numba.core.registry import cpu_target

from engine.processes.child_process import SOCKET_DIRECTORY_VARIABLE
from engine.schemas.base import FrozenModel

WORKER_MODULES = (
    "engine.training.epoch_loop",
    "engine.search.cohort_training",
    "engine.jobs.requests",  # for a job's __main__, which multiprocessing runs in each child
)


def _import_worker_modules() -> None:
    gc.disable()
    for module_name in WORKER_MODULES:
        importlib.import_module(module_name)
    for model in FrozenModel.__subclasses__():
        model.model_rebuild()  # otherwise deferred until each worker's first use
    cpu_target.target_context.refresh()  # the imports of Numba's first kernel call
    # A collection in a worker would copy every page that holds an imported object.
    gc.freeze()
    gc.enable()


def _exit_server() -> None:
    """Remove the socket, which a killed job cannot, and skip the slow interpreter shutdown."""
    shutil.rmtree(os.environ[SOCKET_DIRECTORY_VARIABLE], ignore_errors=True)
    os._exit(0)


_import_worker_modules()
atexit.register(_exit_server)
