import numpy as np
import pytest
from oracle import assert_agrees, assert_refused, normal, outputs_of, parse


@pytest.mark.parametrize("choice", [True, False])
def test_branches_capture_different_values_and_differ_in_shape(choice):
    model = parse("""(bool c, float[N, 3] a, float[M, 3] b) => (float[?, 3] y) <float[3] w = {1, 2, 3}> {
        y = If(c) <then_branch = t () => (float[?, 3] r) { r = Mul(a, w) },
                   else_branch = e () => (float[?, 3] r) { r = Concat <axis = 0> (b, b) }>
    }""")
    assert_agrees(model, [np.array(choice), normal(2, 3), normal(4, 3)])


@pytest.mark.parametrize("width", [1, 3])
def test_a_branch_need_only_suit_the_inputs_that_take_it(width):
    model = parse("""(float[2, N] x) => (y) <int64[1] one = {1}> {
        width = Shape <start = 1> (x)
        narrow = Equal(width, one)
        y = If(narrow) <then_branch = t () => (r) { r = Squeeze(x, one) }, else_branch = e () => (r) { r = Neg(x) }>
    }""")
    x = normal(2, width)
    np.testing.assert_array_equal(outputs_of(model, [x])[0], x[:, 0] if width == 1 else -x)


def test_a_branch_that_suits_no_input_fails_only_the_runs_that_take_it():
    model = parse("""(bool c, float[2, 3] x) => (y) {
        y = If(c) <then_branch = t () => (r) { r = MatMul(x, x) }, else_branch = e () => (r) { r = Neg(x) }>
    }""")
    x = normal(2, 3)
    np.testing.assert_array_equal(outputs_of(model, [np.array(False), x])[0], -x)
    assert_refused(model, [np.array(True), x], "cannot multiply")


@pytest.mark.parametrize("trips", [0, 1, 4])
def test_a_carried_value_grows_and_passes_its_size_on(trips):
    model = parse("""(int64 n, float[1, 2] x) => (float[?, 2] grown, float[?, 2] lagging) {
        grown, lagging = Loop(n, "", x, x) <body = b (int64 i, bool c, float[?, 2] g, float[?, 2] l) =>
                                                     (bool c2, float[?, 2] g2, float[?, 2] l2) {
            c2 = Identity(c)
            g2 = Concat <axis = 0> (g, x)
            l2 = Neg(g)
        }>
    }""")
    assert_agrees(model, [np.array(trips), normal(1, 2)])


def test_a_loop_ends_on_its_condition():
    model = parse("""(float x) => (float last, float[?] all) <float limit = {100}, bool go = {1}> {
        last, all = Loop("", go, x) <body = b (int64 i, bool c, float v) => (bool again, float next, float seen) {
            next = Add(v, v)
            seen = Identity(v)
            again = Less(next, limit)
        }>
    }""")
    assert_agrees(model, [np.array(3, np.float32)])


@pytest.mark.parametrize("trips", [1, 3])
def test_a_carried_value_may_find_its_rank_in_the_first_trip(trips):
    model = parse("""(int64 n, float x) => (y) <float[2, 2] square = {1, 2, 3, 4}> {
        y = Loop(n, "", x) <body = b (int64 i, bool c, v) => (bool d, w) { d = Identity(c) w = Mul(v, square) }>
    }""")
    assert outputs_of(model, [np.array(trips), np.array(2, np.float32)])[0].tolist() == [
        [2, 2 * 2**trips],
        [2 * 3**trips, 2 * 4**trips],
    ]


@pytest.mark.parametrize("trips", [0, 2])
def test_a_carried_value_may_gain_an_axis_in_each_trip(trips):
    model = parse("""(int64 n, float[2] x) => (y) <int64[1] zero = {0}> {
        y = Loop(n, "", x) <body = b (int64 i, bool c, v) => (c, w) { w = Unsqueeze(v, zero) }>
    }""")
    assert outputs_of(model, [np.array(trips), normal(2)])[0].shape == (1,) * trips + (2,)


