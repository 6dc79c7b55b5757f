"""A model as an ONNX graph (library)."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier

from gbdt.data.categories import left_codes
from gbdt.data.column_schema import Column
from gbdt.io.export.common import (
    SPACES,
    labels_of,
    link_of,
    number_codes,
    numeral_codes,
    text_codes,
)
from gbdt.losses.links import Link, MultinomialLogitLink
from gbdt.printing import walk
from gbdt.tree import Node, Tree, flatten

if TYPE_CHECKING:
    from onnx import ModelProto
from gbdt.io.export.onnx_features import add_derived
from gbdt.io.export.onnx_links import add_means


def import_onnx() -> Any:
    try:
        import onnx
    except ImportError as error:
        raise ImportError(
            "to_onnx needs the package onnx, which is an extra. Install it with "
            "`pip install onnx`, and onnxruntime 1.23 or later to run the result."
        ) from error
    return onnx


@dataclass
class Graph:
    """Operators, each of which reads some named tensors and makes a new one."""

    onnx: Any
    prefix: str  # of the tensors' names; no column's name begins with it
    nodes: list[Any] = field(default_factory=list)
    fragile: set[str] = field(default_factory=set)  # constants; see `constant`

    def add(self, operator: str, *inputs: str, **settings: Any) -> str:
        if operator in ("Add", "Sub", "Mul", "Div") and inputs[1] in self.fragile:
            shape = self.add("Shape", inputs[0])
            inputs = inputs[0], self.add("Expand", inputs[1], shape)
        outputs = 2 if operator == "TopK" else 1  # we want only the first
        names = [f"{self.prefix}{len(self.nodes)}.{i}" for i in range(outputs)]
        for key, value in settings.items():
            if isinstance(value, np.ndarray):
                settings[key] = self.onnx.numpy_helper.from_array(value)
        domain = "ai.onnx.ml" if operator in ("TreeEnsemble", "LabelEncoder") else ""
        make = self.onnx.helper.make_node
        self.nodes.append(make(operator, inputs, names, domain=domain, **settings))
        return names[0]

    def constant(self, value: Any) -> str:
        """Add a constant, which arithmetic should take as its second operand.

        onnxruntime drops the addition of a single number that is 0 in float32, and
        likewise a factor of 1. Such a number is noted in `fragile`, and `add` repeats
        it for every row, so that it is kept.
        """
        array = np.asarray(value)
        name = self.add("Constant", value=array)
        if array.size == 1 and array.dtype == float:
            x = array.item()
            if 0 < abs(x) < 1e-37 or 0 < abs(x - 1) < 1e-6:
                self.fragile.add(name)
        return name

    def declare(self, name: str, dtype: Any, *shape: int, note: str = "") -> Any:
        """Describe an input or an output, with any number of rows."""
        helper = self.onnx.helper
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, kind, ["rows", *shape], note)


# Two of the kinds of question that ONNX knows.
AT_MOST = 0
MEMBER = 6
Lists = dict[str, Any]  # the settings of TreeEnsemble, by name


def add_tree(lists: Lists, tree: Tree, rate: float, columns: list[Column]) -> None:
    """Append a tree to ONNX's lists, in which questions and leaves are kept apart."""
    if len(tree.left) == 1:  # a root must be a question
        leaf = Node(tree.value[0])
        tree = flatten([Node(feature=0, left=1, right=2), leaf, leaf])
    is_leaf = tree.left < 0
    inner = [node for node, *_ in walk(tree, None) if not is_leaf[node]]  # preorder
    place = np.empty(len(is_leaf), np.int64)
    place[inner] = len(lists["nodes_splits"]) + np.arange(len(inner))
    place[is_leaf] = len(lists["leaf_weights"]) + np.arange(is_leaf.sum())
    lists["tree_roots"].append(len(lists["nodes_splits"]))
    lists["leaf_weights"] += (rate * tree.value[is_leaf]).tolist()
    for node in inner:
        feature = tree.feature[node]
        is_set = np.isnan(tree.threshold[node])
        lists["nodes_featureids"].append(int(feature))
        lists["nodes_modes"].append(MEMBER if is_set else AT_MOST)
        lists["nodes_splits"].append(0.0 if is_set else tree.threshold[node])
        lists["nodes_missing_value_tracks_true"].append(int(tree.missing_left[node]))
        for side, child in [("true", tree.left[node]), ("false", tree.right[node])]:
            lists[f"nodes_{side}nodeids"].append(int(place[child]))
            lists[f"nodes_{side}leafs"].append(int(is_leaf[child]))
        if is_set:  # no row has the code -1, which stands in for an empty set
            codes = [c + 1 for c in left_codes(tree, node, columns[feature].size)]
            lists["membership_values"] += [*(codes or [-1]), np.nan]


