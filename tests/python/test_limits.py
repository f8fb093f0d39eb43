"""The limits on a model: each refuses what is past it, names itself, and can be raised."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import command
import ferrule
from tflite_writer import Model, Subgraph, schema

ONE = np.ones(1, np.float32)
CHAIN = "(float[1] x) => (float[1] y) { a = Neg(x) b = Abs(a) y = Neg(b) }"


def past(name):
    return pytest.raises(ferrule.Error, match=rf"\d.*past the limit '{name}' of \d+; raise it")


def result(path, *inputs, **limits):
    return next(iter(ferrule.load(path, limits=limits).run(inputs).values()))


def calls(depth, width, leaf="y = Neg(t0)"):
    """Functions that each call the one before `width` times."""
    graph = f"(float[1] x) => (float[1] y) {{ y = my.f{depth}(x) }}"
    header = '<domain: "my", opset_import: ["": 21, "my": 1]>'
    graph += f" {header} f0 (t0) => (y) {{ {leaf} }}"
    for level in range(1, depth + 1):
        body = " ".join(f"t{k + 1} = my.f{level - 1}(t{k})" for k in range(width))
        graph += f" {header} f{level} (t0) => (t{width}) {{ {body} }}"
    return graph


def loop(body, trips="n", outputs="y", results="float[m] next"):
    return f"""(int64 n, float[m] x) => (float[] y) {{
        {outputs} = Loop({trips}, , x) <body = trip (int64 i, bool go, float[m] last) => (bool again, {results}) {{
            {body} }}> }}"""


def test_nodes(model):
    assert result(model(CHAIN), ONE, nodes=3) == -1
    with past("nodes"):
        ferrule.load(model(CHAIN), limits={"nodes": 2})


def test_one_operator_may_make_too_many_nodes(model):
    parts = ", ".join(f"p{k}" for k in range(50))
    with past("nodes"):
        result(model(f"(float[50] x) => (float[1] p0) {{ {parts} = Split <num_outputs = 50> (x) }}"), nodes=20)


def test_functions_that_expand_exponentially(model):
    with past("nodes"):
        ferrule.load(model(calls(30, 4)))


@pytest.mark.parametrize(
    "leaf",
    [f"[{'n' * 50_000}] y = Neg(t0)", f"c = Constant <value_floats = {[1.0] * 12_000}> () y = Add(t0, c)"],
    ids=["name", "attribute"],
)
def test_what_is_long_counts_in_each_expansion(model, leaf):
    ferrule.load(model(calls(1, 2, leaf)), limits={"nodes": 1000})
    with past("nodes"):
        ferrule.load(model(calls(6, 2, leaf)), limits={"nodes": 1000})


def test_subgraphs_that_expand_exponentially():
    model = Model()
    graphs = [model.main, *(Subgraph(model) for _ in range(25))]
    for graph in graphs:
        x = graph.input(ONE)
        for _ in range(0 if graph is graphs[-1] else 4):
            x = graph.op("STABLEHLO_COMPOSITE", x, options=schema.StableHLOCompositeOptionsT("f", graph.index + 1))
        graph.returns(x)
    with past("nodes"):
        ferrule.load(model.bytes(), limits={"nodes": 1000})


def test_a_list_that_is_copied_too_often(model):
    inserts = " ".join(f"s{k + 1} = SequenceInsert(s{k}, x)" for k in range(500))
    graph = f"(float[1] x) => (int64 y) {{ s0 = SequenceConstruct(x) {inserts} y = SequenceLength(s500) }}"
    assert result(model(graph), ONE) == 501
    with past("nodes"):
        ferrule.load(model(graph), limits={"nodes": 5000})


def test_a_long_chain_takes_no_stack(model):
    block = "s{0} = Shape(t{0}) n{0} = Neg(t{0}) r{0} = Reshape(n{0}, s{0}) t{1} = Transpose(r{0})"
    blocks = " ".join(block.format(k, k + 1) for k in range(1001))
    path = model(f"(float[m, n] t0) => (float[n, m] t1001) {{ {blocks} }}")
    usual = threading.stack_size(256 << 10)
    try:
        with ThreadPoolExecutor(1) as thread:
            assert_array_equal(thread.submit(result, path, [[1, 2]]).result(), [[-1], [-2]])
    finally:
        threading.stack_size(usual)


def test_nesting(model):
    with past("nesting"):
        ferrule.load(model(calls(100, 1)))
    assert result(model(calls(100, 1)), ONE, nesting=128) == -1
    with pytest.raises(ferrule.Error, match="cannot be above 128"):
        ferrule.load(model(CHAIN), limits={"nesting": 129})


def test_a_model_that_waits_for_a_run_has_limits_too(model):
    path = model("(float[] x) => (float[] y) { y = Neg(x) }")
    session = ferrule.load(path, limits={"tensor_bytes": 100})
    with past("tensor_bytes"):
        session.run(np.zeros(26, np.float32))
    assert session.run(np.zeros(25, np.float32))["y"].size == 25


def test_a_constant_that_is_too_large(model):
    graph = """(float[1] x) => (float[1] y) <int64[2] shape = {1000000, 1000000}> {
        big = ConstantOfShape(shape) sum = ReduceSum <keepdims = 0> (big) y = Add(x, sum) }"""
    with past("tensor_bytes"):
        ferrule.load(model(graph))


def test_no_limit_lets_a_size_overflow(model):
    unlimited = {"tensor_bytes": 2**64 - 1, "arena_bytes": 2**64 - 1}
    path = model("(float[1] x, int64[2] n) => (float[a, b] y) { y = Expand(x, n) }")
    for size, reason in [(1 << 25, "more than 16 TiB"), (1 << 32, "too large")]:
        with pytest.raises(ferrule.Error, match=reason):
            result(path, ONE, [size, size], **unlimited)


@pytest.mark.parametrize("axes", [2, 3])
def test_strides_whose_product_overflows(model, axes):
    sizes = ", ".join(["2"] * axes)
    path = model(f"""(float[1, 4, {sizes}] x) => (float[] y) <int64[{axes + 2}] shape = {{20000, 4, {sizes}}}> {{
        w = ConstantOfShape <value = float[1] {{1}}> (shape) y = Conv <strides = {[1 << 30] * axes}> (x, w) }}""")
    assert_array_equal(result(path, np.ones([1, 4] + [2] * axes, np.float32)).ravel(), np.full(20000, 4 << axes))


def test_a_size_that_depends_on_data(model):
    session = ferrule.load(model("(float[1] x, int64[1] n) => (float[m] y) { y = Expand(x, n) }"))
    with past("tensor_bytes"):
        session.run([ONE, [1 << 40]])
    assert_array_equal(session.run([ONE, [2]])["y"], [1, 1])


def test_working_memory(model):
    path = model("(float[n, 100] x) => (float[n, 100] y) { a = Softmax(x) b = Softmax <axis = 0> (a) y = Add(a, b) }")
    session = ferrule.load(path, limits={"arena_bytes": 50_000})
    with past("arena_bytes"):
        session.run(np.zeros((100, 100), np.float32))
    assert session.arena_bytes == 0
    assert session.run(np.zeros((10, 100), np.float32))["y"].shape == (10, 100)


def test_state_is_refused_before_a_session_holds_it():
    model = Model()
    states = [model.main.tensor(shape=(1 << 30,), isVariable=True) for _ in range(5)]
    model.main.returns(model.main.op("ADD_N", *states))
    with past("arena_bytes"):
        ferrule.load(model.bytes())


def test_packed_weights(model):
    path = model("""(float[1, 500] x) => (float[1, 500] y) <int64[2] shape = {500, 500}> {
        weights = ConstantOfShape <value = float[1] {1}> (shape) y = MatMul(x, weights) }""")
    with past("weight_bytes"):
        ferrule.load(path, limits={"weight_bytes": 100_000})
    assert_array_equal(result(path, np.ones((1, 500), np.float32), weight_bytes=2_000_000), np.full((1, 500), 500))


def test_the_forms_that_plans_pack_later_count_as_weights(model):
    graph = """(float[1, 64, {0}, {0}] x) => (y) <int64[4] shape = {{64, 64, 3, 3}}> {{
        weights = ConstantOfShape <value = float[1] {{1}}> (shape) y = Conv <pads = [1, 1, 1, 1]> (x, weights) }}"""
    limits = {"weight_bytes": 37 * 64 * 64 * 4}  # The largest form has 36 places.
    ferrule.load(model(graph.format(56)), limits=limits)
    with past("weight_bytes"):
        ferrule.load(model(graph.format("n")), limits=limits)


def test_what_is_too_costly_to_fold_is_left_to_the_run(model):
    path = model("""(float[1] x) => (float[1, 1] y) <int64[2] shape = {20, 20}> {
        ones = ConstantOfShape <value = float[1] {1}> (shape)
        product = MatMul(ones, ones) top = ReduceMax(product) y = Add(x, top) }""")
    for folded_bytes, is_left in [(0, True), (1 << 20, False)]:
        session = ferrule.load(path, limits={"folded_bytes": folded_bytes})
        assert session.run(ONE)["y"] == 21
        assert any("MatMul" in step.operators for step in session.profile(ONE)) == is_left


def test_a_needed_constant_that_is_too_costly(model):
    graph = """(float[1] x) => (float[1] y) <int64[4] shape = {1, 1, 2000, 2000}> {
        image = ConstantOfShape(shape) pooled = MaxPool <kernel_shape = [1000, 1000]> (image)
        top = ReduceMax <keepdims = 0> (pooled) axis = Cast <to = 7> (top) y = CumSum(x, axis) }"""
    with past("folded_bytes"):
        ferrule.load(model(graph))


def test_trips_are_counted_for_each_run(model):
    session = ferrule.load(model(loop("again = Less(i, n) next = Neg(last)", trips="")), limits={"loop_trips": 10})
    for _ in range(2):
        assert session.run([9, ONE])["y"] == 1
    with past("loop_trips"):
        session.run([10, ONE])


def test_a_long_counted_loop_is_refused_before_it_starts(model):
    with pytest.raises(ferrule.Error, match="makes 1000000000000 trips"):
        result(model(loop("again = Identity(go) next = Neg(last)")), 10**12, ONE)


@pytest.mark.parametrize(
    "graph",
    [
        loop("again = Identity(go) next = Concat <axis = 0> (last, last)"),
        loop(
            "again = Identity(go) next = Neg(last) s = Abs(last)", outputs="z, y", results="float[m] next, float[m] s"
        ),
    ],
    ids=["carried", "scanned"],
)
def test_what_grows_in_a_loop(model, graph):
    assert result(model(graph), 5, ONE, tensor_bytes=1000).size in (5, 32)
    with past("tensor_bytes"):
        result(model(graph), 251, ONE, tensor_bytes=1000)


@pytest.mark.parametrize(
    "graph",
    [
        "(float[1, 1, 1, 1, 1, 1, 1, 1, 1] x) => (float[] y) { y = Neg(x) }",
        "(float[1] x) => (float[] y) <float[1, 1, 1, 1, 1, 1, 1, 1, 1] c = {1}> { y = Add(x, c) }",
        "(float[1] x) => (float[] y) <int64[9] s = {1, 1, 1, 1, 1, 1, 1, 1, 1}> { y = Reshape(x, s) }",
        "(float[1] x, int64[9] s) => (float[] y) { y = Expand(x, s) }",
        "(float[1, 1, 1, 1, 1] x, int64[1, 1, 1, 1, 1] i) => (float[] y) { y = Gather(x, i) }",
    ],
)
def test_more_than_eight_axes_are_refused_at_load(model, graph):
    with pytest.raises(ferrule.Error, match=r"'[xcy]'.*more than 8 axes|more than 8 axes.*'y'"):
        ferrule.load(model(graph))


def test_a_tflite_tensor_of_nine_axes_is_named():
    model = Model()
    model.main.returns(model.main.op("ADD", model.main.input(ONE), ONE.reshape([1] * 9)))
    with pytest.raises(ferrule.Error, match=r"tensor 't2': .*more than 8 axes"):
        ferrule.load(model.bytes())


def test_a_pickle_keeps_the_limits(model):
    session = ferrule.load(model("(float[n] x) => (float[n] y) { y = Neg(x) }"), limits={"tensor_bytes": 4})
    with past("tensor_bytes"):
        pickle.loads(pickle.dumps(session)).run([[1, 2]])


@pytest.mark.parametrize(("limits", "reason"), [({"node": 1}, r"the limits are \[nodes, "), ({"nodes": -1}, "be -1")])
def test_bad_limits(model, limits, reason):
    with pytest.raises(ferrule.Error, match=reason):
        ferrule.load(model(CHAIN), limits=limits)


def test_the_command(model):
    with pytest.raises(command.Refusal, match="--limit nodes=N"):
        command.ferrule("inspect", model(CHAIN), "--limit", "nodes=2")
    assert "float32" in command.ferrule("inspect", model(CHAIN), "--limit", "nodes=2", "--limit", "nodes=3")
    for bad, reason in [("nodes", "NAME=NUMBER"), ("nodes=-1", "NAME=NUMBER"), ("edges=1", "no limit 'edges'")]:
        with pytest.raises(command.Refusal, match=reason):
            command.ferrule("inspect", model(CHAIN), "--limit", bad)
