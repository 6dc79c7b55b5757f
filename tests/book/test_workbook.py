"""The workbook's checker accepts right answers, and explains wrong ones."""

import inspect
import re
from functools import cache
from pathlib import Path

import nbformat
import numpy as np
import pytest

from workbook_checker import Checker
from workbook_part_one import PART_ONE
from workbook_part_two import PART_TWO
from workbook_trees import Model, Question, draw_tree, map_leaves

BOOK = Path(__file__).parents[2] / "book"
CELLS = nbformat.read(BOOK / "workbook.ipynb", 4).cells
STEPS = {step.name: step for step in PART_ONE + PART_TWO}
check = Checker(PART_ONE + PART_TWO)


def tagged(tag):
    return [cell.source for cell in CELLS if tag in cell.metadata.get("tags", [])]


SOLUTIONS = dict(zip(STEPS, tagged("solution"), strict=True))
EMPTY = dict(zip(STEPS, tagged("step"), strict=True))


def notebook(solved=STEPS):
    """Run the notebook's steps, as a reader who takes these solutions would."""
    names = {"np": np, "Model": Model, "Question": Question, "map_leaves": map_leaves}
    names["check"] = lambda function: None
    for name in STEPS:
        exec(SOLUTIONS[name], names)
        exec(EMPTY[name].replace("\n# ", "\n" if name in solved else "\n# "), names)
    return names


def said(function, step=None):
    return " ".join(check.report(function, step).text.split())


@cache
def report_on_edit(name, *edits):
    """Check a solution in which each old text is replaced by the new one after it."""
    source, names = SOLUTIONS[name], notebook()
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in source
        source = source.replace(old, new)
    exec(source, names)
    return said(names[f"{name}_solution"])


@pytest.mark.parametrize("name", STEPS)
def test_a_solution_passes_and_an_empty_step_says_so(name):
    solution, empty = notebook()[name], notebook(solved=[])[name]
    assert check.report(solution).passed
    assert said(empty).endswith(f"{name}: not written yet.")
    arguments = list(vars(STEPS[name].pencil))
    for function in solution, empty:
        assert list(inspect.signature(function).parameters) == arguments


@pytest.mark.parametrize(
    "name, by_hand",
    [
        ("predict_tree", [15, 15, 25, 25]),
        ("predict", [14, 16, 24, 26]),
        ("best_split", (17.184, 6.5)),
        ("newton_leaf", 0.5),
        ("stop_early", (4, 7)),
        ("find_edges", [825, 875]),
        ("histogram_split", (314_163, 1)),
        ("split_with_missing", (42.67, 0, True)),
    ],
)
def test_the_pencil_examples_are_the_chapters(name, by_hand):
    assert np.allclose(STEPS[name].expected(STEPS[name].pencil), by_hand, rtol=1e-4)


# A second booster, in plain loops. It takes the last of tied splits, puts thresholds
# on the lower value, and splits even where nothing is gained.


def predict_tree(tree, X):
    def follow(node, x):
        while isinstance(node, Question):
            value = x[node.feature]
            yes = node.missing_left if value != value else value <= node.threshold
            node = node.left if yes else node.right
        return node

    return np.array([follow(tree, x) for x in X])


def predict(model, X):
    return model.start + model.rate * sum(
        (predict_tree(tree, X) for tree in model.trees), np.zeros(len(X))
    )


def last_best(splits):
    """Give a tie to the last cut, however the processor has rounded the gains."""
    return max(splits, key=lambda split: (round(split[0], 9), split[1]), default=None)


def best_split(x, target, weight):
    def error(rows):
        mean = np.average(target[rows], weights=weight[rows])
        return weight[rows] @ (target[rows] - mean) ** 2

    cuts = np.unique(x)[:-1]
    splits = [(error(x == x) - error(x <= c) - error(x > c), c) for c in cuts]
    return last_best(splits)


def grow_tree(X, target, weight, max_depth):
    splits = [(best_split(x, target, weight), j) for j, x in enumerate(X.T)]
    splits = [(split, j) for split, j in splits if split]
    if max_depth == 0 or not splits:
        return float(weight @ target / weight.sum())
    (_, threshold), j = max(splits)
    sides = X[:, j] <= threshold, X[:, j] > threshold
    children = [grow_tree(X[s], target[s], weight[s], max_depth - 1) for s in sides]
    return Question(j, threshold, *children)


