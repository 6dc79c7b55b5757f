"""Threads that live no longer than one call (library)."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock, current_thread, main_thread
from typing import TypeVar

from joblib import cpu_count
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")
cores = cache(cpu_count)


@cache
def limited_libraries() -> ThreadpoolController:
    """Return those whose limit is ours too: OpenMP, and BLAS unless it has its own."""
    libraries = ["openmp"]
    if "OPENBLAS_NUM_THREADS" not in os.environ and "MKL_NUM_THREADS" not in os.environ:
        libraries.append("blas")
    return ThreadpoolController().select(user_api=libraries)


def thread_count(n_jobs: int | None) -> int:
    """None is every usable core, and -2 all but one, within the caller's limits."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    if current_thread() is not main_thread() and get_active_backend()[0].nesting_level:
        return 1  # this is one of joblib's threads, which already fill the cores
    limits = [cores()]
    limits += [library.num_threads for library in limited_libraries().lib_controllers]
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    if asked.isdecimal():
        limits.append(int(asked))
    left_idle = -n_jobs - 1 if n_jobs else 0
    return max(1, int(min(limits) - left_idle))


class ThreadPool(ThreadPoolExecutor):
    """The calling thread and its helpers. Use it in a `with` block."""

    def __init__(self, size: int) -> None:
        super().__init__(max_workers=max(1, size - 1), thread_name_prefix="gbdt")
        self.size = size

    def parallel_for(self, work: Callable[[int], Result], count: int) -> list[Result]:
        """Return ``work(0)`` to ``work(count - 1)``. A free thread takes the next."""
        tasks = iter(range(count))
        lock = Lock()
        results = {}

        def claim() -> int | None:
            with lock:  # Python does not promise that threads can share an iterator
                return next(tasks, None)

        def do_tasks() -> None:
            try:
                while (task := claim()) is not None:
                    results[task] = work(task)
            finally:  # after an error or Ctrl-C, leave the others nothing to do
                with lock:
                    list(tasks)

        helpers = [self.submit(do_tasks) for _ in range(1, min(self.size, count))]
        do_tasks()
        for helper in helpers:
            if not helper.cancel():  # one that has not yet woken has nothing to do
                helper.result()
        return [results[task] for task in range(count)]
