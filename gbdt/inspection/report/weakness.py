"""Where a model is weak: segments with a high loss, or with a bias (library)."""

import numpy as np

from gbdt.inspection.report.assessment import Assessment, Forecast, Losses
from gbdt.inspection.report.parts import Facts, Finding, Section
from gbdt.inspection.report.rows import Rows
from gbdt.inspection.report.segments import (
    CONFIRMED,
    SEARCHED_COLUMNS,
    Segment,
    SegmentSearch,
    excess,
    standard_errors,
)
from gbdt.inspection.report.wording import number
from gbdt.inspection.units import percent
from gbdt.tree import Bools, Floats

MOST_SEGMENTS = 4  # weak ones, and as many biased ones


def mean_losses(losses: Losses, among: Bools | slice = slice(None)) -> Floats:
    """Return the mean loss of the model and of the constant in some rows."""
    both = np.array([losses.model[among], losses.constant[among]])
    return np.asarray(np.average(both, axis=1, weights=losses.weight[among]))


def has_ratios(losses: Losses) -> bool:
    """Say whether a ratio of two losses means anything: none may be negative."""
    return bool(losses.model.min() >= -1e-9 * mean_losses(losses)[0])


def weak_segments(search: SegmentSearch, losses: Losses) -> list[Segment]:
    """Return the segments whose loss is clearly high, the worst first."""
    held, group = search.held_weight, search.rows.group
    floor = mean_losses(losses)[0] * (1.2 if has_ratios(losses) else 1)
    weak = [
        segment
        for segment in search.segments(losses.model)
        if excess(losses.model, segment.inside, held, group) > CONFIRMED
        and mean_losses(losses, segment.inside)[0] > floor
    ]
    weak.sort(key=lambda segment: -mean_losses(losses, segment.inside)[0])
    return weak[:MOST_SEGMENTS]


def biased_segments(search: SegmentSearch, forecast: Forecast) -> list[Segment]:
    """Return the segments whose mean residual is clearly not 0, the largest first."""
    rows, residuals = search.rows, forecast.actual - forecast.expected
    biased = []
    for segment in search.segments(residuals):
        bias = rows.mean(residuals, segment.inside)
        held = np.sign(bias) * search.held_weight * segment.inside * residuals
        confirmed = standard_errors(held, rows.group) > CONFIRMED
        if confirmed and abs(bias) > abs(rows.mean(residuals)):
            biased.append((abs(bias), segment))
    biased.sort(key=lambda pair: -pair[0])
    return [segment for _, segment in biased[:MOST_SEGMENTS]]


def compare_loss(losses: Losses, inside: Bools) -> str:
    here, overall = mean_losses(losses, inside)[0], mean_losses(losses)[0]
    if has_ratios(losses):
        return f"{here / overall:.1f} times that of all rows"
    side = "above" if here > overall else "below"
    return f"{number(abs(here - overall))} {side} that of all rows"


def compare_means(rows: Rows, forecast: Forecast, inside: Bools) -> dict[str, str]:
    means = (rows.mean(each, inside) for each in (forecast.actual, forecast.expected))
    return dict(zip(forecast.names, map(forecast.write, means)))


def segment_card(rows: Rows, assessment: Assessment, segment: Segment) -> Facts:
    losses, forecast, inside = assessment.losses, assessment.forecast, segment.inside
    model, constant = mean_losses(losses, inside)
    pairs = {
        "Rows": f"{inside.sum():,} ({percent(inside.mean())})",
        "Mean loss": f"{number(model)}, or {compare_loss(losses, inside)}",
        "The constant's loss": number(constant),
    }
    caption = "The constant does better here. " if constant < model else ""
    if forecast:
        pairs |= compare_means(rows, forecast, inside)
        terms = rows.data.weight * inside * (forecast.actual - forecast.expected)
        if abs(standard_errors(terms, rows.group)) > CONFIRMED:
            caption += "The last two figures are too far apart for chance: a bias."
        else:
            caption += (
                "Chance could explain the gap between the last two figures, so these "
                "rows may just be harder to predict."
            )
    return Facts(pairs, segment.rule, caption)


def add_biases(section: Section, search: SegmentSearch, assessment: Assessment) -> None:
    """Add the biased segments, unless the section shows them already."""
    rows, forecast = search.rows, assessment.forecast
    if not forecast or not (segments := biased_segments(search, forecast)):
        return
    means = compare_means(rows, forecast, segments[0].inside)
    figures = "; ".join(f"{name}: {mean}" for name, mean in means.items())
    finding = f"It is most biased where {segments[0].rule}."
    section.findings.append(Finding(finding, note=f"{figures}."))
    cards = [segment_card(rows, assessment, segment) for segment in segments]
    if new := [card for card in cards if card not in section.blocks]:
        method = (
            "A second tree, checked in the same way, looked for bias: segments in "
            "which the predictions are too high or too low on average."
        )
        section.blocks += [method, *new]


def weakness_section(rows: Rows, assessment: Assessment) -> Section:
    losses = assessment.losses
    search = SegmentSearch(rows, losses.weight)
    wide = ""
    if len(rows.model.schema_.columns) > SEARCHED_COLUMNS:
        wide = f", by the {SEARCHED_COLUMNS} leading columns"
    method = (
        f"A small tree looked for segments of rows with a high loss{wide}. It measured "
        f"{losses.name}. The tree was grown on half of {rows.about_sample()}, and a "
        "segment is shown only if rows that the tree did not see confirm it."
    )
    section = Section("Where it is weak", [method])
    if segments := weak_segments(search, losses):
        inside = segments[0].inside
        verdict = f"It is weakest where {segments[0].rule}."
        comparison = compare_loss(losses, inside)
        note = f"The mean loss of those {inside.sum():,} rows is {comparison}."
        section.blocks += [segment_card(rows, assessment, each) for each in segments]
    else:
        verdict = "No segment was found whose loss is clearly above the rest."
        note = ""
        if rows.group.max() < 400:
            note = "With so few independent rows, only a glaring one would show."
        section.blocks.append(f"{verdict} {note}")
    section.findings.append(Finding(verdict, note=note))
    add_biases(section, search, assessment)
    return section
