"""Run the benchmark, and store each result as soon as it is measured.

Arguments choose sections (`speed`) or single jobs (`accuracy/ames`).
"""

import json
import os
import platform
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

RESULTS = Path("book/benchmark.json")
SECTIONS = ["speed", "overheads", "scheduler", "accuracy", "explaining", "cluster"]
SECTIONS += ["sparse", "coupled"]
LIBRARIES = "gbdt numpy numba lightgbm xgboost-cpu scikit-learn catboost dask"
LIBRARIES += " chimeraboost optuna"


def machine() -> dict[str, Any]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.split(": ")[1] for line in lines if line.startswith("model name")]
    return {
        "processor": f"{names[0] if names else ''} ({platform.machine()})",
        "cores": os.cpu_count(),
        "gigabytes": round(psutil.virtual_memory().total / 2**30),
        "versions": {"Python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES.split()},
    }


def store(section: str, name: str, measured: Any) -> None:
    results = json.loads(RESULTS.read_text("utf-8")) if RESULTS.exists() else {}
    results["machine"] = machine()
    results.setdefault(section, {})[name] = json.loads(
        json.dumps(measured), parse_float=lambda x: float(f"{float(x):.5g}")
    )
    text = json.dumps(results, indent=1, ensure_ascii=False)
    RESULTS.write_text(text + "\n", encoding="utf-8")


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "2"
    for choice in sys.argv[1:] or SECTIONS:
        section, _, only = choice.partition("/")
        jobs = import_module(f"tools.bench.{section}").JOBS
        for name in [only] if only else jobs:
            print(f"{section}/{name}", flush=True)
            store(section, name, jobs[name]())


if __name__ == "__main__":
    main()
