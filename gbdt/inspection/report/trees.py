"""The top of a model's first trees, as nested lists that need no Graphviz (library)."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gbdt.data.table import dense
from gbdt.inspection.grids import count_levels
from gbdt.inspection.probing import prediction_names
from gbdt.inspection.report.parts import Section
from gbdt.inspection.report.rows import FEWEST_ROWS, Rows
from gbdt.inspection.report.wording import quoted, second_class, word_levels
from gbdt.inspection.units import percent, units_of
from gbdt.tree import Bools, Floats, Tree, goes_left

SHOWN_TREES, SHOWN_DEPTH = 5, 3


class Branch(NamedTuple):
    """A question with its two branches, or an end with what the tree does there."""

    text: str
    share: str  # of the rows
    step: float = 0.0  # from -1 to 1, as a fraction of the tree's largest
    children: tuple["Branch", ...] = ()


@dataclass
class Trees:
    pages: dict[str, Branch]  # by title
    caption: str
    kind = "trees"


def word_question(schema: Any, tree: Tree, node: int, values: Floats) -> str:
    """Write a question as the schema does, but without the names of rare levels."""
    column = schema.features[tree.feature[node]]
    if column.kind != "category":
        return " ≤ ".join(schema.describe(tree, node).rsplit(" <= ", 1))
    labels = [
        quoted(level) if count >= FEWEST_ROWS else None
        for level, count in zip(column.levels, count_levels(column, values))
    ]
    labels += ["a rare or new level"] * (column.size - len(labels))
    codes = np.arange(len(labels), dtype=np.float64)
    if column.gaps or np.isnan(values).any():
        labels.append("missing")
        codes = np.append(codes, np.nan)
    left = goes_left(tree, np.full(len(codes), node), codes)
    return word_levels(column.name, labels, left)


def top_of_tree(
    model: Any, tree: Tree, rate: float, X: Floats, weight: Floats
) -> Branch:
    """Follow the rows down, until the depth is reached or a side has too few."""
    used, places = np.unique(np.maximum(tree.feature, 0), return_inverse=True)
    columns = dense(X[:, used]).astype(np.float64)
    steps = rate * replace(tree, feature=places).predict(columns)
    largest = float(np.quantile(np.abs(steps), 0.99)) or 1.0

    def branch(node: int, here: Bools, depth: int) -> Branch:
        share = percent(np.average(here, weights=weight))
        values = columns[:, places[node]]
        if tree.left[node] >= 0 and depth < SHOWN_DEPTH:
            yes = goes_left(tree, np.full(len(values), node), values)
            if min(np.sum(here & yes), np.sum(here & ~yes)) >= FEWEST_ROWS:
                left = branch(tree.left[node], here & yes, depth + 1)
                right = branch(tree.right[node], here & ~yes, depth + 1)
                question = word_question(model.schema_, tree, node, values)
                return Branch(f"{question}?", share, children=(left, right))
        step = float(np.average(steps[here], weights=weight[here]))
        size = float(np.clip(step / largest, -1, 1))
        return Branch(units_of(model.loss_).effect(step, largest), share, size)

    return branch(0, np.ones(len(weight), bool), 0)


def tree_section(rows: Rows) -> Section:
    model = rows.model
    sample = rows.sample()
    X, weight = model.schema_.expand(rows.data.X[sample]), rows.data.weight[sample]
    outputs = len(model.ensembles_)
    _, names = prediction_names(model)
    pages = {}
    for place in range(min(SHOWN_TREES, model.n_estimators_ * outputs)):
        k, output = divmod(place, outputs)
        title = f"Tree {k}"
        if outputs > 1:
            title += f", {names[output] if names else quoted(model.classes_[output])}"
        ensemble = model.ensembles_[output]
        tree, rate = ensemble.trees[k], ensemble.rates[k]
        pages[title] = top_of_tree(model, tree, rate, X, weight)
    caption = (
        "Follow a row's answers to the end of a branch, which says what this tree does "
        "to its prediction. Only the first three questions are shown, so an end gives "
        f"the mean over its rows. The percentages are of {rows.about_sample()}."
    )
    if len(model.ensembles_) == 1 and hasattr(model, "classes_"):
        caption += f" The odds are those of being {second_class(model)}."
    return Section("The first trees", [Trees(pages, caption)])
