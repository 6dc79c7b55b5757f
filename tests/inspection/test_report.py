"""A report's figures are right, it finds what was planted, and gives no row away."""

import pickle
import re
from base64 import b64decode
from copy import copy

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from numpy.testing import assert_allclose
from own_losses import Centred, LogCosh, Logistic, OwnPoisson
from releases import RELEASE_2
from scipy import sparse
from sklearn import metrics

import gbdt
from gbdt.ensemble import Ensemble
from gbdt.inspection.report import page, parts, ranking, survival
from gbdt.inspection.report.leaks import LEAK, scores_alone
from gbdt.inspection.report.rows import read_report_rows
from gbdt.inspection.report.segments import SegmentSearch
from gbdt.inspection.report.weakness import biased_segments, weak_segments

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SECTIONS = ["What the model is", "What drives it", "How the training went"]
SECTIONS += ["The first trees"]


@pytest.fixture
def undrawn(monkeypatch):
    """Make the charts, but skip their layout, which takes most of a report's time."""
    monkeypatch.setattr(parts.Figure, "savefig", lambda *_, **__: None)


def read(report):
    return BeautifulSoup(report.html, "html.parser")


def table_of(report, title):
    figure = read(report).find("h3", string=title).parent
    return {
        next(row.th.stripped_strings): [cell.text.strip() for cell in row("td")]
        for row in figure("tr")[1:]
    }


def everything_in(report):
    pictures = re.findall(r"base64,([^\"]*)", report.html)
    return read(report).text + "".join(b64decode(each).decode() for each in pictures)


def made_up(m=3000, seed=0):
    rng = np.random.default_rng(seed)
    hours = pd.to_timedelta(rng.integers(0, 20_000, m), "h")
    X = pd.DataFrame(
        {
            "a": rng.normal(size=m),
            "b": rng.normal(size=m),
            "age": rng.integers(18, 80, m),
            "gappy": np.where(rng.random(m) < 0.15, np.nan, rng.random(m)),
            "town": rng.choice(list("PQRST"), m),
            "when": pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + hours,
        }
    )
    return X, (X.a + X.b).to_numpy(), rng


def search_of(model, X, y, groups=None):
    rows = read_report_rows(model, X, y, None, groups)
    assessment = page.assess(rows)
    return SegmentSearch(rows, assessment.losses.weight), assessment


@pytest.mark.parametrize("name", RELEASE_2.models)
def test_every_kind_of_model_gets_every_section(name, undrawn):
    model, X = (
        RELEASE_2.stored(name, "json"),
        RELEASE_2.rows[RELEASE_2.models[name]["columns"]],
    )
    y = RELEASE_2.targets[RELEASE_2.models[name]["target"] or "amount"]
    if hasattr(model, "classes_") and not RELEASE_2.models[name]["target"]:
        y = model.predict(X)
    groups = np.arange(len(X)) // 6
    soup = read(gbdt.report(model, X, y, groups % 3, groups))
    titles = [heading.text for heading in soup("h2")]
    assert len(titles) == 7 and {*SECTIONS, "Where it is weak"} < set(titles)
    assert all(feature in soup.text for feature in model.tree_feature_names_)
    assert not re.search(r"\b(nan|inf|None)\b", soup.body.text)
    for figure in soup.select("figure:not(.facts, .card)"):
        assert len(figure.figcaption.text.split()) > 7


def test_without_y_it_leaves_out_what_needs_it(undrawn):
    for name in ("ranker", "survival", "binary"):
        report = gbdt.report(
            RELEASE_2.stored(name, "json"),
            RELEASE_2.rows[RELEASE_2.models[name]["columns"]],
        )
        assert [heading.text for heading in read(report)("h2")] == SECTIONS


