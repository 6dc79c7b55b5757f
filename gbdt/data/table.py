"""Whatever the user calls X, as a list of columns (library)."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from gbdt.data.columns import (
    Categorical,
    ColumnData,
    beyond_float,
    drop_unused,
    is_number,
    read_array,
    read_pandas,
    read_series,
)
from gbdt.tree import Bools, Ints


def unreadable(name: str, what: str) -> TypeError:
    return TypeError(
        f"Column {name!r} holds {what}. Each cell of the argument must be a string, a "
        "date or a real number: convert the column, spread it over several, or drop it."
    )


def take_rows(cells: ColumnData, keep: Bools) -> ColumnData:
    if isinstance(cells, Categorical):
        kept = drop_unused(cells.distinct, cells.codes[keep], cells.declared)
        return kept._replace(order=cells.order)
    exact = None if cells.exact is None else cells.exact[keep]
    return cells._replace(values=cells.values[keep], exact=exact)


class SparseRows(csr_array):  # type: ignore[misc]
    """A sparse matrix, stored row by row. Like an array, it has a length."""

    def __len__(self) -> int:
        return int(self.shape[0])

    def count_missing(self) -> Ints:
        return np.bincount(self.indices[np.isnan(self.data)], minlength=self.shape[1])


def as_sparse(X: Any) -> Any:
    """Return rows in which no entry is stored twice, and leave X itself as it is."""
    if X.ndim != 2:
        return X
    rows = SparseRows(X)
    try:
        rows.check_format()  # kernels trust the indices
    except ValueError as error:
        raise ValueError(f"The sparse matrix X is malformed: {error}.") from None
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    ready = rows.dtype in (np.float32, np.float64) or rows.dtype.kind == "c"
    return rows if ready else rows.astype(np.float64)


def dense(X: Any) -> NDArray[Any]:
    return np.asarray(X.toarray() if issparse(X) else X)


def require_dense(X: Any, what: str) -> None:
    if issparse(X):
        raise TypeError(
            f"X is sparse, and {what} needs a dense table. Do without that, or pass "
            "X.toarray()."
        )


def as_floats(data: NDArray[Any] | nw.DataFrame[Any]) -> NDArray[Any] | None:
    """Return a table of plain numbers as floats, with no copy if it is that already."""
    if isinstance(data, SparseRows):
        return data
    if isinstance(data, nw.DataFrame):
        dtypes = set(data.schema.dtypes())
        if not all(map(is_number, dtypes)):
            return None
        integers = any(dtype.is_integer() for dtype in dtypes)
        data = data.to_numpy()
    else:
        integers = data.dtype.kind in "iu"
    if data.dtype.kind not in "biuf" or data.itemsize > 8:
        return None
    if integers and beyond_float(data):
        return None
    width = np.float32 if data.dtype == np.float32 else np.float64
    return np.require(data, width, "A")  # what came over a network may not be aligned


@dataclass
class Table:
    """An array or a data frame, and optionally the rows of it that count."""

    data: NDArray[Any] | nw.DataFrame[Any]
    keep: Bools | None = None
    fields: list[Any] | None = None  # the names of an array's columns, if it has any

    def __post_init__(self) -> None:
        self.named = bool(self.fields) or isinstance(self.data, nw.DataFrame)
        places = self.fields or range(self.data.shape[1])
        self.keys: Any = getattr(self.data, "columns", places)
        self.labels: dict[int, Categorical] = {}  # a cache of the columns of labels

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the user's own frame, so that it can move between Dask's workers."""
        native = nw.to_native(self.data, pass_through=True)
        own = {name: value for name, value in vars(self).items() if name != "data"}
        return read_table, (native,), own

    @property
    def names(self) -> list[str]:
        return [str(key) if self.named else f"x{key}" for key in self.keys]

    def column(self, j: int) -> ColumnData:
        try:
            if j in self.labels:
                cells: ColumnData = self.labels[j]
            elif isinstance(self.data, np.ndarray):
                cells = read_array(self.data[:, j])
            elif isinstance(self.data, SparseRows):
                cells = read_array(self.data[:, [j]].toarray()[:, 0])
            elif hasattr(native := self.data.to_native(), "iloc"):
                cells = read_pandas(native[self.keys[j]])
            else:
                cells = read_series(self.data.get_column(self.keys[j]))
        except TypeError as error:  # a list or a dict cannot be hashed
            what = f"nested or unusable values ({error})"
            raise unreadable(self.names[j], what) from None
        if isinstance(cells, Categorical):
            small = np.min_scalar_type(-len(cells.distinct) - 1)
            cells = cells._replace(codes=cells.codes.astype(small))
            self.labels[j] = cells
        return cells if self.keep is None else take_rows(cells, self.keep)

    def floats(self) -> NDArray[Any] | None:
        """Return all the columns at once, if they hold only plain numbers."""
        matrix = as_floats(self.data)
        return matrix if matrix is None or self.keep is None else matrix[self.keep]


