"""Decoders with seeded weights, in each usual spelling of a KV cache."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import ferrule

VOCABULARY, HEADS, SHARED, DEPTH, LAYERS = 96, 4, 2, 16, 2
WIDTH = HEADS * DEPTH
SPELLINGS = ["grouped", "sliding", "attention", "spelled_out", "recurrent", "experts", "fixed", "tied", "linear"]
FIXED_ROWS = 720
TOKENS = np.random.default_rng(1).integers(0, VOCABULARY, 700).tolist()


class Writer:
    def __init__(self):
        self.nodes, self.constants, self.inputs, self.outputs = [], [], [], []
        self.random = np.random.default_rng(0)

    def __call__(self, kind, *inputs, outputs=1, **attributes):
        names = [self.constant(each) if not isinstance(each, str) else each for each in inputs]
        made = outputs if isinstance(outputs, list) else [f"t{len(self.nodes)}_{k}" for k in range(outputs)]
        self.nodes.append(helper.make_node(kind, names, made, **attributes))
        return made[0] if len(made) == 1 else made

    def constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def normal(self, *shape):
        return (self.random.normal(size=shape) / np.sqrt(shape[-1])).astype(np.float32)

    def port(self, ports, name, kind, shape):
        ports.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def dense(self, x, depth, columns, level):
        """Float for the level None."""
        if level is None:
            return self("MatMul", x, self.normal(columns, depth).T)
        codes = self.random.integers(0, 256, (columns, depth // 32, 16), np.uint8)
        scales = self.random.uniform(0.02, 0.04, (columns, depth // 32)).astype(np.float32)
        sizes = {"K": depth, "N": columns, "bits": 4, "block_size": 32, "accuracy_level": level}
        return self("MatMulNBits", x, codes, scales, domain="com.microsoft", **sizes)

    def norm(self, x):
        return self("LayerNormalization", x, np.ones(WIDTH, np.float32))


def _attend_linearly(g, layer, q, k, v):
    shape = ["batch", SHARED, DEPTH, DEPTH]
    past = g.port(g.inputs, f"past_key_values.{layer}.matrix", TensorProto.FLOAT, shape)
    outputs = [f"attended_{layer}", g.port(g.outputs, f"present.{layer}.matrix", TensorProto.FLOAT, shape)]
    decay, rate = g("Neg", g("Sigmoid", k)), g("Sigmoid", g("Slice", v, [0], [SHARED], [2]))
    inputs = (q, g("Mul", g("Tanh", k), np.float32(0.25)), v, past, decay, rate)
    options = {"q_num_heads": HEADS, "kv_num_heads": SHARED, "update_rule": "gated_delta", "domain": "com.microsoft"}
    return g("LinearAttention", *inputs, outputs=outputs, **options)[0]


def _attend(g, spelling, layer, q, k, v, tables):
    if spelling == "linear" and layer == 0:
        return _attend_linearly(g, layer, q, k, v)
    kind = TensorProto.INT8 if spelling == "bytes" else TensorProto.FLOAT
    shape = ["batch", SHARED, FIXED_ROWS if spelling == "fixed" else "past", DEPTH]
    past = [g.port(g.inputs, f"past_key_values.{layer}.{x}", kind, shape) for x in ("key", "value")]
    shape = ["batch", SHARED, "total", DEPTH]
    present = [g.port(g.outputs, f"present.{layer}.{x}", kind, shape) for x in ("key", "value")]
    y = f"attended_{layer}"
    total = g("Gather", g("Shape", "attention_mask"), 1)
    if spelling == "attention":
        heads = {"q_num_heads": HEADS, "kv_num_heads": SHARED}
        return g("Attention", q, k, v, "", *past, outputs=[y, *present], is_causal=1, **heads)[0]
    if spelling not in ("spelled_out", "fixed"):
        last = g("Cast", g("Sub", g("ReduceSum", "attention_mask", [1], keepdims=0), 1), to=TensorProto.INT32)
        more = {"local_window_size": 5, "sliding_window_cache": 1} if spelling == "sliding" else {}
        more |= {"num_heads": HEADS, "kv_num_heads": SHARED, "do_rotary": 1, "domain": "com.microsoft"}
        inputs = (q, k, v, *past, last, g("Cast", total, to=TensorProto.INT32), *tables)
        if spelling == "bytes":
            more |= {"k_quant_type": "PER_CHANNEL", "v_quant_type": "PER_CHANNEL", "kv_cache_bit_width": 8}
            inputs += ("", "", "", *g.random.uniform(0.02, 0.04, (2, 1, SHARED, 1, DEPTH)).astype(np.float32))
        return g("GroupQueryAttention", *inputs, outputs=[y, *present], **more)[0]

    def split(x, count):
        return g("Transpose", g("Reshape", x, [0, 0, count, DEPTH]), perm=[0, 2, 1, 3])

    def repeated(x):
        wide = g("Expand", g("Unsqueeze", x, [2]), [1, 1, HEADS // SHARED, 1, 1])
        return g("Reshape", wide, [0, HEADS, -1, DEPTH])

    def updated(i, x):
        if spelling == "spelled_out":
            return g("Concat", past[i], x, outputs=[present[i]], axis=2)
        rows = g("Expand", g("Unsqueeze", "position_ids", [1, 3]), g("Shape", x))
        return g("ScatterElements", past[i], rows, x, outputs=[present[i]], axis=2)

    k, v = updated(0, split(k, SHARED)), updated(1, split(v, SHARED))
    total = FIXED_ROWS if spelling == "fixed" else total
    scores = g("Mul", g("MatMul", split(q, HEADS), g("Transpose", repeated(k), perm=[0, 1, 3, 2])), np.float32(0.25))
    later = g("Greater", g("Range", 0, total, 1), g("Unsqueeze", "position_ids", [1, 3]))
    weights = g("Softmax", g("Add", scores, g("Where", later, np.float32(-1e9), np.float32(0))))
    return g("Reshape", g("Transpose", g("MatMul", weights, repeated(v)), perm=[0, 2, 1, 3]), [0, 0, WIDTH])


def _remember(g, layer, x):
    """Adds the sum of all the tokens so far, which is state that cannot be cut back."""
    past = g.port(g.inputs, f"past_key_values.{layer}.sum", TensorProto.FLOAT, ["batch", 1, WIDTH])
    present = g.port(g.outputs, f"present.{layer}.sum", TensorProto.FLOAT, ["batch", 1, WIDTH])
    sums = g("Add", g("CumSum", x, 1), past)
    g("Slice", sums, [-1], [2**31], [1], outputs=[present])
    return g.norm(sums)


def write_decoder(path, spelling="grouped", *, positions=800, level=0):
    g = Writer()
    tokens = g.port(g.inputs, "input_ids", TensorProto.INT64, ["batch", "new"])
    g.port(g.inputs, "attention_mask", TensorProto.INT64, ["batch", "total"])
    g.port(g.outputs, "logits", TensorProto.FLOAT, ["batch", "new", VOCABULARY])
    table = g.constant(g.normal(WIDTH, VOCABULARY) * 2) if spelling == "tied" else None
    x = g("Gather", g("Transpose", table) if table else g.normal(VOCABULARY, WIDTH) * 8, tokens)
    if spelling in ("spelled_out", "fixed"):
        g.port(g.inputs, "position_ids", TensorProto.INT64, ["batch", "new"])
        x = g("Add", x, g("Gather", g.normal(positions, WIDTH), "position_ids"))
    angles = np.outer(np.arange(positions), 0.5 ** np.arange(DEPTH // 2))
    tables = [g.constant(f(angles).astype(np.float32)) for f in (np.cos, np.sin)]
    for layer in range(LAYERS):
        normed = g.norm(x)
        q, k, v = (g.dense(normed, WIDTH, count * DEPTH, level) for count in (HEADS, SHARED, SHARED))
        x = g("Add", x, g.dense(_attend(g, spelling, layer, q, k, v, tables), WIDTH, WIDTH, level))
        normed = _remember(g, layer, x) if spelling == "recurrent" else g.norm(x)
        if spelling == "experts":
            router = g("Reshape", g("MatMul", normed, g.normal(WIDTH, 4)), [-1, 4])
            options = {"k": 2, "activation_type": "swiglu", "swiglu_fusion": 1, "normalize_routing_weights": 1}
            experts = (g.normal(4, 64, WIDTH), g.normal(4, 64), g.normal(4, WIDTH, 32))
            x = g("Add", x, g("MoE", normed, router, *experts, domain="com.microsoft", **options))
            continue
        gate, up = (g.dense(normed, WIDTH, 96, level) for _ in range(2))
        x = g("Add", x, g.dense(g("Mul", g("Mul", gate, g("Sigmoid", gate)), up), 96, WIDTH, level))
    logits = g("MatMul", g.norm(x), table) if table else g.dense(g.norm(x), WIDTH, VOCABULARY, level)
    g("Identity", logits, outputs=["logits"])
    graph = helper.make_graph(g.nodes, "decoder", g.inputs, g.outputs, g.constants)
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=11), path)
    return path


def first_inputs(ports, tokens, spelling):
    """For a run on `tokens` with no past."""
    given = {"input_ids": [tokens], "attention_mask": [[1] * len(tokens)], "position_ids": [range(len(tokens))]}
    rows = {"sliding": 5, "fixed": FIXED_ROWS}.get(spelling, 0)
    cache = np.zeros((1, SHARED, rows, DEPTH), np.int8 if spelling == "bytes" else np.float32)
    empty = {"sum": np.zeros((1, 1, WIDTH), np.float32), "key": cache, "value": cache}
    empty["matrix"] = np.zeros((1, SHARED, DEPTH, DEPTH), np.float32)
    return {
        port.name: np.array(given[port.name], np.int64) if port.name in given else empty[port.name.split(".")[-1]]
        for port in ports
    }


def expected_logits(path, tokens, spelling):
    options = onnxruntime.SessionOptions()
    # Its optimiser would round the activations of a saved model to int8.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    return session.run(["logits"], first_inputs(session.get_inputs(), tokens, spelling))[0][0]


def tied_session(path, **options):
    caches = [port.name for port in ferrule.Model(path).outputs if port.name != "logits"]
    return ferrule.load(path, states={name: name.replace("present", "past_key_values") for name in caches}, **options)


def logits_after(session, rows, start, end):
    given = {"input_ids": [row[start:end] for row in rows], "attention_mask": [[1] * end] * len(rows)}
    given["position_ids"] = [list(range(start, end))] * len(rows)
    return session.run({port.name: given[port.name] for port in session.inputs})["logits"][:, -1]


def scale_values(path, factor):
    """Those of the first layer."""
    file = onnx.load(path)
    scales = [node for node in file.graph.node if node.op_type == "MatMulNBits"][2].input[2]
    tensor = next(each for each in file.graph.initializer if each.name == scales)
    tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) * factor, scales))
    onnx.save(file, path)
