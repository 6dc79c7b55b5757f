"""Read columns and trees from a document, and trust none of it (library)."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gbdt.data.categories import MAX_LEVELS
from gbdt.data.column_schema import Column
from gbdt.data.columns import DAY, RESOLUTIONS
from gbdt.data.input_rules import InputRules
from gbdt.data.zones import Zone
from gbdt.ensemble import Ensemble
from gbdt.features.base import DerivedFeature
from gbdt.features.kinds import feature_from_record
from gbdt.io.model_file.serialize import Decoder
from gbdt.tree import Bytes, Floats, Tree


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


@contextmanager
def error_context(place: str) -> Iterator[None]:
    """Turn an error about bad input into a ValueError that names its place."""
    try:
        yield
    except (ValueError, TypeError, ArithmeticError) as error:
        raise ValueError(f"{place}: {str(error)[:400]}") from None


def entry(record: Any, name: str, *types: type) -> Any:
    """Return a field that must be present and, if types are given, of one of them."""
    require(isinstance(record, dict) and name in record, f"{name!r} is absent")
    require(not types or type(record[name]) in types, f"{name!r} has the wrong type")
    return record[name]


def entries(record: Any, name: str, *types: type) -> list[Any]:
    """Return a field that must be a list of items of these types."""
    found: list[Any] = entry(record, name, list)
    right = set(map(type, found)) <= set(types)
    require(right, f"{name!r} has an item of the wrong type")
    return found


def floats(values: list[Any], name: str) -> Floats:
    """Read numbers, among which "inf" and "-inf" may stand."""
    known = all(type(x) in (float, int) or x in ("inf", "-inf") for x in values)
    require(known, f"{name!r} must hold numbers")
    return np.array([float(x) for x in values])


def check_shape(tree: Tree) -> None:
    """Make sure that the nodes form one tree, in which parents come first."""
    nodes = len(tree.left)
    inner = tree.left >= 0
    marks = np.array([tree.left, tree.right, tree.feature])[:, ~inner]
    require((marks == -1).all(), "a leaf must have -1 for left, right and feature")
    children = np.array([tree.left[inner], tree.right[inner]])
    require((children < nodes).all(), "a child's index is out of range")
    later = children > np.flatnonzero(inner)
    require(later.all(), "a child comes no later than its parent, which allows a cycle")
    parents = np.bincount(children.ravel(), minlength=nodes)
    require((parents[1:] == 1).all(), "each node but the root must have one parent")


def read_sets(tree: Tree, questions: list[Any], columns: list[Column]) -> Bytes:
    """Make sure that each question suits its column, and turn codes into bits."""
    bits = np.zeros((len(questions), 256), dtype=bool)
    for node, (feature, question) in enumerate(zip(tree.feature.tolist(), questions)):
        if tree.left[node] < 0:
            require(question == 0, "a leaf must have 0 for its threshold")
            continue
        require(0 <= feature < len(columns), "a feature's index is out of range")
        require(columns[feature].kind != "empty", "a question is about an empty column")
        size = columns[feature].size
        is_set = isinstance(question, list)
        suits = is_set == (size > 0)
        require(suits, "a category needs a set, and a number a threshold")
        if is_set:
            known = all(type(code) is int and 0 <= code < size for code in question)
            require(known, "a level's code is out of range")
            bits[node, question] = True
    return np.packbits(bits, axis=1, bitorder="little")


def check_amounts(tree: Tree, rate: float) -> None:
    with np.errstate(all="ignore"):
        finite = np.isfinite(rate * tree.value).all()
        below = tree.weight[tree.left] + tree.weight[tree.right]
        adds_up = (abs(below - tree.weight) <= 1e-6 * tree.weight) | (tree.left < 0)
    require(finite, "the rate times each value must be finite")
    for name in ("weight", "count", "gain"):
        require((getattr(tree, name) >= 0).all(), f"a {name} is negative")
    require(np.isfinite(tree.weight).all(), "a weight is infinite")
    require(adds_up.all(), "a weight is not the sum of the two below it")


def read_tree(record: Any, columns: list[Column]) -> tuple[Tree, float]:
    arrays: dict[str, Any] = {}
    for name in ("feature", "left", "right", "count"):
        arrays[name] = np.array(entries(record, name, int), np.int64)
    for name in ("value", "gain", "weight"):
        arrays[name] = floats(entry(record, name, list), name)
    arrays["missing_left"] = np.array(entries(record, "missing_left", bool), bool)
    questions = entry(record, "threshold", list)
    numbers = [np.nan if isinstance(x, list) else x for x in questions]
    arrays["threshold"] = floats(numbers, "threshold")
    lengths = {len(array) for array in arrays.values()}
    require(len(lengths) == 1 and questions, "its lists must have one length, above 0")

    tree = Tree(**arrays, levels=np.empty((0, 32), np.uint8))
    rate = float(entry(record, "rate", float, int))
    check_shape(tree)
    check_amounts(tree, rate)
    tree.levels = read_sets(tree, questions, columns)
    return tree, rate


def read_ensemble(record: Any, columns: list[Column]) -> Ensemble:
    ensemble = Ensemble(float(entry(record, "start", float, int)))
    require(np.isfinite(ensemble.start), "the start must be finite")
    for k, tree in enumerate(entry(record, "trees", list)):
        with error_context(f"tree {k}"):
            ensemble.add(*read_tree(tree, columns))
    return ensemble


COLUMN_KINDS = ("number", "date", "duration", "category", "empty")


def read_zone(record: Any) -> Zone:
    changes = entries(record, "changes", int)
    offsets = entries(record, "offsets", int)
    require(len(offsets) == len(changes) + 1, "it needs an offset for each change")
    require((np.diff(np.array(changes, np.int64)) > 0).all(), "its changes must rise")
    require(all(abs(x) < DAY for x in offsets), "an offset must be less than a day")
    return Zone(entry(record, "zone", str), tuple(changes), tuple(offsets))


def read_feature(record: Any, columns: list[Column]) -> DerivedFeature:
    entry(record, "name", str)
    entry(record, "operation", str)
    entries(record, "sources", int)
    return feature_from_record(record, columns)


def read_column(record: Any, decode: Decoder) -> Column:
    name = entry(record, "name", str)
    kind = entry(record, "kind", str)
    levels = decode(entry(record, "levels", list))
    pooled = decode(entry(record, "pooled", list))
    column = Column(name, kind, entry(record, "gaps", bool), levels, pooled)
    for flag in {"ordered", "identifier", "offset", "other"} & set(record):
        setattr(column, flag, entry(record, flag, bool))
    if "resolution" in record:
        column.resolution = entry(record, "resolution", int)
        valid = kind in ("date", "duration") and column.resolution in RESOLUTIONS
        require(valid, "its resolution does not suit it")
    if "zone" in record:
        require(kind == "date", "only dates have a zone")
        column.zone = read_zone(entry(record, "zone", dict))
    if "missing_range" in record:
        span = floats(entry(record, "missing_range", list), "missing_range").tolist()
        valid = kind == "number" and len(span) == 2 and span[0] <= span[1]
        require(valid, "its missing_range does not suit it")
        column.missing_range = span[0], span[1]
    shared = pooled or column.other
    require(not (column.ordered and shared), "ordered levels cannot be pooled")
    require(kind == "number" or not column.offset, "an offset must be a number")
    labels = levels + pooled
    require(kind in COLUMN_KINDS, f"its kind must be one of {COLUMN_KINDS}")
    require(bool(column.size) == (kind == "category"), "only categories have levels")
    require(levels or not pooled, "pooled levels need others that are not")
    require(column.size <= MAX_LEVELS, f"it has more than {MAX_LEVELS} codes")
    require(set(map(type, labels)) <= {str, int, float, bool}, "a level is not a label")
    require(len(set(map(str, labels))) == len(labels), "a level is listed twice")
    return column


def read_columns(records: list[Any], decode: Decoder) -> list[Column]:
    """Read plain numbers in one step, since a sparse table may have a million."""
    columns = []
    for j, record in enumerate(records):
        match record:
            case {
                "name": str(name),
                "kind": "number",
                "gaps": bool(gaps),
                "levels": [],
                "pooled": [],
            } if len(record) == 5:
                columns.append(Column(name, "number", gaps))
            case _:
                with error_context(f"column {j}"):
                    columns.append(read_column(record, decode))
    return columns


def read_input_rules(record: Any, width: int) -> InputRules:
    def positions(name: str) -> tuple[int, ...]:
        found = entries(record, name, int)
        require(all(0 <= j < width for j in found), f"{name!r} is out of range")
        return tuple(found)

    return InputRules(
        absent_is_missing=positions("absent_is_missing"),
        float32_kinds=entry(record, "float32_kinds", str),
        coded=positions("coded"),
        whole=positions("whole"),
        labelled=None if entry(record, "labelled") is None else positions("labelled"),
        underscores=entry(record, "underscores", bool),
    )