def unmask(values: Any) -> Any:
    """Put missing values in the masked places of an array. Leave all else as it is."""
    if not np.ma.is_masked(values):
        return values
    missing = np.array(None, values.dtype if values.dtype.kind in "fMm" else object)
    return np.where(values.mask, missing, values.data)


def as_array(X: Any) -> NDArray[Any]:
    """Make an array, without letting NumPy force unlike cells into one type."""
    if issparse(X):
        return cast(NDArray[Any], as_sparse(X))
    if not isinstance(X, list | tuple):
        return np.asarray(unmask(X))
    rows = [unmask(row) for row in X]
    try:
        array = np.asarray(rows)
    except ValueError:
        raise ValueError("X has rows of unequal length, or nested values.") from None
    if array.ndim != 2 or (array.dtype.kind in "biuf" and not beyond_float(array)):
        return array
    return np.array([list(row) for row in rows], dtype=object)


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    """Wrap a data frame of any library. Return None for anything else."""
    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"Rename the duplicate columns of X. {error}") from None
    if type(X).__name__ == "RecordBatch":  # of Arrow; narwhals knows only its tables
        frame = nw.from_arrow(X, backend="pyarrow")
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Call its collect() or compute() first.")
    if not isinstance(frame, nw.DataFrame):
        return None
    names = Counter(map(str, frame.columns))  # 1 and "1" are the same name to us
    if twice := [name for name, count in names.items() if count > 1]:
        raise ValueError(f"Rename the duplicate columns of X: {twice}.")
    return frame


def named_rows(X: Any) -> tuple[Any, list[Any] | None]:
    """Split a dict, or rows that are like dicts, into values and column names."""
    if isinstance(X, np.ndarray) and X.dtype.names:
        X = {name: X[name] for name in X.dtype.names}
    if isinstance(X, Mapping) and not issparse(X):
        if not X or not all(map(np.ndim, X.values())):
            return [list(X.values())], list(X)  # one row
        if len({len(column) for column in X.values()}) > 1:
            raise ValueError("X is a dict of columns, but their lengths differ.")
        return list(zip(*X.values())), list(X)
    if isinstance(X, list | tuple) and X and all(hasattr(row, "keys") for row in X):
        rows = [dict(row) for row in X]
        names = list({name: None for row in rows for name in row})
        return [[row.get(name) for name in names] for row in rows], names
    return X, None


def read_table(X: Any) -> Table:
    """Accept a table, or say at once why it is not one."""
    X, fields = named_rows(X)
    frame = None if isinstance(X, np.ndarray | list) else as_frame(X)
    data = as_array(X) if frame is None else frame
    if len(data.shape) != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but is a {type(X).__name__} of "
            f"shape {data.shape}. Reshape your data: [row], a dict or frame.iloc[[i]] "
            "for one row, and x.reshape(-1, 1) for one feature."
        )
    if 0 in data.shape:
        what = "feature(s)" if data.shape[0] else "sample(s)"
        raise ValueError(
            f"X is empty: 0 {what} (shape={data.shape}) while a minimum of 1 is "
            "required."
        )
    if not isinstance(data, nw.DataFrame) and data.dtype.kind == "c":
        raise ValueError("Complex data not supported. Split X into X.real and X.imag.")
    return Table(data, fields=fields)
