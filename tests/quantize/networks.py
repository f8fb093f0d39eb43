"""Small float networks with seeded weights, each with a trait that a quantiser must cope with."""

import numpy as np
import onnx
from onnx import TensorProto, helper
from tiny_decoders import Writer

SIDE, WIDTH = 18, 64


class Network(Writer):
    def conv(self, x, inputs, outputs, size=3, gains=1, input_gains=1, name="", **attributes):
        """`gains` scale the output channels, and `input_gains` the weights for each input channel."""
        groups = attributes.get("group", 1)
        weights = self.normal(outputs, inputs // groups * size * size).reshape(outputs, -1, size, size)
        weights = weights * np.reshape(gains, (-1, 1, 1, 1)) * np.reshape(input_gains, (1, -1, 1, 1))
        bias = self.normal(outputs) * gains
        return self("Conv", x, np.float32(weights), np.float32(bias), name=name, pads=[size // 2] * 4, **attributes)

    def linear(self, x, inputs, outputs):
        return self("Add", self("MatMul", x, self.normal(outputs, inputs).T), self.normal(outputs))

    def image(self, shape=("batch", 3, SIDE, SIDE)):
        return self.port(self.inputs, "image", TensorProto.FLOAT, shape)

    def save(self, path, **outputs):
        for name, (value, shape) in outputs.items():
            self("Identity", value, outputs=[self.port(self.outputs, name, TensorProto.FLOAT, shape)])
        graph = helper.make_graph(self.nodes, "network", self.inputs, self.outputs, self.constants)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10), path)
        return path


def pictures(count, seed=0, side=SIDE):
    """Neighbouring pixels are correlated, as in photos."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        coarse = random.normal(size=(1, 3, side, side)).cumsum(2).cumsum(3) / side
        yield np.float32(coarse + random.normal(size=(1, 3, 1, 1)) / 2)


def sentences(count, seed=0, vocabulary=1024):
    random = np.random.default_rng(seed)
    for _ in range(count):
        ids = random.integers(0, vocabulary, (1, random.integers(5, 30)))
        yield {"ids": ids, "gain": np.float32(random.uniform(0.5, 1.5, (1, ids.shape[1], 1)))}


def residual(path):
    g = Network()
    x = g("Relu", g.conv(g.image(("batch", 3, "height", "width")), 3, 17))
    x = g("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    y = g.conv(g("Relu", g.conv(x, 17, 24)), 24, 17)
    y = g("BatchNormalization", y, *np.float32(g.random.uniform(0.5, 1.5, (4, 17))))
    x = g("Relu", g.conv(g("Relu", g("Add", x, y)), 17, 32, strides=[2, 2]))
    scores = g("Gemm", g("Flatten", g("GlobalAveragePool", x)), g.normal(10, 32), g.normal(10), transB=1)
    return g.save(path, scores=(scores, ["batch", 10]))


def lopsided(path):
    """The channels between its layers differ a hundredfold in range, and one is dead but for its bias."""
    g = Network()
    gains = np.geomspace(0.05, 5, 16)
    x = g("Relu", g.conv(g.image(), 3, 16, gains=gains))
    dead = np.float32(np.r_[1e-12, np.ones(15)].reshape(16, 1, 1, 1) * g.normal(16, 9).reshape(16, 1, 3, 3))
    x = g("Relu", g("Conv", x, dead, np.float32(gains), group=16, pads=[1] * 4))
    return g.save(path, features=(g.conv(x, 16, 8, 1, input_gains=1 / gains), ["batch", 8, SIDE, SIDE]))


def detector(path):
    """It joins boxes of hundreds of pixels to scores below one."""
    g = Network()

    def silu(x):
        return g("Mul", x, g("Sigmoid", x))

    x = silu(g.conv(g.image(), 3, 16, strides=[2, 2]))
    y = g("Resize", silu(g.conv(x, 16, 16, strides=[3, 3])), "", np.float32([1, 1, 3, 3]))
    x = silu(g.conv(g("Concat", x, y, axis=1), 32, 16, 1))
    rows = g("Concat", g.conv(x, 16, 4, 1, gains=300), g("Sigmoid", g.conv(x, 16, 5, 1)), axis=1)
    return g.save(path, rows=(g("Reshape", rows, [0, 9, -1]), ["batch", 9, 81]))


def fragile(path):
    """The layer named "fragile" takes the small difference of two large channels."""
    g = Network()
    x = g("Tanh", g.conv(g("Relu", g.conv(g.image(), 3, 16)), 16, 16))
    common = g("Mul", g("ReduceMean", x, [1]), np.float32(30))
    weights = g.normal(8, 16)
    weights = (weights - weights.mean(1, keepdims=True)).reshape(8, 16, 1, 1)
    y = g("Conv", g("Add", x, common), weights, name="fragile")
    return g.save(path, features=(y, ["batch", 8, SIDE, SIDE]))


def sandwich(path):
    """A transposed convolution, which stays float, lies between integers. One scale could not hold its weights."""
    g = Network()
    x = g("Relu", g.conv(g.image(), 3, 16))
    weights = g.normal(16, 16).reshape(16, 16, 1, 1)
    weights[:, 0] = -1000
    y = g("Relu", g("ConvTranspose", x, weights))
    return g.save(path, features=(g("Add", g.conv(x, 16, 8), g.conv(y, 16, 8)), ["batch", 8, SIDE, SIDE]))


def encoder(path):
    """A transformer's block, after an embedding. A few channels of its norm are outliers, as in trained ones."""
    g = Network()
    ids = g.port(g.inputs, "ids", TensorProto.INT64, [1, "tokens"])
    gain = g.port(g.inputs, "gain", TensorProto.FLOAT, [1, "tokens", 1])
    x = g("Mul", g("Gather", g.normal(1024, WIDTH) * 8, ids), gain)
    outliers = np.float32(np.where(np.arange(WIDTH) % 29 == 0, 60, 1))
    normed = g("LayerNormalization", x, outliers)

    def heads(order):
        y = g("MatMul", normed, g.normal(WIDTH, WIDTH) / outliers[:, None])
        return g("Transpose", g("Reshape", y, [0, 0, 4, 16]), perm=order)

    weights = g("Softmax", g("Mul", g("MatMul", heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), np.float32(0.25)))
    attended = g("Reshape", g("Transpose", g("MatMul", weights, heads([0, 2, 1, 3])), perm=[0, 2, 1, 3]), [0, 0, WIDTH])
    x = g("Add", x, g.linear(attended, WIDTH, WIDTH))
    x = g("Add", x, g.linear(g("Gelu", g.linear(g.norm(x), WIDTH, 96)), 96, WIDTH))
    return g.save(path, states=(x, [1, "tokens", WIDTH]))
