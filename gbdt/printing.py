"""Trees as text, and one row's way through all of them (chapter 5)."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from sklearn.exceptions import NotFittedError

from gbdt.ensemble import Ensemble
from gbdt.tree import Floats, Tree, goes_left


def shortest(x: float, slack: float = 0.0) -> str:
    """Write `x` in the fewest digits that read back to within `slack` of it."""
    rounded = (float(f"{x:.{digits}g}") for digits in range(1, 17))
    near = next((r for r in rounded if abs(r - float(x)) <= slack), float(x))
    return f"{near:z}".removesuffix(".0")


def describe_number(name: str, threshold: float) -> str:
    """Word the question so that it divides all numbers just as the tree does."""
    return f"{name} <= {shortest(threshold)}"


def leaf_slack(tree: Tree) -> float:
    """Return a millionth of the smallest gap between the leaves' values and zero."""
    values = np.unique(tree.value[tree.leaves])
    if len(values) == 1:  # no distinction to measure by, so we keep every digit
        return 0.0
    return 1e-6 * float(np.diff(np.union1d(values, [0])).min())


Describe = Callable[[Tree, int], str]  # words a node's question; "yes" goes left


def visible(text: str) -> str:
    """Spell out line breaks and other control characters, as Python would."""
    unseen = r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]"
    return re.sub(unseen, lambda found: repr(found[0])[1:-1], text)


def label(
    tree: Tree, node: int, describe: Describe, last: bool, slack: float | None = None
) -> tuple[str, str]:
    """Return what a node says, and a note on its rows. `last`: none is shown below."""
    rows = f"{tree.count[node]} row{'' if tree.count[node] == 1 else 's'}"
    if tree.weight[0] and not tree.count[0]:  # XGBoost counts no rows
        rows = f"weight {tree.weight[node]:.4g}"
    if tree.left[node] < 0:
        slack = leaf_slack(tree) if slack is None else slack
        return f"leaf {shortest(tree.value[node], slack)}", rows
    return visible(describe(tree, node)), f"{rows}, more below" if last else rows


def walk(tree: Tree, max_depth: int | None) -> Iterator[tuple[int, int, list[str]]]:
    """Yield each node in reading order, with its parent and the answers before it."""
    if not isinstance(max_depth, int | np.integer | None) or (max_depth or 0) < 0:
        raise ValueError(f"max_depth must be None or 0, 1, 2, ..., not {max_depth!r}.")
    stack: list[tuple[int, int, list[str]]] = [(0, -1, [])]
    while stack:
        node, parent, answers = stack.pop()
        yield node, parent, answers
        if tree.left[node] >= 0 and len(answers) != max_depth:
            stack.append((int(tree.right[node]), node, [*answers, "no"]))
            stack.append((int(tree.left[node]), node, [*answers, "yes"]))


def outline(tree: Tree, describe: Describe, max_depth: int | None = None) -> str:
    """Write a tree with one line for each node."""
    lines, slack = [], leaf_slack(tree)
    for node, _, answers in walk(tree, max_depth):
        indent = "".join("│  " if a == "yes" else "   " for a in answers[:-1])
        branch = "".join("├─ yes: " if a == "yes" else "└─ no:  " for a in answers[-1:])
        says, note = label(tree, node, describe, len(answers) == max_depth, slack)
        lines.append(f"{indent}{branch}{says}  ({note})")
    return "\n".join(lines)


class Columns(Protocol):
    """What a model knows of its table: how to read rows, and to word questions."""

    def encode(self, X: Any) -> Floats: ...
    def describe(self, tree: Tree, node: int) -> str: ...


class Fitted(Protocol):
    """What we need of a fitted estimator. A classifier also has `classes_`."""

    @property
    def ensembles_(self) -> list[Ensemble]: ...  # one for each output
    @property
    def schema_(self) -> Columns: ...