def test_a_classifier_s_figures_are_scikit_learn_s(undrawn):
    X, signal, rng = made_up()
    y, w = signal + rng.normal(size=len(X)) > 1, rng.integers(0, 4, len(X))
    model = gbdt.GBDTClassifier(n_estimators=20).fit(X[:500], y[:500])
    report, p = gbdt.report(model, X, y, w), model.predict_proba(X)[:, 1]
    shown, share = table_of(report, "Beside a constant"), np.average(y, weights=w)
    auc = metrics.roc_auc_score(y, p, sample_weight=w)
    losses = [metrics.log_loss(y, q, sample_weight=w) for q in (p, 0 * p + share)]
    assert shown["AUC"] == [f"{auc:.3f}", "0.500"]
    assert shown["Mean loss"] == [f"{loss:.3f}" for loss in losses]
    assert shown["Accuracy"][0] == f"{model.score(X, y, w):.1%}"
    both = metrics.precision_score, metrics.recall_score
    expected = [f"{metric(y, p >= 0.3, sample_weight=w):.1%}" for metric in both]
    assert table_of(report, "Choosing a threshold")["30%"][1:3] == expected


@pytest.mark.parametrize(
    ("labels", "value"),
    [([False, True], "true"), ([0, 1], "“1”"), (["No", "Yes"], "“Yes”")],
)
def test_a_class_that_only_means_yes_is_called_positive(labels, value):
    X, signal, _ = made_up(300)
    y = pd.Series(np.where(signal > 0, labels[1], labels[0]), name="churned")
    model = gbdt.GBDTClassifier(n_estimators=2).fit(X[["a"]], y)
    content = everything_in(gbdt.report(model, X[["a"]], y))
    assert f"calls a row positive if churned is {value}." in content
    assert f"{(signal > 0).mean():.1%} are positive." in content
    assert "mean probability of being positive</text>" in content
    assert f"“{labels[1]}”" not in content.replace(f"churned is {value}", "")


def test_any_other_class_is_called_by_its_label(undrawn):
    X, signal, _ = made_up(300)
    y = np.where(signal > 0, "good", "bad")
    html = gbdt.report(gbdt.GBDTClassifier(n_estimators=2).fit(X, y), X, y).html
    assert "% are “good”." in html and "positive" not in html


def test_the_constant_keeps_the_offset(undrawn):
    X, signal, rng = made_up()
    exposure = rng.uniform(0.1, 9, len(X))
    X, y = X.assign(log=np.log(exposure)), rng.poisson(exposure * np.exp(signal / 3))
    model = gbdt.GBDTRegressor("poisson", offset="log", n_estimators=9).fit(X, y)
    report = gbdt.report(model, X, y)
    guesses = model.predict(X), exposure * y.sum() / exposure.sum()
    halves = [metrics.mean_poisson_deviance(y, guess) / 2 for guess in guesses]
    shown = table_of(report, "Beside a constant")["Mean loss"]
    assert_allclose([float(text) for text in shown], halves, rtol=0.006)
    assert "log" not in table_of(report, "Importance")
    assert report.findings[0].startswith("These may be the training rows")
    assert "rate × " in report.html


def test_the_coverage_of_quantiles(undrawn):
    X, signal, rng = made_up(600)
    y = signal + rng.normal(size=600)
    model = gbdt.GBDTRegressor("quantile", quantile=[0.1, 0.8], n_estimators=9).fit(
        X, y
    )
    covered = (y[:, None] <= model.predict(X)).mean(axis=0)
    shown = table_of(gbdt.report(model, X, y), "Coverage")
    assert [row[1] for row in shown.values()] == [f"{share:.1%}" for share in covered]


