"""The folds of target statistics, and the rows whose level is hidden (library)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbdt.data.dataset import Dataset, Partitions
from gbdt.features.copies import CopyRule, hash_columns
from gbdt.features.statistics import FOLDS
from gbdt.tree import Bools


class Folding(NamedTuple):
    """Which targets the statistics of a training row may draw on."""

    folds: list[NDArray[Any]]  # of the rows of each partition
    draws: list[NDArray[Any]]  # a random number for each row, for `is_hidden`
    ordered: bool = False  # if so, a fold sees only those before it


def random_folding(
    rows: Partitions[Dataset], copies: CopyRule | None, seed: int
) -> Folding:
    """Assign rows to folds at random, the same way however the table is divided.

    Copies of a row stay together, and so do the rows of a ranker's group.
    """

    def assign(data: Dataset, first: int) -> tuple[NDArray[Any], NDArray[Any]]:
        positions = first + np.arange(len(data.y))
        observation = copies.identify(data) if copies else positions
        random = hash_columns(observation, seed=seed)
        together = hash_columns(data.group, seed=seed) if len(data.group) else random
        return (together % FOLDS).astype(np.uint8), (random >> 48).astype(np.uint16)

    folds, draws = zip(*rows.gather(assign, rows.firsts))
    return Folding(list(folds), list(draws))


def is_hidden(draws: NDArray[Any], column: int, share: float) -> Bools:
    """Choose this fraction of the rows, whose level in the column will count as new.

    Half of the rows make one choice for all the columns, since a new customer brings
    a new id and a new address at once. The others choose anew for each column.
    """
    own_choice = np.where(draws % 2 == 1, column, -1)
    return np.asarray(hash_columns(draws, own_choice) / 2.0**64 < share)
