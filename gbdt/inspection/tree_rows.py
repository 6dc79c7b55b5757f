"""A tree in which each node shows the rows that reach it (library)."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gbdt.data.column_schema import Column
from gbdt.data.dataset import Dataset
from gbdt.data.table import dense
from gbdt.drawing import Drawing, dot_text, leaf_tint
from gbdt.inspection.canvas import INK, POINTS_PER_INCH, Box, Canvas, text_width
from gbdt.inspection.plots import amount, brief
from gbdt.inspection.residuals import Residuals, blend_member, find_residuals
from gbdt.inspection.split_plot import (
    Part,
    axis_labels,
    line_up,
    plot_split,
    rows_per_dot,
    write_labels,
)
from gbdt.inspection.units import percent, units_of
from gbdt.printing import visible, walk
from gbdt.tree import Bools, Floats, Ints, Tree, goes_left


def ask(tree: Tree, node: int, X: Floats, rows: Ints) -> tuple[Floats, Bools]:
    """Return these rows' values of a node's feature, and their answers."""
    x = dense(X[:, [tree.feature[node]]])[rows, 0].astype(np.float64)
    return x, goes_left(tree, np.full(len(rows), node), x)


def rows_by_node(tree: Tree, X: Floats, nodes: list[int]) -> dict[int, Ints]:
    """Send the rows down through these nodes, in which parents come first."""
    reached = {0: np.arange(len(X))}
    for node in nodes:
        if tree.left[node] >= 0:
            _, yes = ask(tree, node, X, reached[node])
            reached[int(tree.left[node])] = reached[node][yes]
            reached[int(tree.right[node])] = reached[node][~yes]
    return reached


def count_text(rows: Ints) -> str:
    return f"{len(rows):,} row{'' if len(rows) == 1 else 's'}"


def leaf_notes(residuals: Residuals, data: Dataset, rows: Ints) -> list[str]:
    """Say how many rows a leaf holds, and what they are like."""
    notes = [count_text(rows)]
    if not len(rows):
        return notes
    scale = float(data.y.std() or abs(data.y[0]))
    for name, values in residuals.summaries.items():
        mean = float(np.average(values[rows], weights=data.all_weights[rows]))
        text = percent(mean) if residuals.fractions else amount(mean, scale)
        notes.append(f"{name}: {text}")
    return notes


def subject(model: Any, output: int) -> str:
    """Name what the leaves of one output change."""
    loss = model.loss_
    units = units_of(loss)
    changed = units.multiplied or units.outcome
    if hasattr(model, "classes_"):
        label = model.classes_[-len(model.ensembles_) :][output]
        return f"the {changed} of class {brief(str(label), 60)}"
    if loss.quantile_levels:
        return f"the predicted {loss.quantile_levels[output]:g} quantile"
    if loss.output_shape:
        return f"the {changed} of output {output}"
    return f"the {changed}"


def how_to_read(model: Any, tree: int, data: Dataset, residuals: Residuals) -> str:
    """Write the key that stands below the tree."""
    per_dot = rows_per_dot(len(data.y))
    dot = "one row" if per_dot == 1 else f"the mean of about {per_dot:,} rows"
    first, _ = blend_member(model, tree)
    height = "the negative gradient of the loss"
    if residuals.plain:
        height = "actual minus predicted so far"
    sentences = [
        f"Each plot lines up its rows in order of the feature. A dot is {dot}.",
        f"Its height is the residual, {height}: above 0, the model was too low.",
        "The dashed line is the cut, and the solid lines are the means of its sides.",
    ]
    if (rate := model.ensembles_[0].rates[tree]) < 1:
        sentences.append(f"A leaf makes only {rate:.3g} of the full correction.")
    if first:
        sentences.append(f"This model is a blend, and began afresh at tree {first}.")
    if len(data.weight):
        sentences.append("Means are weighted.")
    return " ".join(sentences)


LINE, NOTE_LINE, PLOT_WIDTH, PLOT_HEIGHT = 13, 11, 215, 62  # in points
BOLD = "Helvetica-Bold"


class Card(NamedTuple):
    """What one node's box holds, from the top down."""

    headline: str
    notes: list[str]
    has_plot: bool

    @property
    def label(self) -> str:
        """The headline as DOT. A very long one is wrapped into wider lines."""
        letters = max(34, int(2 * len(self.headline) ** 0.5))
        return dot_text([self.headline], letters)

    @property
    def label_height(self) -> float:
        # An escaped backslash before the letter n is not the end of a line.
        return LINE * self.label.replace("\\\\", "").count("\\n")

    def add_to(self, graph: Drawing, node: int, **style: str) -> None:
        """Add a box with room for it all. Graphviz widens it to fit the headline."""
        width = max(text_width(note, 9) for note in self.notes) + 4
        height = self.label_height + NOTE_LINE * len(self.notes) + 14
        if self.has_plot:
            width = PLOT_WIDTH
            height += PLOT_HEIGHT + 32
        inches = {
            "width": f"{width / POINTS_PER_INCH:.3f}",
            "height": f"{height / POINTS_PER_INCH:.3f}",
        }
        graph.node(str(node), self.label, fontname=BOLD, **inches, **style)

    def write(self, canvas: Canvas, box: Box) -> None:
        y = box.top - 6 - self.label_height / 2
        canvas.put_label(box.middle, y, self.label, fontname=BOLD, fontcolor=INK)
        y -= self.label_height / 2 + 7
        for k, note in enumerate(self.notes):
            canvas.write(box.middle, y - NOTE_LINE * k, note, 9, fontcolor=INK)