def test_ndcg_with_ties_is_scikit_learn_s():
    rng = np.random.default_rng(0)
    y, score = rng.integers(0, 4, (2, 30, 14)).astype(float)
    order = rng.permutation(y.size)
    found = ranking.ndcg(order // 14, y.ravel()[order], score.ravel()[order])
    expected = [metrics.ndcg_score(2**y - 1, score, k=k) for k in range(1, 11)]
    assert_allclose(found.mean(axis=0), expected)


@pytest.mark.parametrize("name", ["ranker", "survival"])
def test_the_headline_is_the_model_s_own_score(name):
    model, X = (
        RELEASE_2.stored(name, "json"),
        RELEASE_2.rows[RELEASE_2.models[name]["columns"]],
    )
    y, groups = (
        RELEASE_2.targets[RELEASE_2.models[name]["target"]],
        np.arange(len(X)) // 7,
    )
    extra = {"groups": groups} if name == "ranker" else {}
    headline = page.assess(read_report_rows(model, X, y, groups % 3, groups)).headline
    assert f"is {model.score(X, y, groups % 3, **extra):.3f}," in headline.text


@pytest.mark.parametrize("unit", [1e-6, 0.5])
def test_survival_expects_as_many_events_as_it_was_fitted_to(unit):
    X, signal, rng = made_up()
    time, leaves = rng.exponential(np.exp(-signal / 2)), rng.exponential(2, len(X))
    time, leaves = np.ceil(time / unit), np.ceil(leaves / unit)
    y = np.column_stack([np.minimum(time, leaves), time <= leaves])
    model = gbdt.GBDTSurvival(n_estimators=10).fit(X, y)
    assessment = page.assess(read_report_rows(model, X, y, None, None))
    _, actual, expected, _ = assessment.forecast
    assert_allclose(expected.mean(), actual.mean(), rtol=0.02)
    assert assessment.losses.model.mean() < assessment.losses.constant.mean()
    hazard = survival.Hazard(model.event_times_, model.log_hazard_, model.predict(X))
    assert_allclose(
        np.exp(-hazard.at(1 / unit)), model.predict_survival(X, 1 / unit)[:, 0]
    )


def test_kaplan_meier_by_hand():
    hazard = survival.kaplan_meier(
        np.arange(1.0, 5), np.array([1, 0, 1, 0]), np.ones(4)
    )
    assert_allclose(np.exp(-hazard.at(np.arange(5))), [1, 0.75, 0.75, 0.375, 0.375])


PLANTED = {
    "age ≤ 30": lambda X: X.age <= 30,
    "gappy is missing": lambda X: X.gappy.isna(),
    "town is “Q” or “S”, and age > 50": lambda X: (
        X.town.isin(["Q", "S"]) & (X.age > 50)
    ),
    "when > 2021-1": lambda X: X.when >= "2021-12-01",
}


@pytest.mark.parametrize("rule", PLANTED)
def test_a_planted_weak_segment_is_found_and_worded(rule):
    X, signal, rng = made_up(6000)
    planted = PLANTED[rule](X).to_numpy()
    y = signal + rng.normal(size=len(X)) * np.where(planted, 2, 0.5)
    model = gbdt.GBDTRegressor(n_estimators=40).fit(
        X[["a", "b"]].join(X.iloc[:, 2:]), signal
    )
    search, assessment = search_of(model, X, y)
    worst = weak_segments(search, assessment.losses)[0]
    assert np.mean(worst.inside != planted) < 0.015
    assert all(condition in worst.rule for condition in rule.split(", and "))


def test_a_bias_is_found_where_the_loss_is_not_high():
    X, signal, rng = made_up(8000)
    noise = rng.logistic(size=len(X))
    model = gbdt.GBDTClassifier(max_depth=2).fit(X, signal + noise > 0)
    y = signal + rng.permutation(noise) + 1.2 * (X.town == "R") > 0
    search, assessment = search_of(model, X, y)
    assert "town is “R”" in biased_segments(search, assessment.forecast)[0].rule


def test_noise_has_no_weak_segments():
    X, signal, rng = made_up(1000)
    model, found = gbdt.GBDTRegressor(n_estimators=1).fit(X, 0 * signal), 0
    search, assessment = search_of(model, X, signal)
    for _ in range(40):
        losses = assessment.losses._replace(model=rng.normal(size=1000) ** 2)
        found += bool(weak_segments(search, losses))
    assert found <= 2


def test_a_ranker_s_weak_queries_are_found():
    X, signal, rng = made_up(6000)
    groups = np.arange(6000) // 10
    X["town"] = X.town.to_numpy()[groups]
    y = np.digitize(np.where(X.town == "T", rng.permutation(signal), signal), [0, 1, 2])
    model = gbdt.GBDTRanker(n_estimators=10).fit(X, y, groups=groups)
    search, assessment = search_of(model, X, y, groups)
    assert weak_segments(search, assessment.losses)[0].rule == "town is “T”"


@pytest.mark.parametrize(
    "task", ["rare", "missing", "classes", "skewed", "time", "rank"]
)
def test_a_planted_leak_is_flagged_and_an_honest_column_is_not(task):
    X, signal, rng = made_up()
    noisy, groups, fit = signal + rng.normal(size=len(X)), None, {}
    model, blur = gbdt.GBDTClassifier(), rng.normal(0, 0.15, len(X))
    if task == "rare":
        y = noisy > 3.6
        X["leak"] = y + blur
    elif task == "missing":
        y = noisy > 0
        X["leak"] = np.where(y, blur, np.nan)
    elif task == "classes":
        y = np.digitize(noisy, [-1, 0, 1])
        X["leak"] = np.array(list("wzxy"))[y]
    elif task == "skewed":
        model, y = gbdt.GBDTRegressor("gamma"), np.exp(noisy)
        X["leak"] = -y * np.exp(blur)
    elif task == "time":
        time = rng.exponential(np.exp(-signal))
        model, y = gbdt.GBDTSurvival(), np.column_stack([time, blur < 0.1])
        X["leak"] = time
    else:
        model, y = gbdt.GBDTRanker(), np.digitize(noisy, [0, 2])
        X["leak"], fit["groups"] = y + blur, (groups := np.arange(len(X)) // 10)
    model.set_params(n_estimators=2).fit(X, y, **fit)
    scores = scores_alone(read_report_rows(model, X, y, None, groups))
    assert [name for name, score in scores.items() if score >= LEAK] == ["leak"]


@pytest.mark.filterwarnings("error::UserWarning")
def test_names_stay_text_and_rare_ones_stay_out(tmp_path):
    rng, name = np.random.default_rng(0), '<script>alert("x")</script> $\\frac{$ 年齢'
    common = ["<b>bold</b>", "$5 to $10", "{{ 7 * 7 }}\x07"]
    rare = np.repeat([f"Person{i}" for i in range(10)], 15)
    X = pd.DataFrame({name: [*rng.choice(common, 850), *rare], "pay": rng.random(1000)})
    X.loc[0, "pay"] = 987654.0
    odd = X[name].str.startswith("Person")
    y = pd.Series(odd * rng.normal(9, 5, 1000) + (X[name] == common[1]) + X.pay % 1)
    model = gbdt.GBDTRegressor(n_estimators=20).fit(X, y)
    assert "Person3" in gbdt.to_text(model)
    open_figures, settings = plt.get_fignums(), dict(plt.rcParams)
    report = gbdt.report(model, X, y.rename("<i>y</i>"))
    assert plt.get_fignums() == open_figures and dict(plt.rcParams) == settings
    assert not read(report).select("script, b b, p i") and name in read(report).text
    content = everything_in(report)
    assert "$5 to $10</text>" in content and "{{ 7 * 7 }}\\x07" in content
    assert not re.search("Person|987,?654|988k", content)
    assert b"Person" not in pickle.dumps(report)
    assert f"It is weakest where {name} is a rare level." in report.findings
    report.save(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8") == report.html
    assert gbdt.report(model, X, y.rename("<i>y</i>")) == report


def test_no_segment_is_a_few_groups():
    X, signal, rng = made_up()
    groups = np.arange(3000) // 30
    X["age"] = groups
    y = signal + rng.normal(size=3000) * np.where(groups < 18, 5, 0.1)
    model = gbdt.GBDTRegressor(n_estimators=20).fit(X, signal)
    for given, expected in [(None, True), (groups, False)]:
        search, assessment = search_of(model, X, y, given)
        rules = [each.rule for each in weak_segments(search, assessment.losses)]
        assert ("age ≤ 17" in rules) == expected


@pytest.mark.parametrize("loss", [LogCosh(), OwnPoisson(), Centred(), Logistic()])
def test_a_loss_of_the_user_s_own(loss, undrawn):
    X, signal, rng = made_up(500)
    kind = gbdt.GBDTClassifier if isinstance(loss, Logistic) else gbdt.GBDTRegressor
    y = (signal > 0) * 9
    model = kind(loss, n_estimators=5).fit(X, y)
    shown = table_of(gbdt.report(model, X, y), "Beside a constant")["Mean loss"]
    assert_allclose(float(shown[0]), model.train_score_[-1], rtol=0.006)
    assert float(shown[0]) < float(shown[1])


def test_a_loss_is_one_of_quantiles_if_it_says_so(undrawn):
    class Pinball(gbdt.Loss):
        quantile_levels = (0.8,)

        def value(self, y, raw):
            return self.gradient(y, raw) * (raw - y)

        def gradient(self, y, raw):
            return (raw >= y) - 0.8

    class Graded(LogCosh):
        levels = 5  # which has nothing to do with quantiles

    X, y, _ = made_up(300)
    model = gbdt.GBDTRegressor(Pinball(), n_estimators=5).fit(X, y)
    report = gbdt.report(model, X, y)
    assert "predicts the 0.8 quantile of the target" in report.html
    covered = np.mean(y <= model.predict(X))
    assert table_of(report, "Coverage")["0.8"][1] == f"{covered:.1%}"

    model = gbdt.GBDTRegressor(Graded(), n_estimators=5).fit(X, y)
    assert "quantile" not in gbdt.report(model, X, y).html


def test_sparse_rows_give_the_report_of_dense_ones(undrawn):
    X = sparse.random(600, 700, density=0.2, random_state=0, format="csr")
    y = X[:, :3].sum(axis=1).A1
    model = gbdt.GBDTRegressor(n_estimators=3).fit(X, y)
    report = gbdt.report(model, X, y)
    assert report == gbdt.report(model, X.toarray(), y)
    assert "500 leading columns" in report.html


def test_rows_that_tell_little(undrawn):
    X, signal, _ = made_up(200)
    labels = np.digitize(signal, [0, 1])
    for y in (labels > 0, labels):
        model = gbdt.GBDTClassifier(n_estimators=2).fit(X, y)
        report = gbdt.report(model, X[y == 0][:20], y[y == 0][:20])
        assert "AUC" not in report.html and "no lower than a" in report.findings[0]
    flat = gbdt.GBDTRegressor(n_estimators=2).fit(X, np.ones(200))
    assert "No column changes" in str(gbdt.report(flat, X, np.ones(200)))


def test_mistakes_are_named():
    X, y = (
        RELEASE_2.rows[RELEASE_2.models["binary"]["columns"]],
        RELEASE_2.targets["label"],
    )
    for name, arguments, message in [
        ("binary", (X[:19], y[:19]), "at least 20 rows"),
        ("binary", (X, y[1:]), "y has shape"),
        ("binary", (X, RELEASE_2.targets["grade"]), "none of the classes"),
        ("binary", (X.iloc[:, 1:], y), "lacks the columns"),
        ("ranker", (X, RELEASE_2.targets["grade"]), "needs groups"),
        ("survival", (X, RELEASE_2.targets["grade"]), "two columns"),
        (
            "offset",
            (RELEASE_2.rows, RELEASE_2.targets["amount"]),
            "needs targets of 0 or more",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            gbdt.report(RELEASE_2.stored(name, "json"), *arguments)
    with pytest.raises(ValueError, match="call fit first"):
        gbdt.report(gbdt.GBDTRegressor(), X)


@pytest.mark.parametrize("case", ["rows", "columns", "classes", "trees"])
def test_a_large_case_makes_a_small_page(case):
    rng = np.random.default_rng(0)
    X = rng.random(
        (100_000 if case == "rows" else 1500, 500 if case == "columns" else 2)
    )
    y = (
        (X[:, 0] * (30 if case == "classes" else 2) + X[:, 1] / 2)
        .astype(int)
        .clip(0, 29)
    )
    model = gbdt.GBDTClassifier(n_estimators=2, max_leaf_nodes=4).fit(X[:999], y[:999])
    if case == "trees":
        model = copy(model)
        model.ensembles_ = [
            Ensemble(each.start, each.trees * 1000, [1e-4] * 2000)
            for each in model.ensembles_
        ]
        model.n_estimators_, model.train_score_ = 2000, rng.random(2000)
        model = copy(model)  # which makes the predictor anew
    report = gbdt.report(model, X, y)
    assert len(report.html.encode()) < 500_000
    said = {"rows": "sample of 20,000 of the 100,000", "columns": "40 leading columns"}
    said |= {"classes": "of the 30 classes", "trees": "6,000"}
    assert said[case] in report.html
