"""A table that both an embedding and a product read is held once."""

import mmap
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ferrule

TABLE = np.random.default_rng(0).standard_normal((32003, 255), np.float32)
TOKENS = np.array([0, 17, -1, 32002, 16000])


def saved(folder, outputs="", nodes=""):
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 21]>
        graph (int64[n] a, int64[n] b) => (float[] rows, float[] logits{outputs}) {{
            rows = Gather(table, a)
            more = Gather(table, b)
            sum = Add(rows, more)
            matrix = Transpose(table)
            logits = MatMul(sum, matrix)
            {nodes}
        }}"""
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(TABLE, "table"))
    onnx.save(model, folder / "tied.onnx", save_as_external_data=True)
    return folder / "tied.onnx"


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def test_the_table_is_held_once(tmp_path):
    path = saved(tmp_path)
    before = resident_bytes()
    session = ferrule.load(path)
    outputs = session.run([TOKENS, TOKENS[::-1]])
    assert resident_bytes() - before < 1.5 * TABLE.nbytes
    assert_array_equal(outputs["rows"], TABLE[TOKENS])
    assert_allclose(outputs["logits"], (TABLE[TOKENS] + TABLE[TOKENS[::-1]]) @ TABLE.T, atol=1e-3)


@pytest.mark.parametrize("precision", ["exact", "fast"])
def test_other_readers_keep_the_table(tmp_path, precision):
    path = saved(tmp_path, ", float[] apart", "same = Abs(a) apart = Gather(table, same)")
    outputs = ferrule.load(path, precision=precision).run([TOKENS, TOKENS])
    assert_array_equal(outputs["rows"], TABLE[TOKENS])
    assert_array_equal(outputs["apart"], TABLE[abs(TOKENS)])


def test_a_token_outside_the_table_is_an_error(tmp_path):
    with pytest.raises(ferrule.Error, match="32003"):
        ferrule.load(saved(tmp_path)).run([TOKENS + 1, TOKENS])