def empty_graph(nodes: int) -> Drawing:
    graph = Drawing(strict=True)  # so that naming an arrow again adds no second one
    graph.attr(rankdir="TB" if nodes < 10 else "LR", ordering="out", bgcolor="white")
    graph.attr(nodesep="0.14", ranksep="0.22", pad="0.2")
    graph.attr("node", shape="box", style="rounded", fontsize="11", fontcolor=INK)
    graph.attr("edge", arrowsize="0.6", fontname="Helvetica", fontsize="10")
    return graph


def write_around(canvas: Canvas, title: str, subtitle: str, key: str) -> None:
    """Put the title and the subtitle above the tree, and the key below it."""
    frame = canvas.frame
    canvas.write(frame.middle, frame.top + 36, title, 14, fontname=BOLD, fontcolor=INK)
    canvas.write(frame.middle, frame.top + 18, subtitle, 11, fontcolor=INK)
    letters = int(np.clip((frame.right - frame.left) / 5, 60, 130))
    for k, line in enumerate(textwrap.wrap(key, letters)):
        canvas.write(frame.middle, frame.bottom - 18 - 12 * k, line, 9)


def plot_question(
    canvas: Canvas,
    box: Box,
    column: Column,
    cut: float,
    parts: list[Part],
    per_dot: int,
) -> None:
    """Draw a question's plot at the foot of its box."""
    bottom = box.bottom + 24
    frame = Box(box.left + 38, bottom, box.right - 13, bottom + PLOT_HEIGHT)
    plot_split(canvas, frame, parts, per_dot)
    lines = 2 if column.kind == "category" else 1
    write_labels(canvas, frame, axis_labels(parts, column, cut), lines)


def draw_with_rows(
    model: Any,
    data: Dataset,
    tree: int,
    output: int,
    marked: Sequence[int] = (),
    max_depth: int | None = None,
) -> Drawing:
    """Draw a tree with the rows of `read_scored_rows`."""
    ensemble = model.ensembles_[output]
    chosen = ensemble.trees[tree]
    residuals = find_residuals(model, data, tree, output)
    shown = list(walk(chosen, max_depth))
    reached = rows_by_node(chosen, data.X, [node for node, _, _ in shown])
    steps = ensemble.rates[tree] * chosen.value
    largest_step = float(np.abs(steps[chosen.leaves]).max())

    graph = empty_graph(len(shown))
    cards = {}
    for node, parent, answers in shown:
        rows = reached[node]
        fill = {}
        if chosen.left[node] < 0:
            effect = units_of(model.loss_).effect(steps[node], largest_step)
            cards[node] = Card(
                effect, leaf_notes(residuals, data, rows), has_plot=False
            )
            fill = {"style": "filled,rounded", "fillcolor": leaf_tint(steps[node])}
        else:
            question = visible(model.schema_.describe(chosen, node))
            more = ", more below" if len(answers) == max_depth else ""
            notes = [count_text(rows) + more]
            cards[node] = Card(question, notes, has_plot=len(rows) > 0)
        pen = {"penwidth": "3"} if node in marked else {"color": "gray55"}
        cards[node].add_to(graph, node, **fill, **pen)
        if answers:
            graph.edge(str(parent), str(node), f" {answers[-1]} ", **pen)

    canvas = Canvas(graph)
    per_dot = rows_per_dot(len(data.y))
    for node, card in cards.items():
        box, rows = canvas.boxes[str(node)], reached[node]
        card.write(canvas, box)
        if card.has_plot:
            x, yes = ask(chosen, node, data.X, rows)
            parts = line_up(x, residuals.values[rows], data.all_weights[rows], yes)
            column = model.schema_.features[chosen.feature[node]]
            plot_question(canvas, box, column, chosen.threshold[node], parts, per_dot)
    title = f"tree {tree} of {len(ensemble.trees)}"
    subtitle = f"Each leaf shows what this tree does to {subject(model, output)}."
    write_around(canvas, title, subtitle, how_to_read(model, tree, data, residuals))
    return canvas.finish()