def add_scores(graph: Graph, model: Any, matrix: str) -> str:
    """Add up the trees in float64, to scores shaped (rows, outputs)."""
    # Some runtimes take a root for a leaf if its two children have the same index,
    # even in different lists. Two unused leaves at the front prevent that.
    unused = {"leaf_weights": [0.0, 0.0], "leaf_targetids": [0, 0]}
    lists: Lists = defaultdict(list, unused)
    for output, ensemble in enumerate(model.ensembles_):
        for tree, rate in zip(ensemble.trees, ensemble.rates):
            add_tree(lists, tree, rate, model.schema_.features)
            lists["leaf_targetids"] += [output] * max(len(tree.leaves), 2)
    for key in {"nodes_splits", "leaf_weights", "membership_values"} & set(lists):
        lists[key] = np.array(lists[key], np.float64)
    lists["nodes_modes"] = np.array(lists["nodes_modes"], np.uint8)
    sizes = model.schema_.sizes
    if any(sizes):  # count the codes from 1
        matrix = graph.add("Add", matrix, graph.constant(np.sign(sizes, dtype=float)))
    sums = graph.add("TreeEnsemble", matrix, n_targets=len(model.ensembles_), **lists)
    starts = [float(ensemble.start) for ensemble in model.ensembles_]
    scores = graph.add("Add", sums, graph.constant(starts))
    column = model.schema_.offset
    if column is None:
        return scores
    offset = graph.add("Gather", matrix, graph.constant([column]), axis=1)
    zero = graph.add("Sub", offset, offset)  # or NaN, if the offset is infinite
    return graph.add("Add", scores, graph.add("Add", offset, zero))


NOTES = {
    "date": "Microseconds since 1970-01-01 00:00 UTC. NaN is missing.",
    "duration": "Microseconds. NaN is missing.",
}


def add_look_up(graph: Graph, keys: str, codes: dict[Any, Any], default: float) -> str:
    """Replace each of the keys, which are all text or all floats, by its code."""
    table = codes or {"": np.nan}  # it must have an entry
    key_type = object if isinstance(next(iter(table)), str) else float
    return graph.add(
        "LabelEncoder",
        keys,
        keys_tensor=np.array(list(table), key_type),
        values_tensor=np.array(list(table.values()), float),
        default_tensor=np.array([default], float),
    )


NUMERAL = r"-?[0-9]{1,300}(\.[0-9]{1,300})?"  # a longer one could make Cast fail


def add_text_codes(graph: Graph, column: Column, default: float) -> str:
    """Look text up as it is spelled, and failing that by the number that it spells."""
    numerals = numeral_codes(column)
    if not numerals:
        return add_look_up(graph, column.name, text_codes(column), default)
    by_spelling = add_look_up(graph, column.name, text_codes(column), np.nan)
    is_numeral = graph.add("RegexFullMatch", column.name, pattern=NUMERAL)
    no_number = graph.constant(np.array("NaN", object))
    digits = graph.add("Where", is_numeral, column.name, no_number)
    number = graph.add("Cast", digits, to=graph.onnx.TensorProto.DOUBLE)
    by_value = add_look_up(graph, number, numerals, default)
    return graph.add("Where", graph.add("IsNaN", by_spelling), by_value, by_spelling)


def add_column(graph: Graph, column: Column) -> tuple[Any, str]:
    """Declare one input, and turn it into the numbers that the trees read."""
    labels = column.levels + column.pooled
    as_text = any(isinstance(x, str) or abs(x) >= 2**53 for x in labels)
    as_text |= column.other and not labels  # an identifier, of which nothing is kept
    new_level = len(column.levels) if column.other else np.nan
    if as_text:
        values = add_text_codes(graph, column, new_level)
    elif column.size:
        values = add_look_up(graph, column.name, number_codes(column), new_level)
    else:
        values = column.name
    if column.other:  # a missing value must not keep the code of a new level
        if as_text:
            missing = graph.add("RegexFullMatch", column.name, pattern=f"[{SPACES}]*")
        else:
            missing = graph.add("IsNaN", column.name)
        values = graph.add("Where", missing, graph.constant(np.nan), values)
    note = "Blank is missing." if as_text else NOTES.get(column.kind, "NaN is missing.")
    declared = graph.declare(column.name, object if as_text else float, note=note)
    return declared, graph.add("Unsqueeze", values, graph.constant([1]))


def add_inputs(graph: Graph, model: Any) -> tuple[list[Any], str]:
    schema = model.schema_
    kinds = {column.kind for column in schema.columns}
    if not schema.named and kinds <= {"number", "empty"}:
        note = "NaN is missing."
        whole = graph.declare("X", float, len(schema.columns), note=note)

        def pick(j: int) -> str:
            return graph.add("Gather", "X", graph.constant([j]), axis=1)

        matrix = add_derived(graph, schema, ["X"], pick) if schema.derived else "X"
        return [whole], matrix
    for name in schema.names:
        if name in ("", "prediction", "probabilities"):
            raise ValueError(
                f"An ONNX input cannot be called {name!r}. Rename the column; fit "
                "again."
            )
    inputs, parts = zip(*(add_column(graph, column) for column in schema.columns))

    def unpooled(j: int) -> str:
        return add_column(graph, schema.source.columns[j])[1]

    return list(inputs), add_derived(graph, schema, list(parts), unpooled)


