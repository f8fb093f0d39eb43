"""Control flow, variables and signatures."""

import numpy as np
import pytest

from tflite_writer import (
    RESOURCE,
    Model,
    Subgraph,
    assert_close,
    assert_like_litert,
    assert_refused,
    ints,
    normal,
    run_ferrule,
    schema,
)

X = normal(2)
YES, NO = np.array([True]), np.array([False])


def subgraph(model, parameters, compute):
    """`compute` takes the subgraph and its inputs, and gives its outputs."""
    graph = Subgraph(model)
    return graph.returns(*compute(graph, *map(graph.input, parameters)))


def handle(graph):
    return graph.op("VAR_HANDLE", dtype=RESOURCE, options=schema.VarHandleOptionsT("", "total"))


def read_total(graph):
    return graph.op("READ_VARIABLE", handle(graph), shape=X.shape)


def add_to_total(graph, x):
    graph.node("ASSIGN_VARIABLE", [handle(graph), graph.op("ADD", read_total(graph), x)], [])
    return x


def model_with_total():
    model = Model()
    start = subgraph(model, [], lambda graph: graph.node("ASSIGN_VARIABLE", [handle(graph), np.float32([10, 20])], []))
    model.main.node("CALL_ONCE", [], [], schema.CallOnceOptionsT(start))
    return model


def repeat(graph, count, x, step):
    """A WHILE that applies `step` to `x`, which is like X, `count` times."""
    parameters = [ints(0), ints(0), X]
    again = subgraph(graph.model, parameters, lambda inner, i, n, _: [inner.op("LESS", i, n, dtype=bool)])
    body = subgraph(
        graph.model,
        parameters,
        lambda inner, i, n, value: [inner.op("ADD", i, ints(1), dtype=np.int32), n, step(inner, value)],
    )
    outputs = [graph.tensor(item.dtype) for item in parameters]
    return graph.node("WHILE", [ints(0), count, x], outputs, schema.WhileOptionsT(again, body))[2]


def either(graph, condition, x, if_true, if_false):
    branches = [subgraph(graph.model, [X], lambda inner, value, f=f: [f(inner, value)]) for f in (if_true, if_false)]
    return graph.op("IF", condition, x, options=schema.IfOptionsT(*branches))


def negate(graph, x):
    return graph.op("NEG", x)


def test_a_variable_lasts_from_run_to_run():
    model = model_with_total()
    add_to_total(model.main, model.main.input(X))
    model.main.returns(read_total(model.main))
    for runs, (total,) in enumerate(run_ferrule(model, [X], [X], [X]), 1):
        assert_close(total, np.float32([10, 20]) + runs * X)


@pytest.mark.parametrize("branches", [(add_to_total, negate), (negate, add_to_total)])
def test_only_one_branch_touches_a_variable(branches):
    model = model_with_total()
    graph = model.main
    graph.returns(either(graph, graph.input(YES), graph.input(X), *branches), read_total(graph))
    assert_like_litert(model, [YES, X], [NO, X], [YES, X])


def test_a_variable_inside_a_branch_inside_a_loop():
    def step(inner, x):
        positive = inner.op(
            "GREATER", inner.op("SUM", x, ints([0]), options=schema.ReducerOptionsT(True)), np.float32(0), dtype=bool
        )
        return negate(inner, either(inner, positive, x, add_to_total, lambda graph, y: graph.op("ADD", y, y)))

    model = model_with_total()
    graph = model.main
    graph.returns(repeat(graph, graph.input(ints(0)), graph.input(X), step), read_total(graph))
    assert_like_litert(model, [ints(5), X], [ints(0), X], [ints(2), -X])


def test_a_loop_lengthens_its_value():
    def step(inner, x):
        return inner.op("CONCATENATION", x, negate(inner, x), options=schema.ConcatenationOptionsT())

    model = Model()
    graph = model.main
    graph.returns(repeat(graph, graph.input(ints(0)), graph.input(X), step))
    assert_like_litert(model, [ints(3), X], [ints(0), X], [ints(1), X])


def test_a_constant_condition_needs_only_its_branch():
    model = Model()
    graph = model.main
    graph.returns(either(graph, YES, graph.input(X), negate, lambda inner, x: inner.op("Unheard", x)))
    assert_close(run_ferrule(model, [X])[0][0], -X)


def test_a_case_out_of_range_takes_the_last_branch():
    names = ["NEG", "ABS", "SQUARE"]
    model = Model()
    branches = [subgraph(model, [X], lambda graph, x, name=name: [graph.op(name, x)]) for name in names]
    graph = model.main
    graph.returns(
        graph.op("STABLEHLO_CASE", graph.input(ints(0)), graph.input(X), options=schema.StablehloCaseOptionsT(branches))
    )
    results = run_ferrule(model, *([ints(index), X] for index in (0, 1, 2, -1, 3)))
    assert_close(np.concatenate(results), np.stack([-X, abs(X), X * X, X * X, X * X]))


def test_a_composite_runs_its_decomposition():
    model = Model()
    options = schema.StableHLOCompositeOptionsT("any.name", subgraph(model, [X], lambda graph, x: [negate(graph, x)]))
    model.main.returns(model.main.op("STABLEHLO_COMPOSITE", model.main.input(X), options=options))
    assert_close(run_ferrule(model, [X])[0][0], -X)


@pytest.mark.parametrize("shares_a_variable", [False, True])
def test_a_signature_has_its_own_subgraph_and_order(shares_a_variable):
    model = model_with_total()
    model.main.returns(read_total(model.main))
    other = Subgraph(model)
    a, b = other.input(X), other.input(X)
    offset = read_total(other) if shares_a_variable else np.float32([10, 20])
    other.returns(other.op("ADD", other.op("SUB", a, b), offset))
    inputs = [schema.TensorMapT("b", b), schema.TensorMapT("a", a)]
    outputs = [schema.TensorMapT("y", other.table.outputs[0])]
    model.table.signatureDefs.append(schema.SignatureDefT(inputs, outputs, "difference", other.index))
    assert_close(
        run_ferrule(model, [X, 3 * X], flags=["--signature", "difference"])[0][0], 2 * X + np.float32([10, 20])
    )


@pytest.mark.parametrize(("callee", "reason"), [(0, "recursive"), (7, "no subgraph 7")])
def test_impossible_calls_are_refused(callee, reason):
    model = Model()
    options = schema.StableHLOCompositeOptionsT("any.name", callee)
    model.main.returns(model.main.op("STABLEHLO_COMPOSITE", model.main.input(X), options=options))
    assert_refused(model, reason)


def test_a_variable_may_grow():
    def growing(graph):
        return graph.op("READ_VARIABLE", handle(graph), shape=[1], shapeSignature=[-1])

    model = Model()
    start = subgraph(model, [], lambda graph: graph.node("ASSIGN_VARIABLE", [handle(graph), np.float32([7])], []))
    graph = model.main
    graph.node("CALL_ONCE", [], [], schema.CallOnceOptionsT(start))
    options = schema.ConcatenationOptionsT()
    longer = graph.op("CONCATENATION", growing(graph), graph.input(X), options=options, shape=[3], shapeSignature=[-1])
    graph.node("ASSIGN_VARIABLE", [handle(graph), longer], [])
    graph.returns(longer)
    assert [y.tolist() for [y] in run_ferrule(model, [X], [-X])] == [[7, *X], [7, *X, *-X]]
