"""The operators of ai.onnx.ml, in the forms that no common exporter writes."""

import numpy as np
import pytest
from oracle import assert_agrees_in_python, assert_same, normal, single_node

import ferrule

TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"]
COMPARISONS = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def node(op, *operands, outputs=1, **attributes):
    return single_node(f"ai.onnx.ml.{op}", operands, range(len(operands)), outputs, **attributes)


def numbers(count, seed=0):
    return normal(count, seed=seed).tolist()


def forest(prefix, trees, targets, modes, *, depth=5, positive=False, seed=0):
    """Uneven random trees on 5 features. Thresholds and features are halves, so that they are often equal."""
    random = np.random.default_rng(seed)
    nodes, leaves = [], []

    def grow(tree, first, levels):
        number, at = len(nodes) - first, len(nodes)
        nodes.append((tree, number, "LEAF", 0, 0.0, 0, 0, 0))
        if levels and random.random() < 0.85:
            test = (str(random.choice(modes)), int(random.integers(5)), random.integers(-2, 3) / 2)
            children = grow(tree, first, levels - 1), grow(tree, first, levels - 1)
            nodes[at] = (tree, number, *test, *children, int(random.integers(2)))
        else:
            for target in random.permutation(targets)[: random.integers(1, len(targets) + 1)].tolist():
                leaves.append((tree, number, target, random.uniform(0 if positive else -1, 1) / trees))
        return number

    for tree in range(trees):
        grow(tree, len(nodes), depth)
    names = "treeids nodeids modes featureids values truenodeids falsenodeids missing_value_tracks_true"
    columns = {f"nodes_{name}": column for name, column in zip(names.split(), zip(*nodes, strict=True), strict=True)}
    for name, column in zip(["treeids", "nodeids", "ids", "weights"], zip(*leaves, strict=True), strict=True):
        columns[f"{prefix}_{name}"] = column
    return columns


def features(rows):
    x = np.round(normal(rows, 5) * 2) / 2
    return np.where(normal(rows, 5, seed=1) > 1.3, np.float32("nan"), x)


@pytest.mark.parametrize("modes", [*([mode] for mode in COMPARISONS), COMPARISONS])
@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_a_forest_of_regressors(modes, aggregate):
    trees = forest("target", 11, [0, 1, 2], modes)
    model = node(
        "TreeEnsembleRegressor",
        features(19),
        n_targets=3,
        aggregate_function=aggregate,
        base_values=numbers(3),
        **trees,
    )
    assert_agrees_in_python(*model)


def test_the_features_of_a_forest_may_be_doubles():
    assert_agrees_in_python(
        *node(
            "TreeEnsembleRegressor",
            features(9).astype(np.float64),
            n_targets=1,
            **forest("target", 3, [0], COMPARISONS),
        )
    )


@pytest.mark.parametrize("rows", [1, 7, 8, 9, 131, 1003])
@pytest.mark.parametrize(("trees", "targets", "depth"), [(1, 1, 0), (3, 2, 11), (37, 1, 4), (70, 5, 3)])
def test_the_fast_forest_is_the_reference(rows, trees, targets, depth):
    attributes = forest("target", trees, range(targets), COMPARISONS[:4], depth=depth)
    model, inputs = node("TreeEnsembleRegressor", features(rows), n_targets=targets, **attributes)
    want = ferrule.load(model.SerializeToString(), backends=["reference"]).run(inputs)["y0"]
    for threads in (1, 2, 3):
        session = ferrule.load(model.SerializeToString(), threads=threads)
        assert {step.backend for step in session.profile(inputs)} == {"cpu"}
        assert_same(session.run(inputs)["y0"], want)


def classifier(labels, voted, bases, transform, positive):
    attributes = forest("class", 9, voted, COMPARISONS[:1], positive=positive)
    attributes |= {"base_values": numbers(bases)} if bases else {}
    attributes |= {"classlabels_strings": list(labels), "post_transform": transform}
    return node("TreeEnsembleClassifier", features(23), outputs=2, **attributes)


@pytest.mark.parametrize(("transform", "positive"), [("NONE", True), *((name, False) for name in TRANSFORMS[:4])])
@pytest.mark.parametrize(("labels", "voted", "bases"), [("ab", [0], 0), ("ab", [0], 1), ("abc", [0, 1, 2], 3)])
def test_a_forest_of_classifiers(transform, positive, labels, voted, bases):
    assert_agrees_in_python(*classifier(labels, voted, bases, transform, positive))


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(("voted", "bases"), [([0], 0), ([1], 0), ([1], 2), ([0, 1], 0), ([0, 1], 2)])
def test_the_label_of_two_is_the_likelier(positive, voted, bases):
    """In these forms, ONNX Runtime's labels contradict its own scores, or it leaves the trees out."""
    model, inputs = classifier("ab", voted, bases, "LOGISTIC", positive)
    labels, scores = ferrule.load(model.SerializeToString()).run(inputs).values()
    assert labels.tolist() == ["ab"[k] for k in scores.argmax(1)]
    assert len(set(scores[:, 1])) > 10