def boost(X, y, rounds, rate, max_depth):
    model = Model(sum(y) / len(y), rate, [])
    for _ in range(rounds):
        residual = y - predict(model, X)
        model.trees.append(grow_tree(X, residual, np.ones(len(y)), max_depth))
    return model


def log_loss(y, raw):
    sign = 2 * y - 1
    wrong = 1 / (1 + np.exp(sign * raw))
    return [np.log1p(np.exp(-sign * raw)), -sign * wrong, 0.25 / np.cosh(raw / 2) ** 2]


def newton_leaf(gradient, hessian, l2, max_step):
    return max(-max_step, min(max_step, sum(-gradient) / (l2 + sum(hessian))))


def stop_early(errors, patience):
    seen = []
    for error in errors:
        seen.append(error)
        if np.argmin(seen) + patience < len(seen):
            break
    return np.argmin(seen) + 1


def find_edges(x, max_bins):
    values = sorted(set(x))
    if len(values) <= max_bins:
        return values[:-1]
    bins = [int((np.mean(x < v) + np.mean(x <= v)) / 2 * max_bins) for v in values]
    return [v for v, here, after in zip(values, bins, bins[1:]) if here != after]


def gain(left, gradient, hessian, l2):
    merits = [gradient[s].sum() ** 2 / (hessian[s].sum() + l2) for s in (left, ~left)]
    return sum(merits) - gradient.sum() ** 2 / (hessian.sum() + l2)


def histogram_split(bins, gradient, hessian, l2):
    cuts = np.unique(bins)[1:] - 1  # after the last of any empty bins
    splits = [(gain(bins <= cut, gradient, hessian, l2), cut) for cut in cuts]
    return last_best(split for split in splits if split[0] >= 0)


def split_with_missing(bins, gradient, hessian, l2):
    splits = []
    for cut in [-1, *set(bins[bins < 255])]:
        sides = [False, True] if 255 in bins else [np.mean(bins <= cut) > 0.5]
        for side in sides:
            left = np.where(bins == 255, side, bins <= cut)
            if 0 < left.sum() < len(left):
                splits.append((gain(left, gradient, hessian, l2), cut, side))
    return max((split for split in splits if split[0] >= 0), default=None)


@pytest.mark.parametrize("name", STEPS)
def test_a_differently_written_version_passes(name):
    report = check.report(globals()[name])
    assert report.passed, report.text


@pytest.mark.parametrize("name", ["best_split", "histogram_split"])
def test_the_cases_hold_ties_that_the_second_booster_settles_otherwise(name):
    step, differences = STEPS[name], 0
    for case in step.cases:
        column, *_ = arguments = vars(case).values()
        ours, books = globals()[name](*arguments), step.expected(case)
        left = [split and list(column <= split[1]) for split in (ours, books)]
        differences += left[0] != left[1]
    assert differences


def test_the_solutions_can_build_on_the_second_booster():
    for name in ["predict", "grow_tree", "boost", "split_with_missing"]:
        names = notebook()
        names.update({other: globals()[other] for other in STEPS})
        assert check.report(names[f"{name}_solution"]).passed


MIDPOINT = "(x[cut] + x[cut + 1]) / 2"
SORT = "    order = np.argsort(x)"
UPDATE = "prediction += rate * predict_tree(tree, X)"
NEWTON = "-gradient.sum() / (hessian.sum() + l2)"
CLIP = "np.clip(step, -max_step, max_step)"
LOSS = "np.logaddexp(0, raw) - y * raw"
FEW = "    if len(values) <= max_bins:\n        return midpoints\n"
EDGES = "midpoints[bin_of_value[:-1] != bin_of_value[1:]]"
LEVELS = "np.arange(1, max_bins) / max_bins"
FILLED = "    filled ="
LAST_ROWS = """\
    G, H = np.zeros(256), np.zeros(256)
    G[bins] += gradient
    H[bins] += hessian
    bins = np.unique(bins)
    gradient, hessian = G[bins], H[bins]
"""
MISSING = "    missing, candidates ="
BEST = "max(candidates, key=lambda split: split[0], default=None)"
RIGHT = "if split := histogram_split(bins, gradient, hessian, l2):"
ONES = "    hessian = np.ones(len(bins))\n"
KNOWN = "    k = bins < 255\n    bins, gradient, hessian = bins[k], gradient[k], hessian[k]\n"  # noqa: E501

