"""What every export needs to know about a model (library)."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from gbdt.data.column_schema import Column
from gbdt.data.columns import as_label, is_missing
from gbdt.losses.base import Loss
from gbdt.losses.links import Link
from gbdt.printing import check_fitted


def follows_link(loss: Loss, outputs: int) -> bool:
    """Check `mean` against its link: a wrapper can carry a link that it ignores."""
    sizes = np.geomspace(1e-3, 300, 12)
    raw = np.outer(np.cos(np.arange(outputs)), [*-sizes, *sizes])
    means = loss.mean(raw.copy() if loss.output_shape else raw[0].copy())
    return np.allclose(means, loss.link_function.mean(raw), rtol=1e-12, atol=0)


def link_of(model: Any) -> Link:
    """Return the model's link, or refuse a model whose link cannot be exported."""
    check_fitted(model)
    loss: Loss = model.loss_
    link = loss.link_function
    name = type(loss).__name__
    outputs = len(model.ensembles_)
    if not (link.exportable and follows_link(loss, outputs)):
        lender = "LogLoss" if is_classifier(model) else "Poisson"
        raise ValueError(
            f"{name} has a `mean` of its own, and Python code cannot be exported. "
            f"Borrow one, as in mean = gbdt.{lender}.mean, or predict in Python."
        )
    if is_classifier(model) and not link.for_classes:
        raise ValueError(
            f"The `mean` of {name} does not give probabilities. Borrow that of "
            "gbdt.LogLoss or gbdt.MultinomialLoss, and fit again."
        )
    if is_classifier(model) and outputs == 1 and link.log_odds_scale is None:
        raise ValueError(
            f"The score of {name} is no multiple of the log-odds, which an export "
            "needs for two classes. Predict in Python."
        )
    return link


def used_features(model: Any) -> list[int]:
    """Return the features that any tree asks about, and the offset."""
    asked = [t.feature[t.left >= 0] for each in model.ensembles_ for t in each.trees]
    if model.schema_.offset is not None:
        asked.append([model.schema_.offset])
    return [int(j) for j in np.unique(np.concatenate(asked))]


def labels_of(model: Any) -> list[Any]:
    """Return the classes, if they are of a type that other programs know too."""
    labels: list[Any] = model.classes_.tolist()
    for label in labels:
        fits = not isinstance(label, int) or abs(label) < 2**63
        plain = isinstance(label, str | int | float)
        if model.classes_.dtype.kind in "Mm" or not (plain and fits):
            raise ValueError(
                f"Labels such as {model.classes_[-1]!r} cannot be exported. Make "
                "them text or 64-bit integers, and fit again."
            )
    return labels


TRUTH_WORDS = ["true", "True", "TRUE", "false", "False", "FALSE"]
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # all white space


def text_codes(column: Column) -> dict[str, int]:
    """Return the code of each text that `predict` would take for a level."""
    texts = [x for x in column.codes if isinstance(x, str) and not is_missing(x)]
    found = {text: column.find_code(text) for text in texts + TRUTH_WORDS}
    return {text: code for text, code in found.items() if code is not None}


def number_codes(column: Column) -> dict[float, int]:
    """Return the code of each float64 that `predict` would take for a level."""
    numbers = [0.0, 1.0]  # these also stand for False and True
    for text in text_codes(column):
        with suppress(ValueError), np.errstate(over="ignore"):
            numbers += [float(text), float(np.float32(text))]
    labels = {x: as_label(x) for x in numbers if not np.isnan(x)}
    found = {x: column.find_code(label) for x, label in labels.items()}
    return {x: code for x, code in found.items() if code is not None}


def numeral_codes(column: Column) -> dict[float, int]:
    """Return the code of each level that is a number, for text such as "007".

    A level that is itself text is left out, since "07" is not the level "007".
    """
    return {
        float(number): column.codes[level]
        for (number, is_text), level in column.numerals.items()
        if level is not None and not is_text and abs(number) < 2**53
    }
