"""Sparse tables, which scikit-learn refuses.

XGBoost reads a value that is not stored as missing, and not as 0. No stored value
here is negative, so it can still make every split that the others can.
"""

from functools import partial

from tools.bench.speed import Case, compare
from tools.bench.tables import word_counts, word_weights

PEERS = ["LightGBM", "XGBoost"]
COUNTS = Case((50_000, 20_000, 2), draw=word_counts)
WEIGHTS = Case((50_000, 20_000, 2), draw=word_weights)
HASHED = Case((1_000, 2**20, 2), draw=word_counts, predicted=1_000)
JOBS = {
    "50,000 × 20,000, counts": partial(compare, COUNTS, ["gbdt", *PEERS]),
    "50,000 × 20,000, real values": partial(compare, WEIGHTS, ["gbdt", "LightGBM"]),
    "1,000 × 1,048,576, counts": partial(compare, HASHED, ["gbdt", "LightGBM"]),
}
