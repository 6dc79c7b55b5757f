"""Settings for the test workers, and for the kernels and programs that they start."""

import os
from pathlib import Path

import pytest


def pytest_configure():
    # A thread that spins while it waits takes a core from the other worker.
    os.environ["OMP_WAIT_POLICY"] = "passive"
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "4"  # sleep after 2**4 cycles, the least

    paths = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Give a notebook one thread, wherever its code does not ask for more.

    gbdt's helper threads spin too, and have no setting to stop that. The tests, the
    guide and the downloads keep the default, which is every core.
    """
    with pytest.MonkeyPatch.context() as patch:
        if item.path.suffix == ".ipynb":
            patch.setenv("OMP_NUM_THREADS", "1")
        return (yield)
