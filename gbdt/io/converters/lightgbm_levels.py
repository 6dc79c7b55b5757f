"""Find the columns to which LightGBM's lists of levels belong (library)."""

from typing import Any, NamedTuple

from gbdt.io.converters.foreign import refusal

PASS_X = "Pass some of its training rows too, as in gbdt.convert(model, X)."


class Evidence(NamedTuple):
    """What a model records about one of its columns."""

    categorical: bool  # did LightGBM treat it as a category?
    low: float | None  # the range of its numbers or codes; None if it was constant
    high: float | None

    def could_hold(self, levels: list[Any]) -> bool:
        """Say whether the column's values could be the codes of these levels."""
        if self.low is None or self.high is None:
            return True
        return self.low in range(len(levels)) and self.high in range(len(levels))

    def spans(self, levels: list[Any]) -> bool:
        """Say whether its values run exactly from the first code to the last."""
        return (self.low, self.high) == (0, len(levels) - 1)


def are_codes(levels: list[Any]) -> bool:
    """Say whether each level equals its own code."""
    return levels == list(range(len(levels)))


def first_fits(
    lists: list[list[Any]], columns: list[Evidence], order: range
) -> list[int]:
    """Give each list in turn the next column that could hold it."""
    remaining = iter(order)
    owners = []
    for levels in lists:
        owner = next((j for j in remaining if columns[j].could_hold(levels)), None)
        if owner is None:
            raise refusal("lists of levels that fit none of its columns", PASS_X)
        owners.append(owner)
    return owners


def is_rival(other: Evidence, levels: list[Any]) -> bool:
    """Say whether a list may well belong to another column than the usual one."""
    if any(isinstance(level, str) for level in levels):
        return False  # text cannot pass for the numbers of another column
    return not other.categorical and other.spans(levels) and not are_codes(levels)


def find_owners(
    lists: list[list[Any]], columns: list[Evidence], names: list[str], X: Any
) -> list[int]:
    """Return the column of each list. The lists are in the order of their columns."""
    if not lists:
        return []
    if X is not None:
        dtypes = getattr(X, "dtypes", [])
        owners = [j for j, dtype in enumerate(dtypes) if str(dtype) == "category"]
        if len(owners) != len(lists) or len(dtypes) != len(columns):
            raise ValueError(
                f"The model was fitted on a pandas DataFrame of {len(columns)} "
                f"columns, {len(lists)} of them of the type category. Pass an X with "
                "the same columns and types."
            )
        return owners

    order = range(len(columns))
    earliest = first_fits(lists, columns, order)
    latest = first_fits(lists[::-1], columns, order[::-1])[::-1]
    usual = [j for j in order if columns[j].categorical]
    as_usual = len(usual) == len(lists) and all(
        columns[j].could_hold(levels) for j, levels in zip(usual, lists)
    )
    owners = usual if as_usual else earliest
    for levels, owner, first, last in zip(lists, owners, earliest, latest):
        for j in range(first, last + 1):
            if j == owner or not columns[j].could_hold(levels):
                continue
            if not as_usual or is_rival(columns[j], levels):
                raise refusal(
                    f"levels that could belong to column {names[owner]!r} or to "
                    f"{names[j]!r}, for LightGBM does not record which",
                    PASS_X,
                )
    return owners
