"""Put the sections of a report together (library)."""

import warnings
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np

from gbdt.inspection.report.assessment import Assessment, mean_loss
from gbdt.inspection.report.classification import (
    assess_many_classes,
    assess_two_classes,
)
from gbdt.inspection.report.drivers import driver_section
from gbdt.inspection.report.leaks import leak_section
from gbdt.inspection.report.overview import overview_section, purpose, training_section
from gbdt.inspection.report.parts import CHART_STYLE, Finding, Section
from gbdt.inspection.report.ranking import assess_ranking
from gbdt.inspection.report.regression import assess_numbers, assess_quantiles
from gbdt.inspection.report.rows import FEWEST_ROWS, Rows, read_report_rows
from gbdt.inspection.report.survival import assess_survival
from gbdt.inspection.report.template import render
from gbdt.inspection.report.trees import tree_section
from gbdt.inspection.report.weakness import weakness_section
from gbdt.printing import check_fitted


@dataclass(frozen=True, repr=False)
class Report:
    """What `report` returns. A notebook shows it, and `print` gives its findings.

    Attributes
    ----------
    html : str
        The whole page.
    findings : list of str
        The sentences at the top of the page, with any warnings first.

    Examples
    --------
    >>> import gbdt
    >>> X, y = [[i % 4] for i in range(40)], [i % 4 for i in range(40)]
    >>> gbdt.report(gbdt.GBDTRegressor().fit(X, y), X[:30]).findings
    ['It relies most on x0.']
    """

    html: str
    findings: list[str]

    def save(self, path: str | Path) -> None:
        """Write the page to a file, which is replaced if it exists."""
        Path(path).write_text(self.html, "utf-8")

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def _repr_html_(self) -> str:
        """Put the page in a frame, so that its style and the notebook's stay apart."""
        # Without a base, a link to a section would load the notebook into the frame.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe title="Model report" srcdoc="{escape(page)}" '
            'style="width: 100%; height: 46rem; border: 1px solid #dde2e6"></iframe>'
        )


def assess(rows: Rows) -> Assessment:
    model = rows.model
    if hasattr(model, "classes_"):
        two = len(model.classes_) == 2
        return assess_two_classes(rows) if two else assess_many_classes(rows)
    if model.loss_.quantile_levels:
        return assess_quantiles(rows)
    others = {"ranking": assess_ranking, "survival": assess_survival}
    return others.get(model.loss_.task, assess_numbers)(rows)


def judging_sections(rows: Rows) -> list[Section]:
    """Return the sections that need the target."""
    assessment = assess(rows)
    findings, loss = [assessment.headline], mean_loss(assessment.losses)
    if not np.isfinite([loss.model, loss.constant]).all():
        raise ValueError(
            "The loss is not finite on these rows. Check that y suits the model. If "
            "the loss is your own, check what it returns."
        )
    if loss.model >= loss.constant:
        verdict = "On these rows, its mean loss is no lower than a constant's."
        findings.append(Finding(verdict, warning=True))
    quality = Section("How good it is", assessment.blocks, findings)
    return [quality, weakness_section(rows, assessment), leak_section(rows)]


def report(
    model: Any, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
) -> Report:
    """Describe a model in one page of HTML, for a reader who need not program.

    The page says what the model is, how good it is on these rows, where it is weak,
    whether a column may leak the target, and what drives it. It ends with the learning
    curve and the first trees. It needs no network, no scripts and no Graphviz.

    It shows no single row, and names no level or segment of fewer than 20 rows. The
    measures of quality come from all the rows. The searches and the plots of the
    columns take random samples of a large table, and the page says so where they do.

    Parameters
    ----------
    model : a fitted estimator
        Any of this package's, or the result of `convert`.
    X : array, sparse matrix, list of rows or data frame
        At least 20 rows, in any form that `predict` takes. For honest figures, use
        rows that the model was not trained on.
    y : array or series, optional
        The targets, as `fit` takes them. Without them, the page leaves out the
        quality, the weak segments and the check for leaks.
    sample_weight : array or series, optional
        The weight of each row in every mean. A model's `class_weight` is not applied.
    groups : array or series, optional
        The label of each row's group. A ranker needs them beside `y`. For any model,
        the searches keep a group's rows together, and a segment must span 20 groups.

    Returns
    -------
    Report
        It shows itself in a notebook, and its method `save` writes the file.

    Examples
    --------
    >>> import gbdt
    >>> X, y = [[i % 2] for i in range(80)], ["no", "yes"] * 40
    >>> model = gbdt.GBDTClassifier().fit(X[:30], y[:30])
    >>> gbdt.report(model, X[30:], y[30:]).findings[0]
    'Possible leak: x0 predicts the target almost alone.'
    """
    check_fitted(model)
    rows = read_report_rows(model, X, y, sample_weight, groups)
    with matplotlib.style.context(["default", CHART_STYLE]), warnings.catch_warnings():
        # Matplotlib only measures the text. The browser draws it, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does")
        sections = [overview_section(rows)]
        if y is not None:
            sections += judging_sections(rows)
        sections += [driver_section(rows), training_section(model), tree_section(rows)]
    findings = [finding for section in sections for finding in section.findings]
    findings.sort(key=lambda finding: not finding.warning)
    subtitle = f"A model that predicts {purpose(rows)}, examined on {len(rows):,} rows"
    subtitle += "." if sample_weight is None else " with weights."
    footer = (
        "Made with gbdt. This page shows no single row, and names no level or segment "
        f"that has fewer than {FEWEST_ROWS} of these rows."
    )
    if y is None:
        subtitle += " Their targets were not given, so its quality is not judged."
    html = render(
        subtitle=subtitle, findings=findings, sections=sections, footer=footer
    )
    return Report(html, [finding.text for finding in findings])
