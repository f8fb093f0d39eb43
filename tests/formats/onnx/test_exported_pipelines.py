"""What scikit-learn, XGBoost and LightGBM export by default gives ONNX Runtime's answers."""

import lightgbm
import numpy as np
import onnx
import onnxmltools
import pytest
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType as BoosterInput
from oracle import assert_agrees_in_python
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType
from sklearn import (
    calibration,
    cluster,
    compose,
    decomposition,
    ensemble,
    feature_selection,
    gaussian_process,
    impute,
    linear_model,
    mixture,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.standard_normal((160, 6), np.float32)
TRAINING, UNSEEN = ROWS[:123], ROWS[123:]
TARGET = TRAINING @ RANDOM.standard_normal(6) + TRAINING[:, 0] * TRAINING[:, 1]
NAMES = np.array(["ant", "bée", "cat"], object)


def labels(count):
    return NAMES[np.argsort(np.argsort(TARGET)) * count // len(TARGET)]


def with_gaps(rows):
    return np.where(np.random.default_rng(1).random(rows.shape) < 0.15, np.float32("nan"), rows)


def check(model, rows=UNSEEN):
    for batch in (rows, rows[:1]):
        assert_agrees_in_python(model, [batch], 1e-4)


def exported(estimator, *data):
    np.random.seed(0)
    return skl2onnx.to_onnx(estimator.fit(*data), data[0][:1])


CLASSIFIERS = {
    "scaled_logistic": lambda: make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()),
    "tree": tree.DecisionTreeClassifier,
    "forest": lambda: ensemble.RandomForestClassifier(11),
    "extra_trees": lambda: ensemble.ExtraTreesClassifier(9),
    "gradient_boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=10),
    "ada_boost": lambda: ensemble.AdaBoostClassifier(n_estimators=5),
    "bagging": lambda: ensemble.BaggingClassifier(n_estimators=3),
    "svc": lambda: make_pipeline(preprocessing.MinMaxScaler(), svm.SVC()),
    "svc_probabilities": lambda: svm.SVC(kernel="poly", probability=True),
    "nu_svc": lambda: svm.NuSVC(kernel="sigmoid"),
    "linear_svc": svm.LinearSVC,
    "normalized": lambda: make_pipeline(preprocessing.Normalizer(), linear_model.LogisticRegression()),
    "ridge": linear_model.RidgeClassifier,
    "sgd": lambda: linear_model.SGDClassifier("log_loss"),
    "pca_neighbours": lambda: make_pipeline(decomposition.PCA(3), neighbors.KNeighborsClassifier()),
    "bayes": lambda: make_pipeline(feature_selection.SelectKBest(k=3), naive_bayes.GaussianNB()),
    "binary_bayes": lambda: make_pipeline(preprocessing.Binarizer(), naive_bayes.BernoulliNB()),
    "perceptron": lambda: make_pipeline(preprocessing.RobustScaler(), neural_network.MLPClassifier((7,), max_iter=30)),
    "bins": lambda: make_pipeline(
        preprocessing.KBinsDiscretizer(3, encode="onehot-dense"), linear_model.LogisticRegression()
    ),
    "calibrated": lambda: calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2),
    "one_against_the_rest": lambda: multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier(name, classes):
    check(exported(CLASSIFIERS[name](), TRAINING, labels(classes)))


OTHERS = {
    "polynomial": lambda: make_pipeline(preprocessing.PolynomialFeatures(), linear_model.Ridge()),
    "forest": lambda: ensemble.RandomForestRegressor(7),
    "gradient_boosting": lambda: ensemble.GradientBoostingRegressor(n_estimators=10),
    "svr": svm.SVR,
    "linear_svr": svm.LinearSVR,
    "neighbours": neighbors.KNeighborsRegressor,
    "gaussian_process": gaussian_process.GaussianProcessRegressor,
    "one_class": svm.OneClassSVM,
    "k_means": lambda: cluster.KMeans(3),
    "mixture": lambda: mixture.GaussianMixture(2),
}


@pytest.mark.parametrize("name", OTHERS)
def test_a_regressor_or_a_clustering(name):
    check(exported(OTHERS[name](), TRAINING, TARGET))


def test_missing_values():
    pipeline = make_pipeline(impute.SimpleImputer(), ensemble.RandomForestClassifier(5))
    check(exported(pipeline, with_gaps(TRAINING), labels(3)), with_gaps(UNSEEN))


def test_columns_of_three_types():
    def columns(rows):
        return [rows[:, :2], NAMES[(rows[:, 2:3] > 0) * 1 + (rows[:, 2:3] > 1)], np.int64(rows[:, 3:4] > 0)]

    parts = compose.make_column_transformer(
        (preprocessing.StandardScaler(), [0, 1]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), [2]),
        (preprocessing.OrdinalEncoder(), [2]),
        (preprocessing.OneHotEncoder(), [3]),
    )
    pipeline = make_pipeline(parts, linear_model.LogisticRegression()).fit(np.hstack(columns(TRAINING)), labels(3))
    ports = [FloatTensorType([None, 2]), StringTensorType([None, 1]), Int64TensorType([None, 1])]
    inputs = columns(UNSEEN)
    inputs[1][0] = "never seen"
    assert_agrees_in_python(
        skl2onnx.convert_sklearn(pipeline, initial_types=list(zip("abc", ports, strict=True))), inputs
    )


@pytest.mark.parametrize("vectorizer", [CountVectorizer(), TfidfVectorizer(ngram_range=(1, 2), stop_words=["the"])])
def test_text(vectorizer):
    texts = [
        "The ant digs a nest.",
        "A bee hums, the bee stings",
        "THE CAT sat on the mat!",
        "ants and bees",
        "cat nap",
    ]
    pipeline = make_pipeline(vectorizer, naive_bayes.MultinomialNB()).fit(texts, NAMES[[0, 1, 2, 0, 2]])
    options = {type(vectorizer): {"locale": "C"}}  # the default is one that a bare machine lacks
    model = skl2onnx.convert_sklearn(pipeline, initial_types=[("x", StringTensorType([None, 1]))], options=options)
    check(model, np.array([["the Bee hums on the cat"], [""], ["nothing known"], ["ant ant nest"]], object))


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosted_trees(library, classes):
    rows, port = with_gaps(TRAINING), [("x", BoosterInput([None, 6]))]
    if library == "lightgbm":
        kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
        booster = kind(n_estimators=12, min_child_samples=3, n_jobs=1, verbose=-1)
        model = onnxmltools.convert_lightgbm(booster.fit(rows, labels(classes) if classes else TARGET), None, port)
    else:
        # XGBoost trains on the numbers of the classes, and the export takes their names from `classes_`.
        names, numbers = np.unique(labels(classes or 1), return_inverse=True)
        kind = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
        booster = kind(n_estimators=12, n_jobs=1).fit(rows, numbers if classes else TARGET)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(xgboost.XGBClassifier, "classes_", names.astype(str))
            model = onnxmltools.convert_xgboost(booster, None, port)
    if classes:
        assert model.graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.STRING
    check(model, with_gaps(UNSEEN))
