"""Gradient-boosted decision trees, built cell by cell in a book.

The names in ``__all__`` are the public API. Each is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gbdt.old_pickles import register_old_modules

if TYPE_CHECKING:
    from gbdt.data.diagnostics import DataWarning as DataWarning
    from gbdt.estimators.gradient_boosting import GBDTClassifier as GBDTClassifier
    from gbdt.estimators.gradient_boosting import GBDTRegressor as GBDTRegressor
    from gbdt.estimators.ranker import GBDTRanker as GBDTRanker
    from gbdt.estimators.survival import GBDTSurvival as GBDTSurvival
    from gbdt.inspection.curves import plot_learning_curve as plot_learning_curve
    from gbdt.inspection.dependence import PartialDependence as PartialDependence
    from gbdt.inspection.dependence import partial_dependence as partial_dependence
    from gbdt.inspection.explanation import Explanation as Explanation
    from gbdt.inspection.explanation import explain as explain
    from gbdt.inspection.report.page import Report as Report
    from gbdt.inspection.report.page import report as report
    from gbdt.inspection.trees import to_graphviz as to_graphviz
    from gbdt.inspection.trees import write_trees as write_trees
    from gbdt.io.converters.convert import convert as convert
    from gbdt.io.export.onnx import to_onnx as to_onnx
    from gbdt.io.export.sql import to_sql as to_sql
    from gbdt.io.model_file.load import load as load
    from gbdt.io.model_file.save import save as save
    from gbdt.losses.base import Loss as Loss
    from gbdt.losses.built_in import *  # noqa: F403
    from gbdt.printing import ledger as ledger
    from gbdt.printing import to_text as to_text
    from gbdt.tuning.cv import GBDTClassifierCV as GBDTClassifierCV
    from gbdt.tuning.cv import GBDTRegressorCV as GBDTRegressorCV

# For each module, the public names that it defines.
HOMES = {
    "losses.base": ["Loss"],
    "printing": ["to_text", "ledger"],
    "inspection.trees": ["to_graphviz", "write_trees"],
    "data.diagnostics": ["DataWarning"],
    "inspection.curves": ["plot_learning_curve"],
    "estimators.gradient_boosting": ["GBDTRegressor", "GBDTClassifier"],
    "estimators.ranker": ["GBDTRanker"],
    "estimators.survival": ["GBDTSurvival"],
    "tuning.cv": ["GBDTRegressorCV", "GBDTClassifierCV"],
    "inspection.explanation": ["explain", "Explanation"],
    "inspection.dependence": ["partial_dependence", "PartialDependence"],
    "inspection.report.page": ["report", "Report"],
    "io.model_file.save": ["save"],
    "io.model_file.load": ["load"],
    "io.converters.convert": ["convert"],
    "io.export.sql": ["to_sql"],
    "io.export.onnx": ["to_onnx"],
}
__version__ = "0.3.0"
register_old_modules()


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name in ("dask", "losses"):
        return import_module(f"gbdt.{name}")
    for module, names in HOMES.items():
        if name in names:
            return getattr(import_module(f"gbdt.{module}"), name)
    if name[:1].isupper() and name in __dir__():  # any other class is a loss
        return getattr(import_module("gbdt.losses"), name)
    raise AttributeError(f"module 'gbdt' has no attribute {name!r}")


def __dir__() -> list[str]:
    losses = import_module("gbdt.losses.built_in").PUBLIC_LOSSES
    return [*(name for names in HOMES.values() for name in names), *losses]
