"""Check the target and the weights, and turn them into numbers (library)."""

from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from gbdt.data.columns import (
    Categorical,
    as_labels,
    as_numbers,
    drop_unused,
    factorise,
    is_missing,
    read_array,
    scalar_kind,
)
from gbdt.data.diagnostics import check_spelling, warn
from gbdt.data.table import unmask
from gbdt.tree import Bools, Floats, Ints


def read_vector(values: Any, name: str, row_count: int) -> NDArray[Any]:
    """Return one value for each row of X."""
    if values is None:
        raise ValueError(f"fit requires y to be passed, but the target {name} is None.")
    vector = np.asarray(unmask(values))
    if vector.dtype.kind == "U" and isinstance(values, list | tuple):
        cells = np.array(values, dtype=object)  # NumPy makes NaN the text "nan"
        vector = vector if np.array_equal(cells, vector) else cells
    types = set(map(type, vector.flat)) if vector.dtype == object else set()
    if types & {list, dict, set, np.ndarray}:
        raise TypeError(f"{name} holds nested values. Pass one value for each row.")
    several = vector.ndim == 2 and len(vector) == row_count and vector.shape[1] > 1
    if several and name == "y":
        raise ValueError(
            f"y has shape {vector.shape}, but a model has one target. For several, use "
            "scikit-learn's MultiOutputRegressor or MultiOutputClassifier."
        )
    if vector.shape not in [(row_count,), (row_count, 1)]:
        raise ValueError(
            f"{name} has shape {vector.shape}, but its table has {row_count} rows. "
            "Pass one column, with one value for each row."
        )
    return vector if vector.ndim == 1 else np.asarray(column_or_1d(vector, warn=True))


def compare_index(X: Any, **given: Any) -> dict[str, int]:
    """Compare the pandas index of each argument with that of X.

    For each that differs, return the difference of their checksums. It is 0 if they
    hold the same labels in another order.
    """

    def checksum(rows: Any) -> int:  # the same for equal labels, in any order or type
        hashes = np.fromiter(map(hash, rows.index), np.int64)
        # An integer is its own hash. Scramble it, or 1 + 4 would equal 2 + 3.
        return int(get_pandas().util.hash_array(hashes).sum())

    if not hasattr(X, "iloc"):
        return {}
    return {
        name: checksum(X) - checksum(values)
        for name, values in given.items()
        if hasattr(values, "iloc") and not X.index.equals(values.index)
    }


def check_alignment(*parts: dict[str, int]) -> None:
    """Warn if an index is that of X in another order, over all partitions together."""
    for name in sorted(set().union(*parts)):
        if sum(part.get(name, 0) for part in parts) % 2**64 == 0:
            warn(
                f"X and {name} have the same index in another order, but rows go by "
                f"position. Pass {name}.loc[X.index]; or, if the positions are right, "
                f"{name}.to_numpy()."
            )


def read_numbers(vector: NDArray[Any], name: str) -> Floats:
    """Return finite floats, whose squares are finite too."""
    numbers = as_numbers(read_array(vector))
    if numbers is None or numbers.kind != "number":
        odd = (v for v in vector if not is_missing(v) and scalar_kind(v)[0] != "number")
        labels = "; or, for labels, use GBDTClassifier" if name == "y" else ""
        raise ValueError(
            f"{name} must hold numbers, but holds {str(next(odd, vector[0]))!r}. "
            f"Convert it, for example with pandas' to_numeric{labels}."
        )
    values = numbers.values
    if not -1e150 < values.min() <= values.max() < 1e150:
        bad = np.count_nonzero(~(np.abs(values) < 1e150))
        raise ValueError(
            f"{name} is NaN, infinite or beyond 1e150 in {bad} of {len(values)} rows. "
            "Drop those rows, or correct them."
        )
    return np.require(values, requirements=["C", "WRITEABLE"])


def read_weights(weights: Any, name: str, row_count: int) -> Floats:
    """Return the weights. An empty array stands for weights that are all equal."""
    if weights is None:
        return np.empty(0)
    weight = read_numbers(read_vector(weights, name, row_count), name)
    if weight.min() < 0:
        raise ValueError(
            f"{name} is negative at position {weight.argmin()}. Make it 0 or more."
        )
    if weight.max() == 0:
        raise ValueError(f"{name} is zero in every row. Give some row a weight.")
    return weight


def read_labels(y: NDArray[Any], name: str) -> Categorical:
    """Return the distinct labels, and each row's place among them."""
    if y.dtype.kind in "biuf":
        distinct = np.unique(y)
        labels = drop_unused(distinct.tolist(), np.searchsorted(distinct, y))
    else:
        labels = factorise(y.tolist())
    missing = np.count_nonzero(labels.codes < 0)
    if missing:
        raise ValueError(
            f"{name} is missing (NaN) in {missing} of {len(y)} rows. Drop those rows."
        )
    return labels


