"""How good a ranker is (library)."""

import numpy as np

from gbdt.inspection.report.assessment import Assessment, Losses, Measure, measure_table
from gbdt.inspection.report.parts import GREY, Chart, finish_chart, new_chart
from gbdt.inspection.report.rows import FEWEST_ROWS, Rows
from gbdt.inspection.report.wording import counted
from gbdt.tree import Floats, Ints

PLACES = 10  # of each list, as in the ranker's own score


def by_place(group: Ints, amount: Floats, score: Floats) -> Floats:
    """Return the amount at each of the top places of each group, as (groups, PLACES).

    Rows with the same score share their amounts equally, as if ordered at random.
    """
    order = np.lexsort((-score, group))
    group, amount, score = group[order], amount[order], score[order]
    tie = np.cumsum(np.r_[False, (np.diff(group) != 0) | (np.diff(score) != 0)])
    shared = (np.bincount(tie, amount) / np.bincount(tie))[tie]
    place = np.arange(len(group)) - np.searchsorted(group, group)
    top = place < PLACES
    table = np.zeros((group[-1] + 1, PLACES))
    table[group[top], place[top]] = shared[top]
    return table


def ndcg(group: Ints, relevance: Floats, score: Floats) -> Floats:
    """Return each group's NDCG@1 to NDCG@10, or 0 if it has no relevant row."""
    gain = 2**relevance - 1
    discount = 1 / np.log2(2 + np.arange(PLACES))
    found = np.cumsum(by_place(group, gain, score) * discount, axis=1)
    ideal = np.cumsum(by_place(group, gain, relevance) * discount, axis=1)
    return np.asarray(found / np.where(ideal > 0, ideal, 1))


def place_chart(title: str, ylabel: str, curves: list[Floats], caption: str) -> Chart:
    places = np.arange(1, len(curves[0]) + 1)
    ax = new_chart("place in the list", ylabel)
    ax.plot(places, curves[0], "o-", markersize=4, label="model")
    ax.plot(places, curves[1], "--", color=GREY, label="random order")
    ax.set_xticks(places)
    ax.set_ylim(bottom=0)
    ax.legend()
    return finish_chart(ax, title, caption)


def relevance_chart(rows: Rows, scores: list[Floats]) -> Chart:
    y, weight, group = rows.data.y, rows.data.weight, rows.group
    has_place = np.bincount(group)[:, None] > np.arange(PLACES)  # by group and place
    filled = has_place.sum(axis=0) >= FEWEST_ROWS
    totals = by_place(group, weight, scores[0]).sum(axis=0)[filled]
    sums = [by_place(group, weight * y, score).sum(axis=0)[filled] for score in scores]
    caption = (
        "The mean relevance of the rows that the model puts first, second, and so on. "
        "The more steeply it falls, the better the order."
    )
    curves = [each / totals for each in sums]
    return place_chart("What comes first", "mean relevance", curves, caption)


def assess_ranking(rows: Rows) -> Assessment:
    rows.model.loss_.bind(rows.data)  # which checks the relevances and the weights
    y, group = rows.data.y, rows.group
    scores = [rows.raw[0], np.zeros(len(rows))]  # the model's, and a constant
    sizes = np.bincount(group)
    judged = np.bincount(group, y) > 0  # the groups with a relevant row
    weight = judged * np.bincount(group, rows.data.weight) / sizes
    model, random = (ndcg(group, y, score) for score in scores)
    curves = [np.average(each, axis=0, weights=weight) for each in (model, random)]
    tops = {
        10: "the first ten places",
        3: "the first three places",
        1: "the first place",
    }
    measures = [
        Measure(
            f"NDCG@{k}",
            f"The gain in {top}, as a share of the most that any order gives.",
            curves[0][k - 1],
            curves[1][k - 1],
        )
        for k, top in tops.items()
    ]
    caption = "NDCG of the lists down to each place. 1 means the best possible order."
    blocks = [
        f"The rows form {counted(len(sizes), 'group')}. The {judged.sum():,} that have "
        "a relevant row are judged.",
        measure_table(measures, "A constant score leaves each list in random order."),
        place_chart("NDCG", "NDCG down to that place", curves, caption),
    ]
    if len(sizes) >= FEWEST_ROWS:
        blocks.append(relevance_chart(rows, scores))
    name = "1 − NDCG@10 of the row's group"
    shortfalls = 1 - model[group, -1], 1 - random[group, -1]
    losses = Losses(name, *shortfalls, (weight / sizes)[group])
    return Assessment(measures[0].finding(), blocks, losses)
