"""Numbers, lists and sets of levels, as a report writes them (library)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gbdt.inspection.plots import amount, brief
from gbdt.tree import Bools


def number(x: float) -> str:
    """Write three significant digits, or all of a whole number below a million."""
    for unit, word in [(1e6, "million"), (1e9, "billion")]:
        if unit <= abs(x) < 1000 * unit:
            return f"{number(x / unit)} {word}"
    return amount(x, abs(x)) if np.isfinite(x) else str(x)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Sequence[str], last: str = "and", most: int = 12) -> str:
    """Join words as in "a, b and c"."""
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def quoted(level: object) -> str:
    return f"“{brief(str(level), 60)}”"


def has_positive_class(model: Any) -> bool:
    """Say whether a model has two classes, of which the second only means "yes"."""
    classes = getattr(model, "classes_", [])
    return len(classes) == 2 and str(classes[1]).lower() in ("true", "1", "1.0", "yes")


def second_class(model: Any) -> str:
    """Return the adjective for the rows of the second of two classes."""
    return "positive" if has_positive_class(model) else quoted(model.classes_[1])


def word_levels(name: str, labels: Sequence[str | None], chosen: Bools) -> str:
    """Name the chosen levels, or the others if they are fewer. None is a rare one."""
    negated = chosen.sum() > len(chosen) / 2
    side = [label for label, inside in zip(labels, chosen) if inside != negated]
    words = [label for label in side if label is not None]
    if rare := side.count(None):
        words.append("one rare level" if rare == 1 else f"one of {rare} rare levels")
    return f"{name} is {'not ' if negated else ''}{listed(words, 'or')}"