def add_missing_ranges(graph: Graph, columns: list[Column], matrix: str) -> str:
    """Make NaN of the numbers that a converted model reads as missing."""
    if not any(column.missing_range for column in columns):
        return matrix
    low, high = np.array([c.missing_range or (np.nan, np.nan) for c in columns]).T
    above = graph.add("GreaterOrEqual", matrix, graph.constant(low))
    below = graph.add("LessOrEqual", matrix, graph.constant(high))
    within = graph.add("And", above, below)
    return graph.add("Where", within, graph.constant(np.nan), matrix)


def add_label(graph: Graph, model: Any, scores: str) -> tuple[str, Any]:
    """Return the tensor of the likeliest labels, and its type."""
    add = graph.add
    constant = graph.constant
    labels = labels_of(model)
    dtype = object if isinstance(labels[0], str) else np.array(labels).dtype
    place = add("ArgMax", scores, axis=1, keepdims=0)
    settings = {}
    if model.schema_.offset is not None:  # with no offset, index past the last label
        no_score = add("IsNaN", add("Gather", scores, constant(0), axis=1))
        place = add("Where", no_score, constant(len(labels)), place)
        if isinstance(labels[0], str | float):
            labels.append("" if dtype is object else np.nan)
        else:  # the type has no missing value, so the run fails and quotes this name
            settings["name"] = "The offset must not be missing or infinite"
    return add("Gather", constant(np.array(labels, dtype)), place, **settings), dtype


def add_answers(graph: Graph, model: Any, link: Link, scores: str) -> dict[str, Any]:
    """Return each output's tensor, its type, and its width if it has one."""
    add = graph.add
    constant = graph.constant
    outputs = len(model.ensembles_)
    if not is_classifier(model):
        means = add_means(graph, link, scores, outputs)
        if model.loss_.output_shape:
            return {"prediction": (means, float, outputs)}
        return {"prediction": (add("Gather", means, constant(0), axis=1), float)}
    if outputs == 1:  # the logistic function is a softmax, with one score at 0
        scores = add("Mul", scores, constant([0.0, link.log_odds_scale]))
        link = MultinomialLogitLink()
        outputs = 2
    probabilities = add_means(graph, link, scores, outputs), float, outputs
    return {
        "prediction": add_label(graph, model, scores),
        "probabilities": probabilities,
    }


def to_onnx(model: Any) -> "ModelProto":
    """Convert a model to ONNX, in float64. This needs the package onnx.

    Run it with onnxruntime 1.23 or later. For very deep trees on categories use 1.25
    or later, or they can take minutes to load.

    A model fitted on a matrix of numbers has the one input ``X``. Any other has an
    input for each column, of the same name: text for a category with text among its
    levels, with integers beyond 2**53 or with no level of two rows, and otherwise
    float64. Blank text or NaN is missing. Durations are microseconds. Dates are
    microseconds since 1970: in UTC if the column had a time zone, else as written.
    Levels that were bytes are given as ``level.decode(errors="backslashreplace")``.

    The output ``prediction`` is that of `predict`. A classifier also has
    ``probabilities``, in the order of ``classes_``. A row whose offset is missing or
    infinite gets NaN, and a blank or NaN label. If the labels are integers or
    booleans, which cannot be missing, the run fails, as `predict` does.

    Parameters
    ----------
    model : a fitted estimator

    Examples
    --------
    >>> import gbdt, numpy as np, onnxruntime
    >>> model = gbdt.GBDTClassifier().fit([[1], [2], [8], [9]], list("aabb"))
    >>> session = onnxruntime.InferenceSession(gbdt.to_onnx(model).SerializeToString())
    >>> session.run(["prediction"], {"X": np.array([[7.0]])})[0].tolist()
    ['b']
    """
    link = link_of(model)
    onnx = import_onnx()
    prefix = "_"
    while any(name.startswith(prefix) for name in model.schema_.names):
        prefix += "_"
    graph = Graph(onnx, prefix)
    helper = onnx.helper
    inputs, matrix = add_inputs(graph, model)
    matrix = add_missing_ranges(graph, model.schema_.features, matrix)
    answers = add_answers(graph, model, link, add_scores(graph, model, matrix))
    outputs = []
    for name, (tensor, *kind) in answers.items():
        graph.nodes.append(helper.make_node("Identity", [tensor], [name]))
        outputs.append(graph.declare(name, *kind))
    whole = helper.make_graph(graph.nodes, type(model).__name__, inputs, outputs)
    versions = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 5)]
    result: ModelProto = helper.make_model(whole, opset_imports=versions, ir_version=10)
    return result
