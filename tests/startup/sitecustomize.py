"""Run by every Python that the tests start, since `tests/conftest.py` puts it in reach.

Importing pandas and scikit-learn makes many objects and almost no garbage. At its
default threshold, the collector searches them over and over.
"""

import gc

gc.set_threshold(50_000)
