"""The tables on which speed is measured."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix


def synthetic(
    rows: int, features: int, classes: int = 2, seed: int = 0
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Draw normal features, and noisy labels from curves and products of them.

    The seed chooses the rows. The rule that labels them is always the same.
    """
    rng, rule = np.random.default_rng(seed), np.random.default_rng(features)
    X = rng.standard_normal((rows, features), dtype=np.float32)
    scores = rng.gumbel(size=(classes, rows))
    for score in scores:
        for a, b, c in rule.integers(features, size=(10, 3)):
            score += rule.normal() * np.sin(2 * X[:, a])
            score += rule.normal() / 2 * X[:, b] * X[:, c]
    return X, scores.argmax(axis=0)


def coarse(
    rows: int, features: int, classes: int, seed: int = 0
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """The same, but each feature is rounded to one of sixteen values."""
    X, y = synthetic(rows, features, classes, seed)
    return np.floor(3 * X + 8).clip(0, 15), y


VOCABULARY = 20_000
WORDS_PER_ROW = 50


def word_table(
    rows: int, features: int, classes: int, seed: int, counted: bool
) -> tuple[csr_matrix, NDArray[np.int64]]:
    """Draw words for each row, a few of them common and most rare, and label the rows.

    Each word has a column. If the columns outnumber the words, the rest stay empty.
    """
    rng, rule = np.random.default_rng(seed), np.random.default_rng(features)
    effects = rule.normal(size=(features, classes))
    column_of_word = np.sort(rule.choice(features, VOCABULARY, replace=False))
    chances = 1 / np.arange(20, VOCABULARY + 20)
    size = WORDS_PER_ROW * rows
    words = rng.choice(VOCABULARY, size, p=chances / chances.sum())
    values = np.ones(size, np.float32) if counted else rng.random(size, np.float32)
    places = np.arange(rows).repeat(WORDS_PER_ROW), column_of_word[words]
    X = csr_matrix((values, places), (rows, features))
    scores = X @ effects
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


word_counts = partial(word_table, seed=0, counted=True)
word_weights = partial(word_table, seed=0, counted=False)
