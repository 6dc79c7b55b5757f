"""Old files still load, and a bad file gets an error before a kernel sees it.

The files in models/v1 stand for all that users have saved. Never write them again:
a new version of the format gets a new folder.
"""

import gzip
import json
import pickle
import random
import re
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gbdt
from gbdt import load
from gbdt.hist.predictor import Predictor

FOLDER = Path(__file__).parents[2] / "models" / "v1"
EXPECTED = json.loads((FOLDER.parent / "v1_predictions.json").read_text("utf-8"))


def document(name):
    return json.loads((FOLDER / f"{name}.json").read_text("utf-8"))


@pytest.fixture
def load_bytes(tmp_path):
    def write_and_load(content):
        (tmp_path / "model.json").write_bytes(content)
        return load(tmp_path / "model.json")

    return write_and_load


def test_every_old_file_has_its_predictions():
    assert {path.stem for path in FOLDER.iterdir()} == set(EXPECTED["models"])


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_version_1_predicts_as_it_did(name):
    model, expected = load(FOLDER / f"{name}.json"), EXPECTED["models"][name]
    rows = pd.DataFrame(EXPECTED["rows"])
    rows["wait"] = pd.to_timedelta(rows["wait"])
    if not hasattr(model, "feature_names_in_"):
        rows = rows[["size"]].to_numpy(float)
    assert type(model).__name__ == expected["class"]
    assert model._raw(rows).tolist() == expected["scores"]
    prediction = model.predict(rows)
    assert str(prediction.dtype) == expected["dtype"]
    if hasattr(model, "classes_"):
        assert prediction.tolist() == expected["predict"]
        np.testing.assert_allclose(model.predict_proba(rows), expected["proba"], 1e-13)
    else:
        np.testing.assert_allclose(prediction, expected["predict"], 1e-13)


def test_the_example_on_the_reference_page(load_bytes):
    page = (Path(__file__).parents[3] / "book/reference/model_file.md").read_text(
        "utf-8"
    )
    model = load_bytes(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1].encode())
    rows = pd.DataFrame({"town": ["Oslo", "Lima", None], "area": [50, 90, 50]})
    assert model.predict(rows).tolist() == [11.0, 8.5, 7.0]


def test_a_file_that_an_editor_rewrote_still_loads(load_bytes):
    edited = document("multiclass") | {"note": "for the spring"}
    del edited["parameters"]["verbose"]
    text = json.dumps(edited, indent=2, sort_keys=True, ensure_ascii=False)
    trees, mark, rest = text.partition('"estimator"')
    text = re.sub(r"(\d)\.0(,?\n)", r"\1\2", trees) + mark + rest  # 1.0 becomes 1
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        model = load_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert gbdt.to_text(model) == gbdt.to_text(load(FOLDER / "multiclass.json"))


