#!/usr/bin/env python3
"""Races tree ensembles against ONNX Runtime, at 1 row and at 1,000, from Python.

The models are trained here on made-up data, and exported as their libraries do by default. It fails unless ferrule
gives the same answers, and is at least as fast in every race.
"""

import argparse
import os
import sys
import timeit
from collections.abc import Iterator
from functools import partial
from typing import Any

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "CI": "true"}

import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import datasets, ensemble, tree

from ferrule import compat

FEATURES = 30
ROUNDS = 7
# A single row's path would be learnt by the branch predictor, so the calls go through this many rows in turn.
ROWS = 1000


def models(x: Any, classes: Any) -> Iterator[tuple[str, Any]]:
    port = [("X", FloatTensorType([None, FEATURES]))]
    values = x[:, :5].sum(1) + classes
    for name, estimator, target in [
        ("one tree", tree.DecisionTreeClassifier(), classes),
        ("random forest, 4 classes", ensemble.RandomForestClassifier(), classes),
        ("random forest, regression", ensemble.RandomForestRegressor(30, max_features=0.3), values),
        ("gradient boosting, 2 classes", ensemble.GradientBoostingClassifier(max_features=0.3), classes % 2),
    ]:
        yield name, skl2onnx.to_onnx(estimator.fit(x, target), x[:1])
    yield "XGBoost, 4 classes", onnxmltools.convert_xgboost(xgboost.XGBClassifier().fit(x, classes), None, port)
    yield "XGBoost, regression", onnxmltools.convert_xgboost(xgboost.XGBRegressor().fit(x, values), None, port)
    booster = lightgbm.LGBMClassifier(verbose=-1).fit(x, classes % 2)
    yield "LightGBM, 2 classes", onnxmltools.convert_lightgbm(booster, None, port)


def run_all(session: Any, feeds: list[dict[str, Any]]) -> None:
    for feed in feeds:
        session.run(None, feed)


def as_numbers(output: Any) -> Any:
    return [list(row.values()) for row in output] if isinstance(output, list) else output


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    threads = parser.parse_args().threads
    np.random.seed(0)
    x, classes = datasets.make_classification(3000 + ROWS, FEATURES, n_informative=12, n_classes=4)
    x, unseen = np.split(x.astype(np.float32), [3000])
    ratios = []
    for name, model in models(x, classes[:3000]):
        sessions = []
        for engine in (compat, onnxruntime):
            options = engine.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = threads, 3
            sessions.append(engine.InferenceSession(model.SerializeToString(), options))
        for got, want in zip(*(session.run(None, {"X": unseen}) for session in sessions), strict=True):
            np.testing.assert_allclose(as_numbers(got), as_numbers(want), atol=1e-4)
        print(f"{name:30}", end="")
        for rows, feeds in ((1, [{"X": row[None]} for row in unseen]), (ROWS, [{"X": unseen}] * 3)):
            times = [[timeit.timeit(partial(run_all, one, feeds), number=1) for one in sessions] for _ in range(ROUNDS)]
            ours, theirs = np.min(times, axis=0) / len(feeds) * 1e6
            ratios.append(theirs / ours)
            print(f"   {rows:4} rows: {ours:7.1f} us against {theirs:7.1f}, {theirs / ours:5.2f} times", end="")
        print(flush=True)
    return int(min(ratios) < 1)


if __name__ == "__main__":
    sys.exit(main())
