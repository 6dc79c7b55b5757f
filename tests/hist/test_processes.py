"""The engine as a guest in other people's threads and processes."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from joblib import Parallel, cpu_count, delayed
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

import gbdt
from gbdt.hist.threads import ThreadPool, thread_count

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
X = np.random.default_rng(0).normal(size=(30_000, 8))
y = X[:, 0] * X[:, 1]


def fit(seed=0):
    settings = {"n_estimators": 5, "subsample": 0.5, "n_jobs": 2}
    return gbdt.GBDTRegressor(random_state=seed, **settings).fit(X, y)


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()[-4000:]
    return done.stdout.decode()


def test_no_thread_outlives_a_call():
    before = set(threading.enumerate())
    fit().predict(X)
    assert set(threading.enumerate()) <= before


def predict_and_refit(model):
    return model.predict(X), fit().predict(X)


@posix
@pytest.mark.filterwarnings("ignore:.*multi-threaded")  # pytest's own threads
def test_a_forked_child_can_predict_and_fit():
    expected = (model := fit()).predict(X)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        answers = pool.apply_async(predict_and_refit, [model]).get(timeout=120)
    assert np.array_equal(answers, [expected, expected])


def test_calls_from_several_threads_do_not_meet():
    expected, shared = [fit(seed).predict(X) for seed in range(4)], fit()
    with ThreadPoolExecutor(4) as pool:
        fits = pool.map(lambda seed: fit(seed).predict(X), range(4))
        predictions = pool.map(shared.predict, [X] * 4)
        assert np.array_equal(list(fits), expected)
        assert np.array_equal(list(predictions), [expected[0]] * 4)


def test_a_kernel_is_compiled_anew_when_a_module_below_it_changes(tmp_path):
    without_cache = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(gbdt.__file__).parent, tmp_path / "gbdt", ignore=without_cache)
    code = "from gbdt.hist.grower import grow_step as k; print(k.py_func.__qualname__)"
    before = python("-c", code, cwd=tmp_path)
    assert python("-c", code, cwd=tmp_path) == before
    with open(tmp_path / "gbdt/hist/levels.py", "a") as file:
        file.write("CAT_SMOOTH = 11\n")
    assert python("-c", code, cwd=tmp_path) != before


def test_a_parallel_search_gives_each_fit_its_share_of_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert thread_count(None) == cpu_count()
    search = GridSearchCV(
        gbdt.GBDTRegressor(n_estimators=2),
        {"max_depth": [1, 2]},
        scoring=lambda model, X, y: thread_count(model.n_jobs),
        cv=2,
        n_jobs=-1,
    )
    assert search.fit(X[:200], y[:200]).best_score_ == 1


def test_each_task_is_done_once_even_if_iterators_are_not_atomic(monkeypatch):
    def slow_range(*arguments):  # a generator refuses a second thread
        for i in range(*arguments):
            time.sleep(0.0001)
            yield i

    monkeypatch.setattr("gbdt.hist.threads.range", slow_range, raising=False)
    done = []
    with ThreadPool(4) as pool:
        pool.parallel_for(done.append, 200)
    assert sorted(done) == list(range(200))


def test_an_error_in_a_helper_reaches_the_caller():
    with ThreadPool(3) as pool, pytest.raises(ZeroDivisionError):
        pool.parallel_for(lambda i: 1 / (i - 40), 50)


ENDLESS = """
import threading, numpy as np, gbdt
X = np.random.default_rng(0).normal(size=(200_000, 8))
model = gbdt.GBDTRegressor(n_estimators=1, n_jobs=2).fit(X, X[:, 0])
model.set_params(n_estimators=10**9, max_leaf_nodes=None, min_samples_leaf=1)
threading.Timer(0.5, print, ["fitting"], {"flush": True}).start()
try:
    model.fit(X, X[:, 1])
except KeyboardInterrupt:
    print(model.n_estimators_, sum("gbdt" in t.name for t in threading.enumerate()))
"""


@posix
def test_ctrl_c_ends_a_fit_and_keeps_the_earlier_model():
    listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", listen + ENDLESS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "fitting\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "1 0\n"
        finally:
            child.kill()


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    """Files stand where the folders would go, since root ignores permissions."""
    without_cache = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(gbdt.__file__).parent, tmp_path / "gbdt", ignore=without_cache)
    (wall := tmp_path / "gbdt/hist/__pycache__").touch()
    walled = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(wall))
    assert python("-c", SUM, cwd=tmp_path, env=os.environ | walled).split() == ["3"]
    assert not list(tmp_path.rglob("*.nbi"))


OUT_OF_BOUNDS = """
import numpy as np, pytest
from gbdt.hist.fixed_point import accumulate_exactly
pytest.raises(IndexError, accumulate_exactly, np.ones(1), np.zeros((9, 2), np.int64))
"""


def test_the_kernels_pass_their_tests_with_bounds_checked(tmp_path):
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    python("-c", OUT_OF_BOUNDS, env=checked)
    names = ["trainer", "grower", "predictor", "constraints"]
    files = [Path(__file__).with_name(f"test_{name}.py") for name in names]
    files.append(Path(__file__).parents[1] / "inspection" / "test_explain.py")
    python("-m", "pytest", "-x", "-q", *files, env=checked, timeout=1200)


SUM = """
import numpy, gbdt.hist.fixed_point as s
print(s.exact_sum(numpy.ones(3)) >> 1075)"""
FULL_DISK = """
import errno, numba.core.caching as caching
def refuse(*arguments):
    raise OSError(errno.ENOSPC, "No space left on device")
caching.IndexDataCacheFile._open_for_write = refuse
"""


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_made_again(suffix, tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    python("-c", SUM, env=env)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(b"")
    assert python("-c", FULL_DISK + SUM, env=env).split() == ["3"]
    assert python("-c", SUM, env=env).split() == ["3"]
    assert file.stat().st_size


OTHER_NUMBA = """
import inspect, types, numba.core.dispatcher
for method in map(inspect.unwrap, vars(numba.core.dispatcher.Dispatcher).values()):
    if isinstance(method, types.FunctionType):
        code = method.__code__
        names = ["_renamed" if name == "_cache" else name for name in code.co_names]
        method.__code__ = code.replace(co_names=tuple(names))
"""


def test_a_numba_without_its_private_cache_still_compiles(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    code = OTHER_NUMBA + SUM + "; print(hasattr(s.accumulate_exactly, '_cache'))"
    assert python("-c", code, env=env).split() == ["3", "False"]


def test_an_install_without_source_files_works(tmp_path):
    without_cache = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(gbdt.__file__).parent, tmp_path / "gbdt", ignore=without_cache)
    python("-m", "compileall", "-b", "-q", "gbdt", cwd=tmp_path)
    for source in tmp_path.rglob("*.py"):
        source.unlink()
    code = SUM + "; print(s.__file__[-4:])"
    assert python("-c", code, cwd=tmp_path).split() == ["3", ".pyc"]


def test_without_the_compiler_the_cause_is_named():
    with pytest.raises(AssertionError, match="RuntimeError: NUMBA_DISABLE_JIT is set"):
        python("-c", SUM, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})


def test_the_callers_limit_on_threads_is_kept():
    with threadpool_limits(1):
        assert (thread_count(None), thread_count(-1), thread_count(3)) == (1, 1, 3)
    counts = Parallel(2, backend="threading")(delayed(thread_count)(None) for _ in "ab")
    assert counts == [1, 1]
