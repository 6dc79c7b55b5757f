"""Turn a model file back into an estimator (library)."""

import json
import math
import os
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from sklearn.base import is_classifier

from gbdt.data.collector import collector_paused
from gbdt.data.dataset import Task
from gbdt.data.schema import Schema
from gbdt.estimators.coupled import CoupledGBDT
from gbdt.estimators.param_rules import check_parameters
from gbdt.io.model_file.document import ESTIMATORS, FORMAT, VERSION
from gbdt.io.model_file.read_parts import (
    entry,
    error_context,
    read_columns,
    read_ensemble,
    read_feature,
    read_input_rules,
    require,
)
from gbdt.io.model_file.serialize import MAX_NESTING, Decoder
from gbdt.losses.base import Loss


def read_estimator(document: Any, decode: Decoder) -> Any:
    """Return the estimator as it was before its fit."""
    kinds = {kind.__name__: kind for kind in ESTIMATORS}
    name = entry(document, "estimator", str)
    require(name in kinds, f"the estimator must be one of {list(kinds)}")
    with error_context("parameters"):
        tagged = entry(document, "parameters", dict)
        parameters = {key: decode(value) for key, value in tagged.items()}
        check_parameters(parameters)
        return kinds[name](**parameters)


def read_task(document: Any, estimator: Any, decode: Decoder) -> Task:
    classifier = is_classifier(estimator)
    columns = read_columns(entry(document, "columns", list), decode)
    schema = Schema(columns, entry(document, "named", bool))
    if "input_rules" in document:
        with error_context("input_rules"):
            schema.input_rules = read_input_rules(document["input_rules"], len(columns))
    require(0 < len(columns) == len(set(schema.names)), "it needs distinct columns")
    require(sum(each.offset for each in columns) <= 1, "it has more than one offset")
    derived = []
    for k, record in enumerate(entry(document, "derived", list)):
        with error_context(f"derived feature {k}"):
            derived.append(read_feature(record, columns))
    schema = replace(schema, derived=tuple(derived))
    with error_context("loss"):
        loss = decode(entry(document, "loss"))
        if isinstance(estimator, CoupledGBDT):
            kind = estimator.loss.task
        else:
            kind = "classification" if classifier else "regression"
        suits = isinstance(loss, Loss) and loss.task == kind
        require(suits, "it does not suit the estimator")
    with error_context("classes"):
        classes = decode(entry(document, "classes"))
        if classifier:
            count = (loss.output_shape or (2,))[0]
            listed = isinstance(classes, np.ndarray) and classes.shape == (count,)
            distinct = listed and 2 <= count == len(set(classes.tolist()))
            require(distinct, "the loss needs another number of distinct labels")
        else:
            require(classes is None, "a regressor has none")
    return Task(schema, loss, classes)


def is_valid_record(name: str, value: Any, rounds: int) -> bool:
    """Check one of the records that an estimator keeps about its fit."""
    if name == "_seed":  # with it, a warm start holds out the same rows
        return value is None or (type(value) is int and value >= 0)
    if name == "cv_loss_":
        return isinstance(value, float)
    if name == "cv_results_":
        return isinstance(value, dict)
    curve = isinstance(value, np.ndarray) and value.dtype == float and value.ndim == 1
    if name in ("event_times_", "log_hazard_"):
        return bool(curve and np.isfinite(value).all() and all(np.diff(value) >= 0))
    return curve and (name == "validation_score_" or len(value) >= rounds)


def read_model(document: Any) -> Any:
    decode = Decoder()
    estimator = read_estimator(document, decode)
    task = read_task(document, estimator, decode)
    model = []
    for output, record in enumerate(entry(document, "ensembles", list)):
        with error_context(f"output {output}"):
            model.append(read_ensemble(record, task.schema.features))
    outputs = math.prod(task.loss.output_shape)
    require(len(model) == outputs, "the outputs do not suit the loss")
    rounds = {len(ensemble.trees) for ensemble in model}
    require(len(rounds) == 1 and 0 not in rounds, "the outputs need equally many trees")
    estimator._set_fitted(task, model)
    records = entry(document, "records", dict)
    scored = ["validation_metric_"] if "validation_metric" in records else []
    for name in ESTIMATORS[type(estimator)] + scored:
        with error_context(name):
            value = decode(entry(records, name.strip("_")))
            require(
                is_valid_record(name, value, estimator.n_estimators_), "it is malformed"
            )
        setattr(estimator, name, value)
    if hasattr(estimator, "log_hazard_"):
        paired = len(estimator.log_hazard_) == len(estimator.event_times_) > 0
        require(paired, "the baseline needs one hazard for each of its times")
    return estimator


MAX_BYTES = 2**30
FOREIGN = (
    "it is not a gbdt model file. Only what gbdt.save wrote can be loaded; unpack a "
    "compressed file first, and read a pickle with pickle.load."
)


def refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def parse_document(content: bytes) -> Any:
    """Return the document, if it is one of ours and of a version that we know."""
    try:
        document = json.loads(content, parse_constant=refuse_constant)
    except RecursionError:
        raise ValueError(f"values are nested more than {MAX_NESTING} deep.") from None
    except ValueError as error:
        head = b"".join(content[:200].split())
        opening = f'{{"format":"{FORMAT}"'.encode()
        require(opening in head or opening.startswith(head), FOREIGN)
        raise ValueError(
            f"it is cut short or damaged, at {len(content):,} bytes ({error}). Copy "
            "or save it again."
        ) from None
    require(isinstance(document, dict) and document.get("format") == FORMAT, FOREIGN)
    version = entry(document, "version", int)
    require(version >= 1, "its version must be at least 1.")
    newer = f"it has version {version}, and this gbdt reads up to {VERSION}."
    require(version <= VERSION, f"{newer} Upgrade gbdt.")
    if version == 1:  # whose estimators derived no features
        entry(document, "parameters", dict).setdefault("derived_features", None)
    plain = not entry(document, "estimator", str).endswith("CV")
    if version < 3 and plain:  # in those versions, this was the default
        entry(document, "parameters", dict).setdefault("max_leaf_nodes", 31)
    document.setdefault("derived", [])
    return document


@collector_paused()
def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `gbdt.save` wrote. No code from the file is ever run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    The fitted estimator, of the class that was saved. See `gbdt.save` for an example.

    Raises
    ------
    ValueError
        If the file is foreign, damaged, of a newer version, or beyond a limit.
    """
    name = os.fspath(path)
    with open(name, "rb") as file, error_context(f"Cannot load {name!r}"):
        size = os.fstat(file.fileno()).st_size
        require(size <= MAX_BYTES, f"a model file has at most {MAX_BYTES:,} bytes.")
        document = parse_document(file.read(size))
        try:
            return read_model(document)
        except ValueError as error:
            fault = str(error).rstrip(".")
            raise ValueError(f"{fault}. Restore the file, or save it again.") from None