def has_our_class(model: Any) -> bool:
    modules = [base.__module__ for base in type(model).__mro__]
    return hasattr(model, "fit") and any(name.startswith("gbdt.") for name in modules)


def cure_for(other: Any, name: str = "") -> str:
    """Say what to do with an object that was passed in place of a model."""
    if isinstance(other, Ensemble | Tree):
        return (
            "It knows neither its columns nor its loss. For a bare tree, use "
            "gbdt.printing.outline or gbdt.drawing.draw."
        )
    if hasattr(other, "best_estimator_"):
        return cure_for(other.best_estimator_, f"{name or 'search'}.best_estimator_")
    if hasattr(other, "steps"):
        return cure_for(other[-1], f"{name or 'pipeline'}[-1]")
    if has_our_class(other):
        return f"Pass {name}."
    if hasattr(other, "refit") and hasattr(other, "error_score"):
        return "Fit the search with refit=True, and pass its best_estimator_."
    made = hasattr(other, "get_params") and not isinstance(other, type)
    if made and any(map(has_our_class, other.get_params().values())):
        return (
            f"{type(other).__name__} makes its own answers from the models inside it, "
            "so their trees alone would answer differently. To keep it, use pickle. "
            "To read or export trees, pass one fitted model from inside it."
        )
    return "gbdt.convert takes in a model of scikit-learn, LightGBM or XGBoost."


def check_fitted(model: Any) -> None:
    if hasattr(model, "ensembles_"):
        return
    kind = type(model).__name__
    if has_our_class(model):
        raise NotFittedError(f"This {kind} has no trees: call fit first.")
    raise TypeError(
        f"Expected a fitted GBDTRegressor or GBDTClassifier, not {kind}. "
        + cure_for(model)
    )


def choose(model: Fitted, output: int) -> Ensemble:
    """Return one output's ensemble, or say what is wrong with the request."""
    check_fitted(model)
    check_index("output", output, len(model.ensembles_))
    return model.ensembles_[output]


def check_index(name: str, index: int, count: int) -> None:
    if not isinstance(index, int | np.integer) or not 0 <= index < count:
        raise ValueError(
            f"There is no {name} {index!r}: this model has {count}. "
            f"Choose a whole number from 0 to {count - 1}."
        )


def score_name(model: Fitted, output: int) -> str:
    """Say whose score an output is. Of two classes, only the second has one."""
    outputs = len(model.ensembles_)
    if hasattr(model, "classes_"):
        return visible(f"score of class {model.classes_[-outputs:][output]}")
    return "score" if outputs == 1 else f"score of output {output}"


def offset_column(model: Fitted) -> int | None:
    """Find the column, if any, that is added to the score as it is (chapter 14)."""
    return getattr(model.schema_, "offset", None)


def heading(
    model: Fitted, tree: int, output: int, slacks: tuple[float, float] = (0, 0)
) -> list[str]:
    """Return all that a reader needs, besides the leaves, to add up a score."""
    ensemble = choose(model, output)
    check_index("tree", tree, len(ensemble.trees))
    offset = "" if offset_column(model) is None else "offset + "
    start, rate = map(shortest, [ensemble.start, ensemble.rates[tree]], slacks)
    return [
        f"tree {tree} of {len(ensemble.trees)}",
        f"{score_name(model, output)} = {offset}μ + sum of α × leaf",
        f"μ = {start}, α = {rate}",
    ]