@pytest.mark.parametrize("transform", TRANSFORMS[:4])
@pytest.mark.parametrize(("rows", "labels"), [(1, [4, 7]), (2, [4, 7]), (3, [4, 7, 2])])
def test_a_linear_classifier(transform, rows, labels):
    attributes = {"coefficients": numbers(5 * rows), "intercepts": numbers(rows), "post_transform": transform}
    assert_agrees_in_python(*node("LinearClassifier", normal(9, 5), outputs=2, classlabels_ints=labels, **attributes))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_linear_regressor(transform):
    weights = {"coefficients": (normal(10) / 30).tolist(), "intercepts": [0.4, 0.6]}
    assert_agrees_in_python(
        *node("LinearRegressor", normal(9, 5), targets=2, post_transform=transform, **weights), 2e-3
    )


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("has_probabilities", [False, True])
def test_a_support_vector_classifier(kernel, classes, has_probabilities):
    pairs, vectors = classes * (classes - 1) // 2, 2 * classes
    attributes = {
        "kernel_type": kernel,
        "kernel_params": [0.2, 0.5, 3.0],
        "vectors_per_class": [2] * classes,
        "support_vectors": numbers(5 * vectors),
        "coefficients": numbers((classes - 1) * vectors),
        "rho": numbers(pairs),
        "classlabels_ints": list(range(5, 5 + classes)),
    }
    attributes |= {"prob_a": numbers(pairs, 1), "prob_b": numbers(pairs, 2)} if has_probabilities else {}
    assert_agrees_in_python(*node("SVMClassifier", normal(17, 5), outputs=2, **attributes), 1e-4)


WORDS = np.array([["a", "é"], ["", "b"]], object)
SMALL = np.int64([[1, 5], [3, 2]])


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("ArrayFeatureExtractor", [normal(3, 4), np.int64([3, 0])], {}),
        ("ArrayFeatureExtractor", [WORDS[0], np.int64([[1], [1], [0]])], {}),
        ("Binarizer", [normal(3, 4)], {"threshold": 0.3}),
        ("CategoryMapper", [WORDS], {"cats_strings": ["b", "a"], "cats_int64s": [5, 1], "default_int64": -3}),
        ("CategoryMapper", [SMALL], {"cats_strings": ["b", "a"], "cats_int64s": [5, 1]}),
        ("FeatureVectorizer", [normal(2, 3), normal(2, 1)], {"inputdimensions": [2, 3]}),
        ("Imputer", [features(7)], {"imputed_value_floats": numbers(5), "replaced_value_float": np.nan}),
        ("Imputer", [SMALL], {"imputed_value_int64s": [9], "replaced_value_int64": 5}),
        ("LabelEncoder", [WORDS], {"keys_strings": ["é", ""], "values_floats": [0.5, 2.0]}),
        ("LabelEncoder", [features(3)], {"keys_floats": [0.5, -1.0], "values_strings": ["x", "y"]}),
        ("LabelEncoder", [SMALL], {"keys_int64s": [5, 2], "values_int64s": [0, 1], "default_int64": 8}),
        *(("Normalizer", [np.float32([[1, -4, 2], [0, 0, 0]])], {"norm": norm}) for norm in ("MAX", "L1", "L2")),
        ("OneHotEncoder", [WORDS], {"cats_strings": ["b", "a"]}),
        ("OneHotEncoder", [np.float32(SMALL)], {"cats_int64s": [2, 3, 5]}),
        ("Scaler", [SMALL], {"offset": [1.0, 2.0], "scale": [0.5, 3.0]}),
        ("ZipMap", [normal(3, 2)], {"classlabels_strings": ["b", "a"]}),
        ("ZipMap", [normal(2)], {"classlabels_int64s": [7, 3]}),
    ],
)
def test_features(op, operands, attributes):
    assert_agrees_in_python(*node(op, *operands, **attributes))


def test_an_unknown_category_may_be_an_error():
    model, inputs = node("OneHotEncoder", WORDS, cats_strings=["a", "b"], zeros=0)
    with pytest.raises(ferrule.Error, match="é"):
        ferrule.load(model.SerializeToString()).run(inputs)


@pytest.mark.parametrize(
    ("field", "value"),
    [("nodes_truenodeids", 0), ("nodes_falsenodeids", 999), ("nodes_featureids", 5), ("target_ids", 1)],
)
def test_a_broken_tree_is_refused(field, value):
    attributes = forest("target", 2, [0], COMPARISONS)
    attributes[field] = (value, *attributes[field][1:])
    model, inputs = node("TreeEnsembleRegressor", features(2), n_targets=1, **attributes)
    with pytest.raises(ferrule.Error, match="TreeEnsembleRegressor"):
        ferrule.load(model.SerializeToString()).run(inputs)
