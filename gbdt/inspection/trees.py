"""The public functions that draw trees, with their rows or without (library)."""

from functools import partial
from pathlib import Path
from typing import Any

from gbdt import drawing
from gbdt.drawing import Drawing, write_drawings
from gbdt.inspection.residuals import read_scored_rows
from gbdt.inspection.tree_rows import draw_with_rows
from gbdt.printing import check_fitted, check_index, choose, one_row, path


def to_graphviz(
    model: Any,
    tree: int = 0,
    output: int = 0,
    *,
    row: Any = None,
    max_depth: int | None = None,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> Drawing:
    """Draw one tree of a model, as a `graphviz.Digraph` that a notebook displays.

    Given `X` and `y`, each question plots what this tree was fitted to: the residuals
    that the earlier rounds left in the rows that reach it. Each leaf then says what
    it does to the prediction, with the learning rate applied.

    Parameters
    ----------
    model : a fitted estimator
        Any of this package's, or the result of `convert`.
    tree : int, default 0
        Which round's tree, counting from 0.
    output : int, default 0
        Which class or quantile, if each has trees of its own.
    row : list, dict, array, Series or data frame, optional
        The features of one row, whose path is then drawn in heavy lines.
    max_depth : int, optional
        How many levels to show below the root. By default, all.
    X, y, sample_weight : optional
        Rows to show, as `fit` takes them: those of training, or any others. They go
        down the tree as in `predict`, and the counts and means shown are theirs.
    groups : array or series, optional
        The rows' groups. Only a ranker reads them, and it needs them.

    Examples
    --------
    >>> import gbdt
    >>> X, y = [[1], [2]], [10, 30]
    >>> model = gbdt.GBDTRegressor(n_estimators=2, tree_method="exact").fit(X, y)
    >>> "x0 <= 1.5" in gbdt.to_graphviz(model, row=[2]).source
    True
    >>> "predicted so far: 21.0" in gbdt.to_graphviz(model, 1, X=X, y=y).source
    True
    """
    if all(each is None for each in (X, y, sample_weight, groups)):
        return drawing.to_graphviz(model, tree, output, row=row, max_depth=max_depth)
    trees = choose(model, output).trees
    check_index("tree", tree, len(trees))
    marked = [] if row is None else path(trees[tree], one_row(model, row))
    data = read_scored_rows(model, X, y, sample_weight, groups)
    return draw_with_rows(model, data, tree, output, marked, max_depth)


def write_trees(
    model: Any,
    folder: str | Path,
    format: str = "pdf",
    *,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> list[Path]:
    """Draw every tree into a file of its own, and return the files' paths.

    Parameters
    ----------
    model : a fitted estimator
        Any of this package's, or the result of `convert`.
    folder : str or Path
        Where to put `tree_0.pdf`, `tree_1.pdf` and so on; it is made if need be. With
        several classes or quantiles, the names run from `tree_0_output_0.pdf`. Files
        of these names are replaced. If a model with more trees left others in the
        folder, you get a warning.
    format : "pdf", "svg" or "png", default "pdf"
        The kind of file.
    X, y, sample_weight, groups : optional
        Rows to show in each tree, as for `to_graphviz`.

    Examples
    --------
    >>> import gbdt, tempfile
    >>> X, y = [[1], [2]], [10, 30]
    >>> model = gbdt.GBDTRegressor(n_estimators=2, tree_method="exact").fit(X, y)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [file.name for file in gbdt.write_trees(model, folder, X=X, y=y)]
    ['tree_0.pdf', 'tree_1.pdf']
    """
    check_fitted(model)
    if all(each is None for each in (X, y, sample_weight, groups)):
        return write_drawings(model, folder, format, partial(to_graphviz, model))
    data = read_scored_rows(model, X, y, sample_weight, groups)
    return write_drawings(model, folder, format, partial(draw_with_rows, model, data))
