"""What users stored with a release opens in every later one."""

import pickle

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import ferrule
from cases import mismatch, read_case
from command import run


def test_a_saved_model(shared):
    case = read_case(shared / "released/7133b8c/finetuned.onnx")
    assert mismatch(case, run(case.model, case.inputs)) is None
    assert ferrule.Model(case.model).metadata["labels"] == case.model.with_suffix(".labels.txt").read_text()


def test_a_pickled_model(shared):
    model = pickle.loads((shared / "released/7133b8c/mnist.model.pickle").read_bytes())
    case = read_case(shared / "models/mnist_f32.onnx")
    assert mismatch(case, list(ferrule.Session(model).run(case.inputs).values())) is None


def test_a_pickled_session_keeps_its_state(shared):
    session = pickle.loads((shared / "released/7133b8c/running_sum.session.pickle").read_bytes())
    assert_array_equal(session.state()["total"], [1, 2])
    session = pickle.loads(pickle.dumps(session))
    session.run(np.float32([10, 20]))
    assert_allclose(session.state()["total"], [11, 22])
