"""What drives a model: importance, and the leading columns' shapes (library)."""

import numpy as np

from gbdt.data.schema import Column
from gbdt.data.table import dense
from gbdt.inspection.dependence import PartialDependence
from gbdt.inspection.dependence_plots import MOST_LEVELS
from gbdt.inspection.grids import count_levels, number_grid
from gbdt.inspection.plots import amount
from gbdt.inspection.probing import Probe, prediction_names, with_column
from gbdt.inspection.report.parts import (
    Cell,
    Chart,
    Finding,
    Section,
    Table,
    finish_chart,
    new_chart,
    show_percentages,
)
from gbdt.inspection.report.rows import FEWEST_ROWS, Rows
from gbdt.inspection.report.wording import has_positive_class, listed
from gbdt.inspection.units import percent
from gbdt.tree import Floats, Ints

SHUFFLED_COLUMNS, LISTED_COLUMNS, PLOTTED_COLUMNS = 30, 12, 6


def shuffle_effects(rows: Rows, probe: Probe, sample: Ints) -> dict[int, float]:
    """Return how far the predictions move if a column is shuffled, the most first."""
    X, weight = rows.data.X[sample], rows.data.weight[sample]
    before = probe.predict(X)
    effects = {}
    donors = np.random.default_rng(0).permutation(len(sample))
    for j in rows.leading_columns(SHUFFLED_COLUMNS):
        after = probe.predict(with_column(X, j, dense(X[:, [j]])[donors, 0]))
        moves = np.average(np.abs(after - before), axis=0, weights=weight)
        if np.ndim(moves) and hasattr(rows.model, "classes_"):
            # What one class loses another gains, so the sum counts each move twice.
            effects[j] = float(moves.sum() / 2)
        else:
            effects[j] = float(moves.mean())
    used = [pair for pair in effects.items() if pair[1] > 0]
    return dict(sorted(used, key=lambda pair: -pair[1]))


def names_in_report(rows: Rows) -> tuple[str, list[str]]:
    """Name the prediction and its outputs, in the words of the rest of the report."""
    if has_positive_class(rows.model):
        return "probability of being positive", []
    return prediction_names(rows.model)


def importance_table(rows: Rows, effects: dict[int, float], sampled: int) -> Table:
    model, largest = rows.model, max(effects.values())
    cells = []
    for j, effect in list(effects.items())[:LISTED_COLUMNS]:
        text = amount(effect, largest)
        if hasattr(model, "classes_"):
            text = f"{amount(100 * effect, 100 * largest)} points"
        bar = Cell(text, bar=effect / largest)
        cells.append((model.schema_.columns[j].name, bar, percent(rows.gains[j])))
    caption = (
        f"The bar shows how far a row's {names_in_report(rows)[0]} moves, on "
        "average, when it is given another row's value of that column. Gain is the "
        "column's share of all that the splits gained in training. The shuffles were "
        f"made on {rows.about_sample(sampled)}"
    )
    if len(model.schema_.columns) > SHUFFLED_COLUMNS:
        caption += f", for the {SHUFFLED_COLUMNS} columns with most gain"
    head = ["Column", "Effect of a shuffle", "Gain"]
    return Table("Importance", head, cells, f"{caption}.")


def common_values(column: Column, seen: Floats) -> Floats:
    """Return a grid without rare levels, and without the most extreme numbers."""
    if column.kind == "category":
        counts = count_levels(column, seen)[: len(column.levels)]
        commonest = np.argsort(-counts, kind="stable")[: MOST_LEVELS - 1]
        grid = np.sort(commonest[counts[commonest] >= FEWEST_ROWS]).astype(np.float64)
    else:
        ends = FEWEST_ROWS // 2
        grid = number_grid(np.sort(seen[np.isfinite(seen)])[ends:-ends], 20)
    return np.append(grid, np.nan) if np.isnan(seen).sum() >= FEWEST_ROWS else grid


def dependence_charts(
    rows: Rows, probe: Probe, sample: Ints, positions: list[int]
) -> list[Chart]:
    """Plot the partial dependence on each column, all on the same scale."""
    X, weight = rows.data.X[sample], rows.data.weight[sample]
    names = names_in_report(rows)
    found = []
    for j in positions:
        column, seen = rows.model.schema_.source.columns[j], rows.column(j)
        if len(grid := common_values(column, seen)) > 1:
            average = probe.averages(X, weight, j, grid)
            dependence = PartialDependence(average, column, grid, seen, names)
            found.append((column, dependence))
    heights = np.concatenate([[], *(each.average.ravel() for _, each in found)])
    charts = []
    for column, dependence in found:
        ax = dependence.plot(new_chart())
        levels = column.kind == "category"  # if so, the averages run horizontally
        ax.update_datalim([(h, h) for h in heights], updatex=levels, updatey=not levels)
        ax.autoscale_view()
        if hasattr(rows.model, "classes_"):
            show_percentages(ax.xaxis if levels else ax.yaxis)
        caption = "The mean if every row had that value. Dots crowd where the rows do."
        if levels:
            caption = "The mean if every row had that level. Only common ones are here."
        charts.append(finish_chart(ax, column.name, caption))
    return charts


def driver_section(rows: Rows) -> Section:
    title = "What drives it"
    model = rows.model
    trees = model.n_estimators_ * len(model.ensembles_)
    sample = rows.sample(int(np.clip(1e6 / trees, 256, 1000)))
    probe = Probe(model)
    if not (effects := shuffle_effects(rows, probe, sample)):
        verdict = "No column changes the predictions for these rows."
        return Section(title, [verdict], [Finding(verdict, warning=True)])
    blocks = [importance_table(rows, effects, len(sample))]
    charts = dependence_charts(rows, probe, sample, list(effects)[:PLOTTED_COLUMNS])
    method = (
        "The charts below show partial dependence. Every row is given the same value "
        "of one column and keeps its other values, and the predictions are averaged "
        f"over {rows.about_sample(len(sample))}. All the charts have the same scale. "
        "They show what the model does, which need not be what happens in the world."
    )
    largest = max(effects.values())
    leading = [model.schema_.names[j] for j in effects if effects[j] > largest / 5]
    finding = Finding(f"It relies most on {listed(leading[:3])}.")
    return Section(title, [*blocks, method, *charts] if charts else blocks, [finding])
