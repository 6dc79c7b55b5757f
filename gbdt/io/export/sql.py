"""A model as one SQL query (library)."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sklearn.base import is_classifier

from gbdt.io.export.common import labels_of, link_of, used_features
from gbdt.io.export.sql_dialects import DIALECTS, SQLITE_AND_DUCKDB, Dialect
from gbdt.io.export.sql_features import sql_features
from gbdt.io.export.sql_links import (
    SqlLinkEngine,
    Step,
    as_terms,
    score_names,
    softmax_steps,
)
from gbdt.io.export.sql_trees import chain, sql_name, sql_number, sql_tree
from gbdt.losses.links import Link


def sql_float(value: str) -> str:
    return f"CAST({value} AS DOUBLE PRECISION)"


def sql_label(label: Any, dialect: Dialect) -> str:
    if isinstance(label, float):
        return sql_float(sql_number(label))
    return dialect.text(label) if isinstance(label, str) else str(label).upper()


def sql_answers(
    model: Any, link: Link, dialect: Dialect = SQLITE_AND_DUCKDB
) -> tuple[list[Step], Step]:
    """Return the steps that follow the scores, and then each column of the result."""
    scores = score_names(len(model.ensembles_))
    engine = SqlLinkEngine()
    means = [term.sql for term in link.formula(engine, as_terms(scores))]
    steps = engine.steps
    if not is_classifier(model):
        if not model.loss_.output_shape:
            return steps, {"prediction": means[0]}
        return steps, {f"prediction_{i}": mean for i, mean in enumerate(means)}

    labels = [sql_label(label, dialect) for label in labels_of(model)]
    if len(scores) > 1:
        if not any("m0" in step for step in steps):  # the largest score
            steps += softmax_steps(scores)
        whens = " ".join(f"WHEN {s} THEN {label}" for s, label in zip(scores, labels))
        best = f"CASE m0 {whens} END"
    else:
        # A missing offset makes the score NULL, and then there is no label.
        rest = "ELSE" if model.schema_.offset is None else "WHEN s0 <= 0 THEN"
        best = f"CASE WHEN s0 > 0 THEN {labels[1]} {rest} {labels[0]} END"
        (first_class,) = link.formula(engine, as_terms(["-s0"]))
        means = [first_class.sql, *means]
    probabilities = {f"probability_{c}": mean for c, mean in enumerate(means)}
    return steps, {"prediction": best} | probabilities


MAX_QUERY_BYTES = 10**9  # SQLite's limit, as it is usually built


def select(columns: Step, source: str, dialect: Dialect) -> str:
    if len(columns) > dialect.max_columns:
        raise ValueError(
            f"The query needs {len(columns)} columns at once, and the limit is "
            f"{dialect.max_columns}. Use fewer features, classes or quantiles, or "
            "to_onnx."
        )
    listed = ",\n  ".join(f"{dialect.wrap(x)} AS {name}" for name, x in columns.items())
    return f"SELECT\n  {listed}\nFROM {source}"


def refuse_name_clashes(
    names: list[str], among: list[str], dialect: Dialect, cure: str
) -> None:
    """Refuse a name that the engine would take for another, even in quotation marks."""
    keys = {name: dialect.name_key(name.encode(errors="replace")) for name in among}
    counts = Counter(keys[name] for name in among)
    for name in names:
        if counts[keys[name]] > 1:
            raise ValueError(
                f"{dialect.name_rule}, so it has two columns {name!r}. {cure}"
            )


def name_list(names: str | Sequence[str], argument: str) -> list[str]:
    listed = list(names) if isinstance(names, list | tuple) else [names]
    if not all(isinstance(name, str) and name for name in listed):
        raise ValueError(f"{argument} must be a name or a list of names: {names!r}.")
    return [str(name) for name in listed]


def sql_stages(
    model: Any, link_steps: list[Step], dialect: Dialect = SQLITE_AND_DUCKDB
) -> dict[str, Step]:
    """Return the columns of each step on the way to the answers, by its title."""
    schema = model.schema_
    used = used_features(model)
    columns = schema.features
    names = schema.names
    sources = [(j,) for j in range(len(names))] + [f.sources for f in schema.derived]
    read = sorted({i for j in used for i in sources[j]})
    refuse_name_clashes(
        [names[i] for i in read], names, dialect, "Rename one, and fit again."
    )
    inputs = sql_features(schema, used, dialect)
    scores = {}
    for c, ensemble in enumerate(model.ensembles_):
        pairs = zip(ensemble.trees, ensemble.rates)
        trees = [sql_tree(tree, rate, columns) for tree, rate in pairs]
        terms = [sql_number(ensemble.start), *trees]
        if schema.offset is not None:
            terms.append(f"x{schema.offset}")
        scores[f"s{c}"] = sql_float(chain(terms, "\n  + "))
    stages = inputs | {"scores": scores}
    for step in link_steps:
        stages[str(len(stages) + 1)] = {s: s for s in scores} | step
    return stages


def join_steps(
    stages: dict[str, Step],
    answers: Step,
    table: list[str],
    kept: list[str],
    dialect: Dialect,
) -> str:
    """Write steps that each read the one before, and hand on the kept columns."""
    source = ".".join(map(sql_name, table)) + " AS t"
    carried = {f"k{i}": f"t.{sql_name(name)}" for i, name in enumerate(kept)}
    steps = []
    for title, stage in stages.items():
        step = sql_name(f"{title} of {table[-1]}")  # never the name of the table itself
        body = select(carried | stage, source, dialect)
        steps.append(f"{step} AS MATERIALIZED ({body})")
        source = step
        carried = {key: key for key in carried}
    result = dict(zip(map(sql_name, kept), carried)) | answers
    query = "WITH " + ",\n".join(steps) + "\n" + select(result, source, dialect)
    if len(query.encode()) > MAX_QUERY_BYTES:
        raise ValueError(
            f"The query is longer than the {MAX_QUERY_BYTES:,} bytes that SQLite "
            "reads. Use fewer trees, or to_onnx."
        )
    return query


def to_sql(
    model: Any,
    table: str | Sequence[str],
    dialect: str | None = None,
    *,
    keep: str | Sequence[str] = (),
) -> str:
    """Write one SELECT that predicts for each row of a table.

    A regressor gives the column ``prediction``, or for several quantiles or outputs
    ``prediction_0``, ``prediction_1``, ... A classifier gives ``prediction`` and
    ``probability_0``, ``probability_1``, ... in the order of ``classes_``. All
    are NULL for a row whose offset is missing or infinite.

    Parameters
    ----------
    model : a fitted estimator
        If it was fitted on an array, the table's columns must be called x0, x1, ...
    table : str or tuple of str
        The name of a table or view, or its parts, as in ``("main", "houses")``.
    dialect : None, "sqlite", "duckdb" or "postgresql", default None
        None gives one text for both SQLite and DuckDB. It refuses durations. In SQLite
        a date must be text such as 2024-01-31 18:30, and a duration such as 18:30:00.
        A date that `predict` would refuse for its time zone stops the query. SQLite
        must be 3.35 or later, with JSON1 and its math functions.
    keep : str or list of str
        Columns to copy into the result. SQL promises no order of rows, so keep a key.

    Examples
    --------
    >>> import gbdt, sqlite3
    >>> model = gbdt.GBDTClassifier().fit([[1], [2], [8], [9]], list("aabb"))
    >>> database = sqlite3.connect(":memory:")
    >>> _ = database.execute("CREATE TABLE new AS SELECT 41 AS id, 7 AS x0")
    >>> database.execute(gbdt.to_sql(model, "new", keep="id")).fetchone()[:2]
    (41, 'b')
    >>> database.close()
    """
    if dialect not in list(DIALECTS):
        raise ValueError(f"dialect must be one of {list(DIALECTS)}, not {dialect!r}.")
    link = link_of(model)
    rules = DIALECTS[dialect]
    parts = name_list(table or "", "table")
    kept = name_list(keep, "keep")
    link_steps, answers = sql_answers(model, link, rules)
    refuse_name_clashes(kept, [*kept, *answers], rules, "Leave it out of keep.")
    stages = sql_stages(model, link_steps, rules)
    return join_steps(stages, answers, parts, kept, rules)