def to_text(
    model: Fitted, tree: int = 0, output: int = 0, *, max_depth: int | None = None
) -> str:
    """Write one tree of a model as text, under the model's start μ and rate α.

    Parameters
    ----------
    model : GBDTRegressor or GBDTClassifier
        A fitted model.
    tree : int, default 0
        Which round's tree, counting from 0.
    output : int, default 0
        Which class or quantile, if each has trees of its own.
    max_depth : int, optional
        How many splits deep to show the tree. By default, all.

    Examples
    --------
    >>> from gbdt import GBDTRegressor, to_text
    >>> model = GBDTRegressor(n_estimators=2, tree_method="exact")
    >>> model = model.fit([[1], [2]], [10, 30])
    >>> print(to_text(model, tree=1))
    tree 1 of 2
    score = μ + sum of α × leaf
    μ = 20, α = 0.1
    x0 <= 1.5  (2 rows)
    ├─ yes: leaf -9  (1 row)
    └─ no:  leaf 9  (1 row)
    """
    lines = heading(model, tree, output)
    chosen = model.ensembles_[output].trees[tree]
    return "\n".join([*lines, outline(chosen, model.schema_.describe, max_depth)])


def path(tree: Tree, x: Floats) -> list[int]:
    """Return the nodes that the row `x` visits, from the root to its leaf."""
    nodes = [0]
    while tree.left[node := nodes[-1]] >= 0:
        yes = goes_left(tree, np.array([node]), x[tree.feature[[node]]])[0]
        nodes.append(int(tree.left[node] if yes else tree.right[node]))
    return nodes


def one_row(model: Fitted, row: Any) -> Floats:
    """Read a row as `predict` would: from a list, dict, array, Series or frame."""
    if isinstance(row, dict):
        return model.schema_.encode([row]).ravel()
    if np.ndim(row) == 1:  # a Series keeps its names by becoming a frame
        row = row.to_frame().T.infer_objects() if hasattr(row, "iloc") else [row]
    if np.ndim(row) != 2 or len(row) != 1:
        raise ValueError(
            f"Expected one row, not a shape of {np.shape(row)}. "
            "Pass the row's values, as in X[0] or frame.iloc[[0]]."
        )
    return model.schema_.encode(row).ravel()


def replies(tree: Tree, nodes: list[int], describe: Describe) -> Iterator[str]:
    """Yield each question on a path, with the answer that was given."""
    for node, child in zip(nodes, nodes[1:]):
        answer = "yes:" if child == tree.left[node] else "no:"
        yield f"{answer:5}{visible(describe(tree, node))}"


def ledger(model: Fitted, row: Any, output: int = 0) -> str:
    """Follow one row through every tree, and add up its score from the start μ.

    Parameters
    ----------
    model : GBDTRegressor or GBDTClassifier
        A fitted model.
    row : list, dict, array, Series or data frame
        The features of one row.
    output : int, default 0
        Which class or quantile, if each has trees of its own.

    Examples
    --------
    >>> from gbdt import GBDTRegressor, ledger
    >>> model = GBDTRegressor(n_estimators=2, tree_method="exact")
    >>> model = model.fit([[1], [2]], [10, 30])
    >>> print(ledger(model, [2]))
    start    μ                      = 20
    tree 0   + 0.1 × 10             = 21
               no:  x0 <= 1.5
    tree 1   + 0.1 × 9              = 21.9
               no:  x0 <= 1.5
    score                           = 21.9
    """
    ensemble, x = choose(model, output), one_row(model, row)
    total, so_far = ensemble.start, shortest(ensemble.start)
    lines = [f"{'start':9}{'μ':22} = {so_far}"]
    if (j := offset_column(model)) is not None:
        total += float(x[j])
        lines.append(f"{'offset':9}+ {shortest(x[j]):20} = {shortest(total)}")
    for k, (tree, rate) in enumerate(zip(ensemble.trees, ensemble.rates)):
        nodes = path(tree, x)
        leaf, slack = tree.value[nodes[-1]], leaf_slack(tree)
        total += rate * leaf
        so_far = shortest(total, rate * slack)
        entry = f"+ {shortest(rate)} × {shortest(leaf, slack)}"
        lines.append(f"tree {k:<3} {entry:22} = {so_far}")
        lines += [" " * 11 + r for r in replies(tree, nodes, model.schema_.describe)]
    return "\n".join([*lines, f"{score_name(model, output):31} = {so_far}"])