def look_like_amounts(numbers: list[float], counts: Ints, row_count: int) -> bool:
    """Tell a regression target from classes that are named by numbers."""
    if not all(number.is_integer() for number in numbers):
        return True
    many = len(numbers) > max(20, min(100, 2 * row_count**0.5))
    scattered = np.mean(counts == 1) > 0.1  # an amount has values that occur once
    # Classes that are numbered from 0 or 1 leave few numbers out, and rows repeat them.
    limit = 1.25 * len(numbers)
    numbered = min(numbers) >= 0 and max(numbers) < limit and limit < row_count / 2
    return bool(many and scattered and not numbered)


def count_classes(y: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """Return each label once, and the number of its rows."""
    labels, codes, *_ = read_labels(y, "y")
    places = np.empty(len(labels), np.int64)
    places[codes] = np.arange(len(y))
    return y[places], np.bincount(codes)


def find_classes(y: NDArray[Any], counts: Ints) -> NDArray[Any]:
    """Return the sorted classes. `counts` has the number of rows for each item of y."""
    labels, codes, *_ = read_labels(y, "y")
    kinds, numbers = map(list, zip(*map(scalar_kind, labels)))
    row_count = int(counts.sum())
    counts = np.bincount(codes, counts).astype(np.int64)
    numeric = set(kinds) == {"number"} and y.dtype.kind not in "Mm"
    if numeric and look_like_amounts(numbers, counts, row_count):
        raise ValueError(
            f"Unknown label type: continuous. y has {len(labels)} distinct numbers in "
            f"{row_count} rows, and looks like a regression target. Use GBDTRegressor; "
            "or, if these are classes, make them text."
        )
    if len(labels) < 2:
        raise ValueError(
            f"y has only one class, {labels[0]!r}. Add rows of another, with a weight "
            "above 0."
        )
    if len(labels) > 1000 and row_count * len(labels) > 250_000_000:
        raise ValueError(
            f"y has {len(labels)} classes in {row_count} rows, and a score for each "
            "pair would take over 6 GB. If y is no identifier, merge its rarest "
            "classes."
        )
    if row_count >= 20 and len(labels) > row_count / 2:
        warn(
            f"y has {len(labels)} classes in {row_count} rows, like an identifier. "
            "Check that it is the right column, or merge its rarest classes."
        )
    else:
        check_spelling("y", dict(zip(labels, counts)))
    try:
        if numeric and y.dtype == object:  # scikit-learn's metrics need a numeric dtype
            return np.sort(labels)
        return np.sort(np.fromiter(labels, y.dtype))
    except TypeError:
        types = sorted({type(label).__name__ for label in labels})
        raise ValueError(
            f"y has labels of the types {types}, with no order. Make them all text."
        ) from None


def class_codes(y: NDArray[Any], classes: NDArray[Any], name: str) -> Floats:
    """Replace each label by its place among the classes."""
    places = {label: float(code) for code, label in enumerate(classes.tolist())}
    labels, codes, *_ = read_labels(y, name)
    unknown = [label for label in labels if label not in places]
    if unknown:
        raise ValueError(
            f"{name} has the label {unknown[0]!r}, which is none of the classes "
            f"{list(places)}. Drop or correct those rows."
        )
    return np.array([places[label] for label in labels])[codes]


def match_labels(y: NDArray[Any], predicted: NDArray[Any]) -> Bools:
    """Say which rows are predicted rightly, whatever types the labels are stored in."""
    read_labels(y, "y")  # which refuses a missing one
    truth = as_labels(read_array(y))
    guess = as_labels(read_array(predicted))
    example = guess.distinct[0]
    for label in truth.distinct:
        only_one_is_text = isinstance(label, str) != isinstance(example, str)
        if isinstance(label, float) or only_one_is_text:
            raise ValueError(
                f"y has the label {label!r}, but the classes are like {example!r}. "
                "Spell the labels as they were in fit."
            )
    places = {label: code for code, label in enumerate(guess.distinct)}
    wanted = np.array([places.get(label, -1) for label in truth.distinct])
    return np.asarray(wanted[truth.codes] == guess.codes)


def class_factors(setting: Any, classes: NDArray[Any], totals: Floats) -> Floats:
    """Read `class_weight`, given the total weight of each class."""
    if setting == "balanced":
        return np.asarray(totals.mean() / np.where(totals > 0, totals, 1))
    labels = classes.tolist()
    unknown = [label for label in setting if label not in labels]
    if unknown and not all(label in setting for label in labels):
        raise ValueError(
            f"class_weight names {unknown[0]!r}, but the classes are {labels}. "
            "Spell the labels as y does."
        )
    for label, factor in setting.items():
        if scalar_kind(factor)[0] != "number" or not 0 < float(factor) < 1e150:
            raise ValueError(
                f"class_weight for {label!r} must be a number above 0, not {factor!r}. "
                "To ignore a class, drop its rows."
            )
    return np.array([setting.get(label, 1) for label in labels], float)
