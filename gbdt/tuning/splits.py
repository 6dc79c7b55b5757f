"""Turn `cv` and `groups` into folds, and check them (library)."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold

from gbdt.data.columns import factorise
from gbdt.data.diagnostics import warn
from gbdt.data.schema import Schema
from gbdt.data.targets import check_alignment, compare_index, read_vector
from gbdt.estimators.param_rules import whole
from gbdt.tree import Bools, Floats, Ints
from gbdt.tuning.folds import Fold, stratified_folds


def group_codes(groups: Any, kept: Bools) -> Ints:
    return factorise(read_vector(groups, "groups", len(kept))[kept].tolist()).codes


def grouped_folds(groups: Any, kept: Bools, count: int) -> list[Fold]:
    """Keep each group whole, and the folds as equal in size as that allows."""
    codes = group_codes(groups, kept)
    lost = np.sum(codes < 0)
    if lost:
        raise ValueError(f"groups is missing (NaN) in {lost} rows. Give them a group.")
    distinct = len(np.unique(codes))
    if distinct < 2:
        raise ValueError("groups names one group, so none can be held out. Omit it.")
    splits = GroupKFold(min(count, distinct)).split(codes, groups=codes)
    return [Fold(*split) for split in splits]


def read_split(split: Any, kept: Bools) -> Fold:
    """Check a split of the user's rows, and renumber it for the rows that were kept."""
    rows = np.arange(len(kept))
    try:
        train, held = (rows[np.ravel(at)] if len(at) else rows[:0] for at in split)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            "Each split in cv must be a pair (training rows, held-out rows), as masks "
            f"or as positions among the {len(kept)} rows of X: {error}"
        ) from None
    both = np.intersect1d(train, held)
    if len(both):
        raise ValueError(
            f"A split in cv both trains on row {both[0]} and holds it out, which would "
            "reward overfitting. Keep the two parts apart."
        )
    place = np.cumsum(kept) - 1
    return Fold(place[train[kept[train]]], place[held[kept[held]]])


def given_folds(cv: Any, X: Any, y: Any, groups: Any, kept: Bools) -> list[Fold]:
    """Take the folds from a splitter, or from a list of splits."""
    is_splitter = hasattr(cv, "split")
    if isinstance(cv, str | type) or not (is_splitter or isinstance(cv, Iterable)):
        raise ValueError(
            "cv must be a whole number of at least 2, a scikit-learn splitter such as "
            f"KFold(), or a list of splits, not {cv!r}."
        )
    if groups is not None and not is_splitter:
        raise ValueError(
            "groups cannot change a list of splits. Pass one or the other."
        )
    splits = cv.split(X, y, groups) if is_splitter else cv
    return [read_split(split, kept) for split in splits]


def make_folds(
    cv: Any, X: Any, y: Any, groups: Any, kept: Bools, target: Floats, seed: int
) -> list[Fold]:
    """Read `cv`. Only the `kept` rows have a weight above 0, and a `target`."""
    check_alignment(compare_index(X, groups=groups))
    if not whole(2).allows(cv):
        return given_folds(cv, X, y, groups, kept)
    if groups is not None:
        return grouped_folds(groups, kept, int(cv))
    return stratified_folds(target, int(cv), seed)


def looks_forward(folds: list[Fold]) -> bool:
    """Say whether every fold trains on earlier rows and is judged on later ones."""
    return all(fold.train.max() < fold.held.min() for fold in folds)


def row_dates(X: Any, kept: Bools, schema: Schema, matrix: Floats) -> dict[str, Floats]:
    """Return whatever may say when each row happened: columns of dates, or an index."""
    dates = {
        f"column {column.name!r}": matrix[:, j]
        for j, column in enumerate(schema.columns)
        if column.kind == "date"
    }
    if hasattr(X, "iloc") and X.index.dtype.kind == "M":
        dates["the index"] = (X.index - X.index.min()).total_seconds().to_numpy()[kept]
    return {name: each for name, each in dates.items() if varies(each)}


def varies(values: Floats) -> bool:
    return bool(np.fmin.reduce(values) < np.fmax.reduce(values))


def backward_fraction(folds: list[Fold], dates: Floats) -> float:
    """Return the fraction of held-out rows that are older than many training rows."""
    older = []
    for train, held in folds:
        known = dates[train][~np.isnan(dates[train])]
        recent = np.quantile(known, 0.9) if len(known) else -np.inf
        older.append(dates[held][~np.isnan(dates[held])] < recent)
    judged = np.concatenate(older)
    return float(judged.sum() / max(len(judged), 1))


def check_time_order(folds: list[Fold], dates: dict[str, Floats]) -> None:
    """Warn if the folds take the rows to be in order of time, and no date agrees."""
    if not (dates and len(folds) > 1 and looks_forward(folds)):
        return
    if all(backward_fraction(folds, each) > 0.1 for each in dates.values()):
        warn(
            "cv takes the rows to be in order of time, but they are not sorted by "
            f"{' or '.join(dates)}. The folds then train on the future, and cv_loss_ "
            "is too low. Sort X and y by the time of each row, earliest first. If they "
            "are in that order already, add that time to X as a date."
        )


def usable_folds(folds: list[Fold], classes: Floats) -> list[Fold]:
    """Judge no fold on a class that it never saw, and drop the folds left empty."""
    folds = [
        Fold(train, held[np.isin(classes[held], classes[train])])
        for train, held in folds
    ]
    if not any(len(fold.held) for fold in folds):
        raise ValueError(
            f"cv leaves nothing to compare settings on, among these {len(classes)} "
            "sample(s). A split needs training rows and held-out rows, of the same "
            "class if there are classes; a generator of splits lasts for one fit. "
            "Change cv, or use GBDTRegressor or GBDTClassifier."
        )
    return [fold for fold in folds if len(fold.held)]


INFORMATIVE_ROWS = 10_000  # so many held-out rows can tell the candidates apart


def enough_folds(folds: list[Fold], y: Floats, weight: Floats) -> list[Fold]:
    """Return the first few of some random folds, if they hold out rows enough."""
    targets, counts = np.unique(y, return_counts=True)
    informative = weight[y != targets[counts.argmax()]]
    if not len(informative):
        return folds
    relative = informative / informative.max()  # so that the squares cannot all vanish
    effective_rows = relative.sum() ** 2 / np.sum(relative**2)
    needed = math.ceil(len(folds) * INFORMATIVE_ROWS / effective_rows)
    return folds[: max(needed, 2)]