def test_a_truncated_file_says_so(load_bytes):
    content = (FOLDER / "binary.json").read_bytes().rstrip()
    for size in [*range(40), *range(40, len(content), 97), len(content) - 1]:
        with pytest.raises(ValueError, match="model.json.*cut short"):
            load_bytes(content[:size])


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps({"format": "gbdt"}),
        gzip.compress(b'{"format":"gbdt"}', mtime=0),
        b"tree\nversion=v4\n",
        b'{"learner": {}, "version": [2, 0, 0]}',
        b"[1, 2]",
        b"null",
    ],
)
def test_a_foreign_file_says_so(content, load_bytes):
    with pytest.raises(ValueError, match="not a gbdt model file"):
        load_bytes(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.json"):
        load(tmp_path / "absent.json")


def test_limits_on_size_and_nesting(load_bytes, monkeypatch):
    with pytest.raises(ValueError, match="nested more than 16"):
        load_bytes(b'{"format":"gbdt","loss":' + b"[" * 10**6)
    monkeypatch.setattr("gbdt.io.model_file.load.MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="at most 1,000 bytes"):
        load_bytes((FOLDER / "binary.json").read_bytes())


TREE = ("ensembles", 0, "trees", 0)
THREE_LEAVES = {
    "rate": 0.5,
    "feature": [0, 2, -1, -1, -1],  # a number, and the category "town"
    "threshold": [0.5, [0, 1], 0, 0, 0],
    "missing_left": [False] * 5,
    "left": [1, 3, -1, -1, -1],
    "right": [2, 4, -1, -1, -1],
    "value": [0, 0, 1, 2, 3],
    "gain": [1, 1, 0, 0, 0],
    "weight": [3, 2, 1, 1, 1],
    "count": [3, 2, 1, 1, 1],
}


def array(dtype, items, shape=None):
    return {"numpy": {"dtype": dtype, "shape": shape or [len(items)], "items": items}}


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("version",), 4, "version 4.*Upgrade gbdt"),
        (("version",), "1", "wrong type"),
        (("estimator",), "Pipeline", "estimator must be"),
        (("estimator",), "GBDTRegressor", "class_weight"),
        (("parameters", "n_jobs"), "all", "n_jobs must be"),
        (("parameters", "colour"), 1, "colour"),
        (("parameters", "loss"), {"Counter": {}}, "not a class"),
        (("parameters", "loss"), json.loads("[" * 20 + "]" * 20), "nested"),
        (("parameters", "loss"), {"RandomState": [[1] * 624, 999, 0, 0.0]}, "content"),
        (("loss",), {"Poisson": {}}, "does not suit"),
        (("loss",), {"LogLoss": {"max_step": "big"}}, "must be numbers"),
        (("loss",), {"MultinomialLoss": {"classes": 2}}, "outputs do not suit"),
        (("loss",), {"MultinomialLoss": {"classes": 10**12}}, "distinct labels"),
        (("classes",), array("int64", [1, 1]), "distinct labels"),
        (("classes",), array("U1", ["no", "yes"]), "do not fit"),
        (("classes",), array("U99999999", ["a", "b"]), "more than 268,435,456"),
        (("classes",), array("int64", [0, 1], [10**12]), "reshape"),
        (("classes",), array("V8", [0, 1]), "known dtype"),
        (("records", "train_score"), array("float64", []), "malformed"),
        (("columns", 0, "name"), "town", "distinct columns"),
        (("columns", 0, "kind"), "empty", "empty column"),
        (("columns", 0, "levels"), ["a"], "only categories"),
        (("columns", 0, "pooled"), ["a"], "column 0: only categories"),
        (("columns", 0, "gaps"), 0, "column 0: .gaps. has the wrong type"),
        (("columns", 0, "name"), 0, "column 0: .name. has the wrong type"),
        (("columns", 0, "other"), True, "column 0: only categories"),
        (("columns", 2, "levels"), list(range(256)), "more than 255"),
        (("columns", 2, "levels"), ["a", "b", "a"], "twice"),
        (("columns", 2, "levels"), ["a", ["b"]], "not a label"),
        (("ensembles",), [], "outputs do not suit"),
        (("ensembles", 0, "trees"), [], "equally many"),
        (("ensembles", 0, "start"), 10**400, "too large"),
        (("ensembles", 0, "start"), np.nan, "NaN is not a JSON number"),
        ((*TREE, "left", 0), 5, "tree 0: a child's index is out of range"),
        ((*TREE, "left", 0), 2**70, "too large"),
        ((*TREE, "left", 0), 1.0, "wrong type"),
        ((*TREE, "left", 1), 0, "cycle"),
        ((*TREE, "left", 1), 1, "cycle"),
        ((*TREE, "right", 1), -1, "cycle"),
        ((*TREE, "right", 1), 3, "one parent"),
        ((*TREE, "right", 0), 4, "one parent"),
        ((*TREE, "right", 2), 3, "a leaf must have"),
        ((*TREE, "feature", 0), 99, "feature's index"),
        ((*TREE, "feature", 0), -1, "feature's index"),
        ((*TREE, "feature", 0), 2, "a category needs a set"),
        ((*TREE, "feature", 1), 0, "a category needs a set"),
        ((*TREE, "threshold", 0), "nan", "must hold numbers"),
        ((*TREE, "threshold", 1), [200], "code is out of range"),
        ((*TREE, "threshold", 1), [-1], "code is out of range"),
        ((*TREE, "threshold", 2), [0], "a leaf must have"),
        ((*TREE, "value"), [0, 1], "one length"),
        ((*TREE, "value", 2), "inf", "finite"),
        ((*TREE, "rate"), 1e308, "finite"),
        ((*TREE, "weight", 3), -1, "negative"),
        ((*TREE, "weight", 3), "inf", "infinite"),
        ((*TREE, "weight", 0), 0, "not the sum"),
    ],
)
def test_each_fault_is_named(place, value, message, load_bytes):
    damaged = document("binary")
    damaged["ensembles"][0]["trees"][0] = json.loads(json.dumps(THREE_LEAVES))
    load_bytes(json.dumps(damaged).encode())
    reduce(getitem, place[:-1], damaged)[place[-1]] = value
    with pytest.raises(ValueError, match=f"Cannot load.*{message}"):
        load_bytes(json.dumps(damaged).encode())


