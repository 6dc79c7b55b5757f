"""Python's values in JSON's few types, and back (library)."""

import datetime as dt
import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import model_selection

from gbdt.estimators.lambdarank import LambdaRank
from gbdt.losses.base import Loss
from gbdt.losses.built_in import LOSSES

SPLITTERS = [
    "KFold",
    "StratifiedKFold",
    "GroupKFold",
    "StratifiedGroupKFold",
    "ShuffleSplit",
    "StratifiedShuffleSplit",
    "GroupShuffleSplit",
    "TimeSeriesSplit",
    "LeaveOneGroupOut",
]
CLASSES: dict[str, Any] = LOSSES | {"LambdaRank": LambdaRank}
CLASSES |= {name: getattr(model_selection, name) for name in SPLITTERS}

# For each type that is kept as text: how to write it, and how to read it.
SPELLINGS: dict[type, tuple[Callable[[Any], str], Callable[[str], Any]]] = {
    float: (repr, float),
    bytes: (bytes.hex, bytes.fromhex),
    Decimal: (str, Decimal),
    dt.date: (dt.date.isoformat, dt.date.fromisoformat),
    dt.time: (dt.time.isoformat, dt.time.fromisoformat),
    dt.datetime: (dt.datetime.isoformat, dt.datetime.fromisoformat),
}


def to_json(value: Any) -> Any:
    """Return JSON for a value. Where JSON lacks the type, write {type: content}."""
    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind is float and math.isfinite(value):
        return value
    if kind in SPELLINGS:
        return {kind.__name__: SPELLINGS[kind][0](value)}
    if kind in (tuple, set, frozenset):
        items = value if kind is tuple else sorted(value, key=repr)
        return {kind.__name__: [to_json(item) for item in items]}
    if kind in CLASSES.values():
        names = signature(kind).parameters
        return {kind.__name__: {name: to_json(getattr(value, name)) for name in names}}
    if isinstance(value, np.ndarray | np.generic):
        return {"numpy": array_to_json(np.asarray(value))}
    if isinstance(value, Mapping):
        return {"dict": [[to_json(key), to_json(item)] for key, item in value.items()]}
    if isinstance(value, Collection) and not isinstance(value, str):
        return [to_json(item) for item in value]
    return rare_to_json(value)


DTYPES = re.compile(
    r"bool|object|u?int(8|16|32|64)|float(16|32|64)|[US][1-9]\d{0,7}|T"
    r"|(datetime|timedelta)64\[([YMWDhms]|[mun]s)\]"
)


def array_to_json(array: NDArray[Any]) -> dict[str, Any]:
    kind = array.dtype.kind
    width = array.dtype.itemsize
    texts = {"U": f"U{width // 4}", "S": f"S{width}", "T": "T"}
    dtype = texts.get(kind, array.dtype.name)
    if not DTYPES.fullmatch(dtype):
        raise TypeError(f"a model file has no place for NumPy's {dtype}")
    items = array.astype(np.int64) if kind in "Mm" else array
    shape = list(array.shape)
    return {"dtype": dtype, "shape": shape, "items": to_json(items.ravel().tolist())}


def rare_to_json(value: Any) -> dict[str, Any]:
    if type(value) is dt.timedelta:
        return {"timedelta": [value.days, value.seconds, value.microseconds]}
    if type(value) is Fraction:
        return {"Fraction": [value.numerator, value.denominator]}
    if type(value) is np.random.RandomState:
        state: Any = value.get_state(legacy=False)
        if state["bit_generator"] == "MT19937":
            key = state["state"]["key"].tolist()
            place = state["state"]["pos"]
            return {"RandomState": [key, place, state["has_gauss"], state["gauss"]]}
    raise TypeError(f"a model file has no place for this {type(value).__name__}")


MAX_NESTING = 16  # values within values
MAX_ARRAY_BYTES = 2**28  # for all the tagged arrays of a file together


@dataclass
class Decoder:
    """The inverse of `to_json`. It builds only the types named here."""

    room: int = MAX_ARRAY_BYTES  # the bytes that further arrays may still take

    def __call__(self, data: Any, depth: int = 0) -> Any:
        if depth > MAX_NESTING:
            raise ValueError(f"values are nested more than {MAX_NESTING} deep")
        if isinstance(data, list):
            return [self(item, depth + 1) for item in data]
        if not isinstance(data, dict):
            return data
        if len(data) != 1:
            raise ValueError("a tagged value must have exactly one key")
        ((name, content),) = data.items()
        if isinstance(content, dict):
            fields = {key: self(item, depth + 1) for key, item in content.items()}
            return self.array(**fields) if name == "numpy" else instance(name, fields)
        return rebuild(name, self(content, depth + 1))

    def array(self, dtype: str, shape: list[int], items: list[Any]) -> Any:
        if not (DTYPES.fullmatch(dtype) and isinstance(items, list)):
            raise ValueError("an array needs a known dtype and a list of items")
        self.room -= np.dtype(dtype).itemsize * len(items)
        if self.room < 0:
            raise ValueError(f"its arrays need more than {MAX_ARRAY_BYTES:,} bytes")
        plain = {bool, int, float, str, bytes, type(None)}  # a Decimal could be huge
        if dtype != "object" and not set(map(type, items)) <= plain:
            raise ValueError(f"an array's items do not fit its dtype, {dtype}")
        with np.errstate(over="raise"):
            array = np.fromiter(items, dtype, len(items))
        if array_to_json(array)["items"] != to_json(items):
            raise ValueError(f"an array's items do not fit its dtype, {dtype}")
        return array.reshape(shape)[()]  # an empty shape gives a scalar


def instance(name: str, arguments: dict[str, Any]) -> Any:
    """Build a loss or a splitter from its name and its arguments."""
    if name not in CLASSES:
        raise ValueError(f"{name[:40]!r} is not a class that a model file may name")
    if issubclass(CLASSES[name], Loss):
        for key, value in arguments.items():
            numbers = value if key == "levels" and type(value) is tuple else [value]
            if not all(isinstance(x, Real) for x in numbers):
                raise ValueError(f"the arguments of {name} must be numbers")
    return CLASSES[name](**arguments)


def rebuild(name: str, content: Any) -> Any:
    """Build any other tagged value from its tag and its decoded content."""
    readers = {kind.__name__: read for kind, (_, read) in SPELLINGS.items()}
    containers = {kind.__name__: kind for kind in (tuple, set, frozenset, dict)}
    match name, content:
        case _, str() if name in readers:
            return readers[name](content)
        case _, list() if name in containers:
            return containers[name](content)
        case "timedelta", [int(), int(), int()]:
            return dt.timedelta(*content)
        case "Fraction", [int(), int()]:
            return Fraction(*content)
        case "RandomState", [list(key), int(place), int(), float()]:
            if len(key) == 624 and 0 <= place <= 624:  # NumPy trusts this index
                generator: Any = np.random.RandomState(0)
                generator.set_state(("MT19937", *content))
                return generator
    raise ValueError(f"the tag {name[:40]!r} is unknown, or has the wrong content")
