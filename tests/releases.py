"""The models that a release stored, and what it said of them."""

import json
import pickle
from pathlib import Path

import pandas as pd

import gbdt


class Release:
    def __init__(self, number):
        self.number = number
        self.folder = Path(__file__).parent / "models" / f"release_{number}"
        expected = json.loads(self.folder.with_suffix(".json").read_text("utf-8"))
        self.models = expected["models"]
        self.targets = expected["targets"]
        self.rows = rows = pd.DataFrame(expected["rows"])
        rows["when"] = pd.to_datetime(rows["when"], unit="s", utc=True)
        rows["when"] = rows["when"].dt.tz_convert("Australia/Sydney")
        if "wait" in rows:
            rows["wait"] = pd.to_timedelta(rows["wait"], unit="s")

    def stored(self, name, form):
        path = self.folder / f"{name}.{form}"
        return gbdt.load(path) if form == "json" else pickle.loads(path.read_bytes())


RELEASE_2 = Release(2)
RELEASE_3 = Release(3)