def test_scan_follows_its_axes_and_directions():
    model = parse("""(float[2] s, float[2, T] a, float[T, 2] b) => (float[2] last, float[2, T] all) {
        last, all = Scan(s, a, b) <num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [1, 0],
                                   scan_output_axes = [-1], scan_output_directions = [1],
                                   body = g (float[2] v, float[2] p, float[2] q) => (float[2] w, float[2] out) {
            m = Mul(v, p)
            w = Add(m, q)
            out = Neg(w)
        }>
    }""")
    assert_agrees(model, [normal(2), normal(2, 5), normal(5, 2)])


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_loop_repeats_slices_through_sequences(axis):
    """How PyTorch exports repeat_interleave."""
    model = parse(f"""(float[A, B, C] x, int64[N] counts) => (float[?, ?, ?] y)
        <int64 one = {{1}}, int64[3] ones = {{1, 1, 1}}, int64[1] axis = {{{axis}}}> {{
        slices = SplitToSequence <axis = {axis}> (x, one)
        repeats = SplitToSequence(counts)
        n = SequenceLength(slices)
        none = SequenceEmpty()
        all = Loop(n, "", none) <body = b (int64 i, bool c, seq(float[]) s) => (bool c2, seq(float[]) s2) {{
            c2 = Identity(c)
            slice = SequenceAt(slices, i)
            count = SequenceAt(repeats, i)
            shape = ScatterElements(ones, axis, count)
            copies = Expand(slice, shape)
            s2 = SequenceInsert(s, copies)
        }}>
        y = ConcatFromSequence <axis = {axis}> (all)
    }}""")
    assert_agrees(model, [normal(3, 3, 3), np.array([2, 0, 3])])


@pytest.mark.parametrize("position", [0, 1, -1])
@pytest.mark.parametrize("size", ["5", "N"])
def test_sequences_are_edited_at_positions_that_a_run_gives(size, position):
    model = parse(f"""(float[2, {size}] x, float[2, 3] extra, int64 p) => (float[2, ?] y, float[2, ?] item)
        <int64 two = {{2}}> {{
        parts = SplitToSequence <axis = 1> (x, two)
        more = SequenceInsert(parts, extra, p)
        item = SequenceAt(more, p)
        fewer = SequenceErase(more, two)
        y = ConcatFromSequence <axis = -1> (fewer)
    }}""")
    assert_agrees(model, [normal(2, 5), normal(2, 3), np.array(position)])


def test_a_sequence_is_mapped_and_stacked():
    model = parse("""(float[2, N] x, float[2] shift) => (float[N, 2] y) {
        columns = SplitToSequence <axis = 1, keepdims = 0> (x)
        moved = SequenceMap(columns, shift) <body = b (float[2] v, float[2] s) => (float[2] w) { w = Add(v, s) }>
        y = ConcatFromSequence <axis = 0, new_axis = 1> (moved)
    }""")
    assert_agrees(model, [normal(2, 4), normal(2)])


@pytest.mark.parametrize("choice", [True, False])
def test_branches_give_sequences_of_different_lengths(choice):
    model = parse("""(bool c, float[2] x) => (float[?] y) {
        s = If(c) <then_branch = t () => (seq(float[2]) r) { r = SequenceConstruct(x) },
                   else_branch = e () => (seq(float[2]) r) { n = Neg(x) r = SequenceConstruct(n, x, n) }>
        y = ConcatFromSequence <axis = 0> (s)
    }""")
    assert_agrees(model, [np.array(choice), normal(2)])


def test_local_functions_nest_and_pass_attributes_on():
    model = parse("""(float[N] x) => (float[N] y) { a = local.twice <slope = 0.5> (x) y = local.leak(a) }
        <domain: "local", opset_import: ["": 23]>
        leak <alpha: float = 0.25> (v) => (w) { w = LeakyRelu <alpha: float = @alpha> (v) }
        <domain: "local", opset_import: ["": 23, "local": 1]>
        twice <slope> (v) => (w) {
            u = local.leak <alpha: float = @slope> (v)
            w = local.leak <alpha: float = @slope> (u)
        }
    """)
    assert outputs_of(model, [np.float32([-16, 3])])[0].tolist() == [-1, 3]


def test_a_recursive_function_is_refused():
    model = parse("""(float[1] x) => (float[1] y) { y = local.again(x) }
        <domain: "local", opset_import: ["local": 1]> again (v) => (w) { w = local.again(v) }""")
    assert_refused(model, [normal(1)], "recursive")
