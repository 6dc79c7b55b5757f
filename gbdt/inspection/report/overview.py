"""What a model is, and how its training went (library)."""

from typing import Any

import numpy as np

from gbdt.data.names import resolve_feature
from gbdt.inspection.curves import plot_learning_curve
from gbdt.inspection.report.assessment import loss_name
from gbdt.inspection.report.parts import (
    Facts,
    Finding,
    Section,
    Table,
    finish_chart,
    new_chart,
)
from gbdt.inspection.report.rows import Rows
from gbdt.inspection.report.wording import (
    counted,
    has_positive_class,
    listed,
    number,
    quoted,
)
from gbdt.inspection.units import percent


def in_second_class(rows: Rows) -> str:
    """Say that a row's target is the second of two classes."""
    label = rows.model.classes_[1]
    value = "true" if isinstance(label, bool | np.bool_) else quoted(label)
    return f"{rows.target} is {value}"


def purpose(rows: Rows) -> str:
    """Complete the sentence "The model predicts ..."."""
    model, target = rows.model, rows.target
    if hasattr(model, "classes_"):
        if len(model.classes_) > 2:
            return f"which of {len(model.classes_):,} classes {target} is"
        return f"the probability that {in_second_class(rows)}"
    if model.loss_.quantile_levels:
        levels = [f"{level:g}" for level in model.loss_.quantile_levels]
        noun = "quantile" if len(levels) == 1 else "quantiles"
        return f"the {listed(levels)} {noun} of {target}"
    others = {
        "ranking": "a score for ordering the rows of each group",
        "survival": "each row's risk of an event over time",
    }
    return others.get(model.loss_.task, target)


def was_converted(model: Any) -> bool:
    return hasattr(model, "train_score_") and bool(np.isnan(model.train_score_).all())


def monotone_columns(model: Any) -> list[str]:
    """Put each monotone constraint into words."""
    names, setting = model.schema_.names, model.monotonic_cst
    if setting is None:
        return []
    pairs = setting.items() if hasattr(setting, "items") else zip(names, setting)
    return [
        f"{names[resolve_feature(names, column, 'monotonic_cst')]} can only "
        f"{'raise' if sign > 0 else 'lower'} the score"
        for column, sign in pairs
        if sign
    ]


def overview_section(rows: Rows) -> Section:
    model, schema = rows.model, rows.model.schema_
    leaves = [len(tree.leaves) for tree in model.estimators_.flat]
    origin = ", converted from another library" if was_converted(model) else ""
    names = [schema.columns[j].name for j in rows.leading_columns(len(schema.columns))]
    facts = {
        "Estimator": type(model).__name__ + origin,
        "Loss": loss_name(model.loss_),
        "Trees": f"{len(leaves):,}, with {np.mean(leaves):.0f} leaves on average",
        counted(len(names), "column"): listed(names, most=30),
    }
    derived = model.tree_feature_names_[len(schema.columns) :].tolist()
    if derived:
        facts[counted(len(derived), "derived feature")] = "; ".join(derived)
    if schema.offset is not None:
        facts["Offset"] = (
            f"{schema.names[schema.offset]}, which is added to the score of the model "
            "and of the constant"
        )
    if constraints := monotone_columns(model):
        facts["Constraints"] = listed(constraints, most=60)
    opening = (
        f"The model predicts {purpose(rows)}. It adds up the answers of many small "
        "decision trees, each of which corrects those before it."
    )
    if derived:
        opening += " It computes the derived features from the columns by itself."
    if has_positive_class(model):
        opening += f" This page calls a row positive if {in_second_class(rows)}."
    findings = []
    if model.estimators_[0, 0].count[0] == len(rows):
        doubt = "These may be the training rows: there are just as many of them."
        cure = "If so, this report flatters the model. Make one on new rows."
        findings.append(Finding(doubt, warning=True, note=cure))
    return Section("What the model is", [opening, Facts(facts)], findings)


def candidate_table(results: dict[str, list[Any]]) -> Table:
    keys = ["max_leaf_nodes", "n_estimators", "cv_loss", "share"]
    cells = [
        [str(leaves), f"{rounds:,}", number(loss), percent(share)]
        for leaves, rounds, loss, share in zip(*(results[key] for key in keys))
    ]
    caption = (
        "The model tuned itself, so it has no single learning curve. Each line is a "
        "setting that it tried, with its loss in cross-validation and its share of the "
        "final model."
    )
    head = ["Leaves", "Rounds", "Held-out loss", "Share"]
    return Table("The candidates", head, cells, caption)


def training_section(model: Any) -> Section:
    title = "How the training went"
    if hasattr(model, "cv_results_"):
        return Section(title, [candidate_table(model.cv_results_)])
    if was_converted(model):
        return Section(title, ["A converted model does not bring its learning curve."])
    caption = (
        "The loss after each round. Where the validation curve stops falling, further "
        "trees only memorise the training rows."
    )
    if not len(model.validation_score_):
        caption = (
            "The loss on the training rows after each round. No rows were held out, so "
            "the curve cannot show whether the later trees help on new ones."
        )
    ax = plot_learning_curve(model, new_chart())
    return Section(title, [finish_chart(ax, "Learning curve", caption)])