# For each step: words of the message, and the edits that put the mistake in.
MISTAKES = {
    "predict_tree": [
        ("< for <=", "x <= tree", "x < tree"),
        ("swapped", "values[left] =", "left = ~left\n    values[left] ="),
        ("rows with NaN", "tree.missing_left", "False"),
    ],
    "predict": [
        ("The start is forgotten", "model.start", "0"),
        ("The learning rate is forgotten", "model.rate *", ""),
        ("Both the start and", "model.start", "0", "model.rate *", ""),
        ("start is multiplied", "model.start", "model.start * model.rate"),
        ("sign is flipped", "+=", "-="),
        ("averaged", "model.rate", "model.rate / len(model.trees)"),
        ("last tree", "total +=", "total = model.start +"),
    ],
    "best_split": [
        ("weights are ignored", "weight[order]", "np.ones(len(x))"),
        ("S leaves out the weights", SORT, f"    target = target / weight\n{SORT}"),
        ("parent's merit", " - S**2 / W", ""),
        ("sign is flipped", "return gains", "return -gains"),
        ("wrong way round", f"gains[cut], {MIDPOINT}", f"{MIDPOINT}, gains[cut]"),
        ("< for <=", MIDPOINT, "x[cut + 1]"),
        ("between equal values", "gains[x[:-1] == x[1:]] = 0", ""),
        ("not sorted", "np.argsort(x)", "np.arange(len(x))"),
    ],
    "grow_tree": [
        ("weights are ignored", "splits = {}", "splits, weight = {}, weight**0"),
        ("leaves ignore the weights", ", weights=weight", ""),
        ("the sum S", "np.average(target, weights=weight)", "weight @ target"),
        ("too deep", "max_depth > 0", "max_depth >= 0"),
        ("one question early", "max_depth > 0", "max_depth > 1"),
        ("not limited", "max_depth - 1", "max_depth"),
        ("swapped", "(left, ~left)", "(~left, left)"),
    ],
    "boost": [
        ("start is forgotten", "np.full(len(y), start)", "np.zeros(len(y))"),
        ("left at 0", "Model(start", "Model(0"),
        ("sign is flipped", "y - prediction", "prediction - y"),
        ("subtracted", "+=", "-="),
        ("learning rate is forgotten", "rate * ", ""),
        ("already multiplied", "(tree)", "(map_leaves(tree, lambda v: rate * v))"),
        ("same residuals", UPDATE, "pass"),
    ],
    "log_loss": [
        ("gradient's sign", "p - y", "y - p"),
        ("loss's sign", LOSS, f"-({LOSS})"),
        ("uses the raw score", "p - y", "raw - y"),
        ("mirrored", "exp(-raw)", "exp(raw)"),
        ("Hessian's sign", "(1 - p)", "(p - 1)"),
        ("rounds to 1", LOSS, "-y * np.log(p) - (1 - y) * np.log(1 - p)"),
    ],
    "newton_leaf": [
        ("sign is flipped", "-gradient", "gradient"),
        ("λ is forgotten", " + l2", ""),
        ("counts the rows", "hessian.sum()", "len(hessian)"),
        ("once for each row", "hessian.sum() + l2", "sum(hessian + l2)"),
        ("averages", NEWTON, "np.mean(-gradient / (hessian + l2))"),
        ("cap is forgotten", CLIP, "step"),
        ("only upwards", CLIP, "min(step, max_step)"),
    ],
    "stop_early": [
        ("counted from 0", "return best_round", "return best_round - 1"),
        ("last round", "return best_round", "return k"),
        ("takes all", "enumerate(errors", "enumerate(list(errors)"),
        ("<= for <", "error <", "error <="),
        ("highest", "np.inf", "-np.inf", "error <", "error >"),
        ("too long", "== patience", "> patience"),
        ("one round early", "== patience", "== patience - 1"),
        (
            "never reset",
            "if k - best_round == patience",
            "else:\n            patience -= 1\n        if patience == 0",
        ),
    ],
    "find_edges": [
        ("< for <=", "(values[:-1] + values[1:]) / 2", "values[1:]"),
        (
            "outer ends",
            *(EDGES, f"[x.min(), *{EDGES}, x.max()]"),
            *("return midpoints\n", "return [x.min(), *midpoints, x.max()]\n"),
        ),
        ("equal widths", EDGES, "np.linspace(x.min(), x.max(), max_bins + 1)[1:-1]"),
        ("np.quantile", FEW, "", EDGES, f"np.quantile(x, {LEVELS})"),
        ("no more distinct values", FEW, ""),
        ("counted once", "    values, c", "    x = np.unique(x)\n    values, c"),
    ],
    "histogram_split": [
        ("λ is forgotten", " + l2", ""),
        ("counts the rows", FILLED, ONES + FILLED),
        ("last row of each bin", FILLED, LAST_ROWS + FILLED),
        ("halved", "gains[cut],", "gains[cut] / 2,"),
        ("one too high", "filled[cut]", "filled[cut] + 1"),
        ("parent's merit", " - unsplit", ""),
    ],
    "split_with_missing": [
        ("λ is forgotten", "hessian, l2):\n        ", "hessian, 0):\n        "),
        ("more rows", "more_on_left and not missing.any()", "False"),
        (
            "wrong way round",
            *("(*split, True)", "(*split, False)"),
            *("more_on_left and not missing.any()", "more_on_left or missing.any()"),
        ),
        ("only on the right", "if missing.any():", "if False:"),
        ("left out of the sums", MISSING, KNOWN + MISSING),
        (
            "never tried",
            RIGHT,
            f"if (split := {RIGHT[12:-1]}) and any(~missing & (bins > split[1])):",
        ),  # noqa: E501
        (
            "only on the left",
            "if missing.any():",
            "if missing.any():\n        candidates = []",
        ),  # noqa: E501
    ],
}


