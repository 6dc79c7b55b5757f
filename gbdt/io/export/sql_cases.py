"""A table of keys and results, as one SQL expression (library)."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from gbdt.io.export.sql_trees import sql_case, sql_number, sql_text

MAX_WHENS = 32  # a longer list of keys is divided
MAX_CHARACTERS = 3  # how often text is divided by a character; parsers limit nesting


def sql_key(key: str | float) -> str:
    if isinstance(key, str):
        return sql_text(key)
    return sql_number(key) if isinstance(key, float) else str(key)


def split_numbers(keys: list[float]) -> list[list[float]]:
    """Divide numbers into at most `MAX_WHENS` runs, in increasing order."""
    keys = sorted(keys)
    length = max(MAX_WHENS, len(keys) // MAX_WHENS + 1)
    return [keys[i : i + length] for i in range(0, len(keys), length)]


def split_texts(keys: list[str]) -> tuple[int, dict[str, list[str]]]:
    """Find the position whose character divides the texts most evenly, and divide."""
    tallies = map(Counter, zip_longest(*keys))
    costs = [sum(count**2 for count in tally.values()) for tally in tallies]
    position = costs.index(min(costs))
    groups = defaultdict(list)
    for key in keys:
        groups[key[position : position + 1]].append(key)
    return position, groups


def case_by_key(
    value: str,
    results: Mapping[Any, str],
    literal: Callable[[Any], str] = sql_key,
    for_sqlite: bool = True,
) -> str:
    """Write an expression that gives the result for `value`, or NULL if it has none.

    The keys are all text or all numbers, and `literal` writes one. `value` and the
    results are SQL. `value` is repeated, so it should be short.
    """
    # SQLite compares each constant with all earlier ones, in quadratic time. It does
    # not take COALESCE(key, value) for a constant, though that is always the key.
    hide_keys = for_sqlite and len(results) > MAX_WHENS

    def case(subject: str, table: Mapping[Any, str]) -> str:
        whens = []
        for key, result in table.items():
            when = f"COALESCE({literal(key)}, {subject})" if hide_keys else literal(key)
            whens.append(f"WHEN {when} THEN {result}")
        return f"CASE {subject} {' '.join(whens)} END"

    def search(keys: list[Any], depth: int) -> str:
        if len(keys) > MAX_WHENS and not isinstance(keys[0], str):
            whens = [
                f"WHEN {value} <= {literal(run[-1])} THEN {search(run, depth + 1)}"
                for run in split_numbers(keys)
            ]
            return f"CASE {' '.join(whens)} END"
        if len(keys) > MAX_WHENS and depth < MAX_CHARACTERS:
            position, groups = split_texts(keys)
            inner = {x: search(group, depth + 1) for x, group in groups.items()}
            return case(f"SUBSTR({value}, {position + 1}, 1)", inner)
        return case(value, {key: results[key] for key in keys})

    return search(list(results), 0) if results else "CAST(NULL AS DOUBLE PRECISION)"


def step_function(value: str, edges: Sequence[int], results: Sequence[int]) -> str:
    """Write an expression that gives the result for the number of edges reached."""
    length = MAX_WHENS if len(edges) > MAX_WHENS else 1
    branches = []
    for first in range(0, len(results), length):
        last = min(first + length, len(results)) - 1
        inner = str(results[first])
        if last > first:
            inner = step_function(value, edges[first:last], results[first : last + 1])
        branches.append(([f"{value} < {edges[last]}"] if edges[last:] else [], inner))
    return sql_case(branches)
