#include "ferrule/ops/quantization.h"

#include "ferrule/ops/movement.h"
#include "ferrule/ops/normalization.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/product.h"
#include "trial.h"

namespace ferrule::testing {
namespace {

// Scales are powers of two, so that the float form is exact and the integer form must equal it.
constexpr double kStep = 1.0 / 64;

Term zero_point(Sketch& s, int64_t number) { return s.constant(tensor_of_integers(DataType::UInt8, {}, {number})); }

Term quantize(Sketch& s, Term x, double scale = kStep, int64_t zero = 120) {
  return x.then(Quantize{DataType::UInt8}, {x.scalar(scale), zero_point(s, zero)});
}

Term dequantize(Sketch& s, Term x, double scale = kStep, int64_t zero = 120) {
  return x.then(Dequantize{}, {s.constant(floats({}, {scale})), zero_point(s, zero)});
}

Term rounded(Sketch& s, Term x, double scale = kStep, int64_t zero = 120) {
  return dequantize(s, quantize(s, x, scale, zero), scale, zero);
}

/// With scales along `axis`.
Term int8_weights(Sketch& s, const Shape& shape, size_t axis) {
  Shape grid(shape.size(), 1);
  grid[axis] = shape[axis];
  Reals scales(shape[axis], 1.0 / 256);
  scales[1] /= 2;
  return s.weights(shape, DataType::Int8).then(Dequantize{}, {s.constant(floats(grid, scales))});
}

Term conv(Sketch& s, Term x) {
  const Term filter = int8_weights(s, {4, x.dim(1).number(), 3, 3}, 0).channels_last();
  const Term bias = s.constant(floats({4}, {0.25, -0.5, 0, 1}));
  return x.channels_last().then(Conv{{.pads_begin = {1, 1}, .pads_end = {1, 1}}}, {filter, bias}).channels_first();
}

Term image(Sketch& s) { return rounded(s, s.input({1, 8, 6, 6})); }

TEST(Quantization, ANetworkRunsOnIntegersFromEndToEnd) {
  const Canonical result = canonical(
      [](Sketch& s) {
        const Term a = rounded(s, conv(s, image(s)).then(kRelu), kStep, 0);
        const Term b = rounded(s, a + rounded(s, conv(s, a)), 2 * kStep);
        const Term pooled = b.channels_last().then(Pool{PoolKind::Max, {3, 3}}).channels_first();
        const Term features = rounded(s, pooled.reduce(ReduceKind::Mean, {2, 3})).flatten(1, 4);
        return rounded(s, features.matmul(int8_weights(s, {4, 5}, 1)) + 0.5);
      },
      0);
  EXPECT_EQ(result.operators, "qCast qTranspose qConv qConv qAdd qPool qReduce qMatMul Cast");
  EXPECT_EQ(result.first<Conv>().input(kBias)->type, DataType::Int32);
}

TEST(Quantization, AClampStaysOnlyIfItIsNarrowerThanTheType) {
  const auto clamped = [](float highest) {
    const auto recipe = [&](Sketch& s) {
      return rounded(s, conv(s, image(s)).then(Unary{UnaryKind::Clamp, 0, highest}), kStep, 0);
    };
    return canonical(recipe, 0).count("qClamp");
  };
  EXPECT_EQ(clamped(6), 0);
  EXPECT_EQ(clamped(1.3F), 1);
}

TEST(Quantization, MovingOperatorsRequantizeOnlyWhereScalesDiffer) {
  EXPECT_EQ(operators_of(
                [](Sketch& s) {
                  const Term joined = rounded(s, s.input({2, 3})).concat(1, {rounded(s, s.input({2, 4}), kStep / 2)});
                  return rounded(s, joined.then(Pad{{0}}, {joined.ints({1, 2}), joined.scalar(0.3)}));
                },
                0),
            "qCast qCast qCast qConcat qPad Cast");
}

TEST(Quantization, PlainIntegersBetweenGroupsGetTheirType) {
  EXPECT_EQ(operators_of(
                [](Sketch& s) {
                  const Term stored = quantize(s, s.input({1, 4, 4, 3})).then(Pool{PoolKind::Max, {2, 2}});
                  return rounded(s, dequantize(s, stored.flatten(1, 4)).then(Softmax{1}), 1.0 / 256, 0);
                },
                0),
            "qCast qPool qSoftmax Cast");
}

TEST(Quantization, AFloatResultThatIsReadComesFromIntegerSums) {
  const Canonical result = canonical([](Sketch& s) { return rounded(s, s.keep(conv(s, image(s)))); }, 0);
  EXPECT_EQ(result.count("Dequantize"), 1);
  EXPECT_EQ(result.first<Conv>().output()->type, DataType::Int32);

  EXPECT_EQ(operators_of(
                [](Sketch& s) {
                  const Term weights = dequantize(s, s.weights({20, 4}, DataType::UInt8), kStep, 7);
                  return rounded(s, s.input({3, 20})).matmul(weights);
                },
                0),
            "qCast Reinterpret MatMul Dequantize");
}

TEST(Quantization, AProductIsNotRequantizedWhereThatWouldChangeIt) {
  const auto product = [](size_t axis, double bias, double output_scale) {
    return operators_of(
        [&](Sketch& s) {
          const Term x = rounded(s, s.input({3, 20}), 1);
          return rounded(s, x.matmul(int8_weights(s, {20, 20}, axis), s.constant(filled({}, {20}, bias))),
                         output_scale);
        },
        0);
  };
  EXPECT_EQ(product(1, 1, kStep), "qCast qMatMul Cast");
  EXPECT_EQ(product(0, 1, kStep), "qCast Cast MatMul qCast Cast");
  EXPECT_EQ(product(1, 1.0 / 1024, 1.0 / 1024), "qCast Reinterpret MatMul Dequantize Add qCast Cast");
}

TEST(Quantization, ScalesThatNoTypeHoldsRunAsWritten) {
  EXPECT_EQ(operators_of([](Sketch& s) { return rounded(s, s.input({9}), -kStep); }, 0), "Quantize Dequantize");
}

TEST(Quantization, ScaledSumsBecomeADequantize) {
  EXPECT_EQ(operators_of([](Sketch& s) {
              const Term sums = s.input({2, 8}, {}, DataType::UInt8).matmul(s.weights({8, 4}, DataType::Int8));
              return sums.cast(DataType::Float32) * s.input({4});
            }),
            "MatMul Dequantize");
}

TEST(Quantization, AMaximumOfPaddingAloneIsTheLowestResult) {
  const auto recipe = [](Sketch& s) {
    const Term x = rounded(s, s.input({1, 3, 2}));
    return rounded(s, x.then(Pool{PoolKind::Max, {2}, {.pads_begin = {2}, .pads_end = {0}}}), 2 * kStep);
  };
  EXPECT_EQ(canonical(recipe).count("qPool"), 1);
}

}  // namespace
}  // namespace ferrule::testing