def named_mistake(name, *edits):
    text = report_on_edit(name, *edits)
    assert "not correct yet" in text and "Likely mistake: " in text, text
    return text.split("Likely mistake: ")[1]


@pytest.mark.parametrize(
    "name, words, edits",
    [
        pytest.param(name, words, edits, id=f"{name}: {words}")
        for name in STEPS
        for words, *edits in MISTAKES[name]
    ],
)
def test_a_mistake_fails_with_its_own_message(name, words, edits):
    assert words in named_mistake(name, *edits)


@pytest.mark.filterwarnings("ignore:invalid value")  # some mistakes leave a side empty
def test_every_message_is_tested():
    known, tested = set(), set()
    for name, step in STEPS.items():
        answer = step.expected(step.pencil)
        known |= {message for _, message in step.mistakes(step.pencil, answer)}
        tested |= {named_mistake(name, *edits) for _, *edits in MISTAKES[name]}
    assert tested == known


@pytest.mark.parametrize(
    "name, old, new",
    [
        ("predict", "return total", "return total + 1"),
        ("best_split", "return gains[cut]", "return 3 * gains[cut]"),
        ("grow_tree", "max(splits", "min(splits"),
        ("boost", "range(rounds)", "range(rounds + 1)"),
        ("boost", "rate, trees)", "rate, [])"),
        ("newton_leaf", "+ l2", "+ l2 + 1"),
        ("histogram_split", "np.argmax", "np.argmin"),
    ],
)
def test_an_unknown_mistake_fails_and_gets_no_name(name, old, new):
    text = report_on_edit(name, old, new)
    assert "not correct yet" in text and "Likely mistake" not in text


def test_the_failing_input_is_shrunk_and_can_be_pasted():
    text = report_on_edit("best_split", "gains[x[:-1] == x[1:]] = 0", "")
    assert "It passes the ten rows of chapter 2, but fails" in text
    shown = {}
    for line in re.findall(r"\w+ = np.array\(.*?\)", text):
        exec(line, {"np": np}, shown)
    assert len(shown["x"]) == 2 and shown["x"][0] == shown["x"][1]
    assert shown["weight"].tolist() == [1, 1]
    assert "Expected: None Received: (" in text


