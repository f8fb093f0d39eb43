"""Types of eight bits and fewer that only weights and inner tensors have, against the ml_dtypes that onnx uses."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx.reference import ReferenceEvaluator
from oracle import normal, outputs_of, parse, single_node

FLOAT8 = ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"]


@pytest.mark.parametrize(
    ("name", "count"), [*((name, 256) for name in FLOAT8), ("FLOAT4E2M1", 16), ("INT2", 4), ("UINT2", 4)]
)
def test_every_weight_is_widened(name, count):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, name))
    weights = np.resize(np.arange(count, dtype=np.uint8), count + 3).view(dtype)
    model, inputs = single_node("DequantizeLinear", [weights, np.array(0.5, np.float32)], fed=(1,), version=25)
    assert_array_equal(outputs_of(model, inputs)[0], weights.astype(np.float32) / 2)


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", FLOAT8)
def test_a_cast_rounds_to_the_nearest(name, saturate):
    cast = f"narrow = Cast <to = {getattr(onnx.TensorProto, name)}, saturate = {saturate}> (x)"
    model = parse(f"(float[n] x) => (float[n] y) {{ {cast} y = Cast <to = 1> (narrow) }}", 25)
    ties = np.outer(np.arange(-32, 33), 2.0 ** np.arange(-20, 14)).ravel()
    x = np.float32([*ties, *normal(500) ** 9, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        assert_array_equal(outputs_of(model, [x])[0], ReferenceEvaluator(model).run(None, {"x": x})[0])
