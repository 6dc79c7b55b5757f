"""The columns from which each kind of feature may be derived (library)."""

from itertools import combinations

import numpy as np

from gbdt.data.schema import Schema
from gbdt.features.kinds import Kind
from gbdt.hist.constraints import Constraints
from gbdt.tree import Floats


def is_allowed(sources: tuple[int, ...], rules: Constraints) -> bool:
    """Say whether a feature of these columns leaves the constraints in force."""
    signs, groups, most = rules
    if signs is not None and signs[list(sources)].any():
        return False
    if most:  # a limit on the features of a path would count a pair as one
        return len(sources) == 1
    return groups is None or bool(groups[:, sources].all(axis=1).any())


def extend_constraints(rules: Constraints, schema: Schema) -> Constraints:
    """Extend the constraints on the columns to the schema's derived features.

    A feature joins the groups that hold all its sources, and has no monotone
    constraint.
    """
    signs, groups, most = rules
    for feature in schema.derived:
        if not is_allowed(feature.sources, rules):  # a new constraint, on an old model
            raise ValueError(
                f"warm_start cannot keep a constraint that {feature.name!r} "
                "would get round. Turn it off, to fit afresh."
            )
        if signs is not None:
            signs = np.append(signs, 0)
        if groups is not None:
            groups = np.column_stack([groups, groups[:, feature.sources].all(axis=1)])
    return Constraints(signs, groups, most)


def suitable_columns(kind: Kind, schema: Schema, rules: Constraints) -> list[int]:
    suited = [j for j, column in enumerate(schema.columns) if kind.suits(column)]
    return [j for j in suited if is_allowed((j,), rules)]


def is_possible(kind: Kind, schema: Schema, rules: Constraints) -> bool:
    """Say whether the table and the constraints allow any feature of this kind."""
    columns = suitable_columns(kind, schema, rules)
    return any(is_allowed(c, rules) for c in combinations(columns, kind.source_count))


def allowed_sources(
    kind: Kind, schema: Schema, rules: Constraints, gains: Floats | None = None
) -> list[tuple[int, ...]]:
    """List the sources of a kind's features: with `gains`, of the best columns only."""
    columns = suitable_columns(kind, schema, rules)
    if gains is not None:
        best_first = sorted(columns, key=lambda j: -gains[j])
        columns = sorted(best_first[: kind.columns_screened])
    every = combinations(columns, kind.source_count)
    return [sources for sources in every if is_allowed(sources, rules)]