@pytest.mark.parametrize("number", check.steps)
@pytest.mark.parametrize(
    "answer",
    [
        "text",
        {},
        [],
        (None, None),
        (1, 2, 3),
        np.nan,
        np.ones((2, 2)),
        Question(*"abcd"),
    ],
    ids=repr,
)
def test_nonsense_fails_without_raising(number, answer):
    assert "not correct yet" in said(lambda *arguments: answer, number)


def test_a_wrong_shape_is_named():
    text = said(lambda tree, X: predict_tree(tree, X)[:, None], 1)
    assert "shape (1,), with one number for each row, but has the shape (1, 1)" in text


def test_a_single_number_in_place_of_an_array_is_named():
    def predict(model, X):  # with no trees, the sum is the number 0
        return model.start + model.rate * sum(predict_tree(t, X) for t in model.trees)

    assert "one number for each row, but is a single number" in said(predict)


def test_an_exception_is_shown_with_its_line_and_what_was_printed(capsys):
    def newton_leaf(gradient, hessian, l2, max_step):
        print("rows:", len(gradient))
        return gradient[99]

    text = said(newton_leaf)
    assert "It raised IndexError" in text and "line: return gradient[99]" in text
    assert text.count("rows:") == 1 and "It printed: rows: 1" in text
    assert capsys.readouterr().out == ""


def test_a_changed_argument_is_reported_and_spoils_no_case():
    text = report_on_edit("best_split", SORT, f"    target -= 1\n{SORT}")
    assert "It changed its argument target" in text
    assert STEPS["best_split"].pencil.target[0] == 5.56


def test_a_function_that_returns_nothing_is_not_written_yet():
    for number in check.steps:
        assert "not written yet" in said(lambda *arguments: None, number)


def test_a_step_points_to_the_earlier_one_that_fails():
    names = notebook(solved=["predict_tree", "grow_tree", "boost"])
    assert "waiting for step 3" in said(names["grow_tree"])
    assert "waiting for step 4" in said(names["boost"])


def test_a_call_that_names_no_step_is_refused():
    with pytest.raises(ValueError, match="Which step"):
        check(gain)
    with pytest.raises(TypeError, match="the function itself"):
        check(3.0)


def test_only_failing_steps_are_borrowed_and_only_for_a_while(capsys):
    names = notebook(solved=["predict", "grow_tree"])
    names["best_split"] = best_split
    before = dict(names)
    with check.borrowing_solutions(names, last_step=4):
        assert names["predict_tree"] is names["predict_tree_solution"]
        assert names["best_split"] is best_split
    assert capsys.readouterr().out == "Solutions stand in for: predict_tree.\n"
    assert names == before


def test_a_drawing_counts_the_rows_and_words_the_missing_values():
    tree = Question(0, np.inf, Question(1, 2.5, -1.0, 1.0, True), 0.123456)
    X = np.array([[1, 2], [1, np.nan], [1, 3], [np.nan, 0]])
    source = draw_tree(tree, X, ["a", "b"]).source
    assert r"a is not missing\n4 rows" in source and r"leaf 0.123\n1 row" in source
    assert r"b <= 2.5 or missing\n3 rows" in source


def test_every_link_names_a_section():
    text = "".join(cell.source for cell in CELLS if cell.cell_type == "markdown")
    links = re.findall(r"\((\w+\.ipynb)#([\w-]+)\)", text)
    assert len(links) >= len(STEPS)
    for file, anchor in links:
        chapter = "\n".join(c.source for c in nbformat.read(BOOK / file, 4).cells)
        headings = re.findall(r"^##+ (.*)", chapter, re.MULTILINE)
        assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("number", range(1, 14))
def test_a_chapter_points_to_sections_of_the_workbook(number):
    text = "\n".join(cell.source for cell in CELLS if cell.cell_type == "markdown")
    headings = re.findall(r"^## (.*)", text.lower(), re.MULTILINE)
    slugs = {re.sub(r"[^\w ]", "", heading).replace(" ", "-") for heading in headings}
    (file,) = BOOK.glob(f"{number:02}_*.ipynb")
    chapter = "\n".join(cell.source for cell in nbformat.read(file, 4).cells)
    anchors = set(re.findall(r"\(workbook\.ipynb#([\w-]+)\)", chapter))
    assert anchors and anchors <= slugs
