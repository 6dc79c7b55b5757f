"""Numbers, names and trees in SQL that all our engines read (library)."""

import re
import sys

import numpy as np

from gbdt.data.categories import left_codes
from gbdt.data.column_schema import Column
from gbdt.tree import Tree


def sql_number(x: float) -> str:
    """Write a float64 so that an engine reads back the same bits."""
    if np.isinf(x):
        return "9e999" if x > 0 else "-9e999"
    if 0 < abs(x) < 1e-250:  # SQLite misreads these; a power of two scales exactly
        return f"({x * 2.0**300:.17e} * {2.0**-300:.17e})"
    return f"{x:z.17e}"


def quote(text: str, mark: str) -> str:
    """Quote text with ' or a name with ". Doubled, a mark loses its meaning."""
    if re.search("[\0\ud800-\udfff]", text) or (mark == '"' and not text):
        raise ValueError(f"SQL has no way to write {text!r}. Rename it, and fit again.")
    return mark + text.replace(mark, 2 * mark) + mark


def sql_text(text: str) -> str:
    return quote(text, "'")


def sql_name(name: str) -> str:
    return quote(name, '"')


def sql_question(tree: Tree, node: int, column: Column, left: bool) -> str:
    """Write a condition that is true for just the rows that go to one side."""
    x = f"x{tree.feature[node]}"
    nulls_too = tree.missing_left[node] == left
    if column.size:
        codes = set(left_codes(tree, node, column.size))
        sides = [(code in codes) == left for code in range(column.size)] + [nulls_too]
        letters = "".join("y" if on_this_side else "n" for on_this_side in sides)
        return f"SUBSTR('{letters}', {x}, 1) = 'y'"
    test = f"{x} {'<=' if left else '>'} {sql_number(tree.threshold[node])}"
    if tree.threshold[node] == np.inf:  # the engines share no way to write infinity
        test = f"{x} {'=' if left else '<>'} {x}"
    elif tree.threshold[node] == -np.inf:
        test = f"{x} {'<' if left else '>='} {sql_number(-sys.float_info.max)}"
    return f"({test}) IS NOT FALSE" if nulls_too else test


MAX_CASES = 8  # the deepest nesting; SQLite 3.40 can parse only a little more
Branches = list[tuple[list[str], str]]  # conditions, and the result if all hold


def sql_case(branches: Branches) -> str:
    """Take the first branch whose conditions hold. The last one has none."""
    *tried, (_, otherwise) = branches
    whens = [f"WHEN {' AND '.join(tests)} THEN {result}" for tests, result in tried]
    return f"CASE {' '.join(whens)} ELSE {otherwise} END" if whens else otherwise


def sql_tree(tree: Tree, rate: float, columns: list[Column]) -> str:
    """Write a tree as a CASE, in which only the smaller child of a split is nested."""
    leaves = np.ones(len(tree.left), np.int64)  # how many lie below each node
    for node in np.flatnonzero(tree.left >= 0)[::-1]:
        leaves[node] = leaves[tree.left[node]] + leaves[tree.right[node]]

    def branches(node: int, depth: int) -> Branches:
        found: Branches = []
        while tree.left[node] >= 0:
            left = tree.left[node]
            right = tree.right[node]
            small, large = sorted([left, right], key=leaves.__getitem__)
            test = sql_question(tree, node, columns[tree.feature[node]], small == left)
            inside = branches(small, depth + 1)
            if depth < MAX_CASES:
                found.append(([test], sql_case(inside)))
            else:
                found += [([test, *tests], result) for tests, result in inside]
            node = large  # which needs no CASE of its own
        return [*found, ([], sql_number(rate * tree.value[node]))]

    return sql_case(branches(0, 1))


def chain(terms: list[str], operator: str = " + ") -> str:
    """Join terms in brackets of ten, those in brackets of ten, and so on."""
    while len(terms) > 10:
        groups = [terms[i : i + 10] for i in range(0, len(terms), 10)]
        terms = [f"({operator.join(group)})" for group in groups]
    return operator.join(terms)