ODD = [None, True, -1, 0, 1, 2, 3, 4, 7, 255, 256, 2**63, 10**400, 0.5, -1e308]
ODD += ["", "inf", "category", [], [0], [[0]], {}, {"float": "nan"}, {"tuple": [1]}]


def mutate(good, rng):
    """Change one value, anywhere in the document."""
    parent = copy = json.loads(good)
    if rng.random() < 0.5:
        parent = copy["ensembles"][-1]["trees"]
    while True:
        key = rng.choice(list(parent) if type(parent) is dict else range(len(parent)))
        child = parent[key]
        if not (isinstance(child, dict | list) and child and rng.random() < 0.9):
            break
        parent = child
    if rng.random() < 0.15:
        del parent[key]
    else:
        parent[key] = rng.choice(ODD)
    return json.dumps(copy).encode()


def scribble(good, rng):
    place = rng.randrange(len(good))
    return (
        good[:place]
        + bytes([rng.choice(b'0123456789-e",[]{}\xff')])
        + good[place + 1 :]
    )


def assert_safe(model, rng):
    """NumPy checks every index and the kernels check none, so let the two compare."""
    X = rng.normal(size=(256, model.n_features_in_)) * 10
    for j, column in enumerate(model.schema_.columns):
        if column.size:
            X[:, j] = rng.integers(column.size, size=len(X))
    X[rng.random(X.shape) < 0.1] = np.nan
    with np.errstate(all="ignore"):
        expected = np.array([ensemble.predict(X) for ensemble in model.ensembles_])
        predictor = Predictor(model.ensembles_)
        np.testing.assert_array_equal(predictor(X), expected)
        np.testing.assert_array_equal(predictor(X[:9]), expected[:, :9])
        assert len(model._raw_to_prediction(expected)) == len(X)
    assert gbdt.to_text(model)


@pytest.mark.parametrize("name", ["binary", "multiclass", "quantiles", "parameters"])
@pytest.mark.parametrize("damage", [mutate, scribble])
def test_a_damaged_file_is_refused_or_safe(name, damage, load_bytes):
    good, rng, refused = (FOLDER / f"{name}.json").read_bytes(), random.Random(name), 0
    for trial in range(200):
        try:
            model = load_bytes(damage(good, rng))
        except ValueError as error:
            assert str(error).startswith("Cannot load")
            refused += 1
        else:
            assert_safe(model, np.random.default_rng(trial))
    assert 100 < refused < 200


@pytest.mark.parametrize("dtype", ["int64", "uint8", "datetime64[D]", "float64", "U9"])
def test_a_vast_decimal_in_an_array_is_refused_unread(dtype, load_bytes):
    vast = {"dtype": dtype, "shape": [2], "items": [0, {"Decimal": "1e999999999"}]}
    with pytest.raises(ValueError, match="classes: an array's items do not fit"):
        load_bytes(
            json.dumps(document("binary") | {"classes": {"numpy": vast}}).encode()
        )
