#include "ferrule/ops/recurrent.h"

#include <cmath>

#include "support/graphs.h"

namespace ferrule::testing {
namespace {

constexpr Unary kLinear{UnaryKind::Clamp, -kInfinity, kInfinity};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

TEST(Rnn, RunsEachSequenceOverItsOwnLengthInEitherDirection) {
  const Tensors inputs{floats({3, 2, 1}, {1, 1, 2, 2, 3, 3}), floats({1, 1}, {10}), {}, int64s({2}, {3, 2})};
  EXPECT_TRUE(matches(evaluate_op(Rnn{false, kLinear}, inputs),
                      {floats({3, 2, 1}, {1, 1, 12, 12, 123, 0}), floats({2, 1}, {123, 12})}));
  EXPECT_TRUE(matches(evaluate_op(Rnn{true, kLinear}, inputs),
                      {floats({3, 2, 1}, {321, 21, 32, 2, 3, 0}), floats({2, 1}, {321, 21})}));
}

TEST(Rnn, RoundsAQuantisedStateAfterEveryStep) {
  const ElementType whole(DataType::Int8, 1, 5);
  const Tensors outputs = evaluate_op(
      Rnn{false, kLinear}, {floats({3, 1, 1}, {0.4, 0.4, 0.6}), floats({1, 1}, {1}), filled(whole, {1, 1}, 2)});
  EXPECT_TRUE(matches(outputs[0], tensor_of_reals(whole, {3, 1, 1}, {2, 2, 3})));
}

TEST(Gru, ResetsBeforeOrAfterTheProduct) {
  // With linear activations, z = 0.25 + 2 * 0.125 and r = 1 + 2 * 1.
  const Tensors inputs{
      floats({1, 1, 3}, {0.25, 1, 4}), floats({1, 3}, {0.125, 1, 5}), floats({1, 1}, {2}), {}, floats({1}, {6})};
  EXPECT_EQ(reals(evaluate_op(Gru{false, true, kLinear, kLinear}, inputs)[1]), Reals{(4 + 3 * (2 * 5 + 6) + 2) / 2.0});
  EXPECT_EQ(reals(evaluate_op(Gru{false, false, kLinear, kLinear}, inputs)[1]), Reals{(4 + 3 * 2 * 5 + 6 + 2) / 2.0});
}

TEST(Lstm, OutputPeepholeSeesTheNewClippedCell) {
  const Tensors inputs{
      floats({1, 1, 4}, {1, 2, 3, 4}), floats({1, 4}, {1, -1, 2, -2}), floats({1, 1}, {0.5}), {}, floats({1, 1}, {-2}),
      floats({3}, {0.5, 0.25, 1})};
  const double cell = sigmoid(3 + 1 - 2) * -2 + sigmoid(1 + 0.5 - 1) * std::tanh(4 - 1);
  for (const float bound : {kInfinity, 0.5F}) {
    const double kept = std::max<double>(cell, -bound);
    const double hidden = sigmoid(2 - 0.5 + 0.25 * kept) * std::tanh(kept);
    EXPECT_TRUE(matches(evaluate_op(Lstm{.cell_clip = bound}, inputs),
                        {floats({1, 1, 1}, {hidden}), floats({1, 1}, {hidden}), floats({1, 1}, {kept})}, 1e-6));
  }
}

TEST(Lstm, NormalisesGatesAndProjects) {
  Tensors inputs{floats({1, 1, 8}, {1, 5, 7, 3, 0, 9, -4, -2}), filled(DataType::Float32, {1, 8}, 0)};
  inputs.resize(kNormScale);
  inputs.insert(inputs.end(), {filled(DataType::Float32, {8}, 2), filled(DataType::Float32, {8}, 1),
                               floats({2, 1}, {1, 10}), floats({1}, {0.5})});
  // Two units normalise to -1 and 1, so the gates are i = (-1, 3), o = (3, -1) and n = (-1, 3).
  const Lstm linear{.gate = kLinear, .candidate = kLinear, .squash = kLinear};
  EXPECT_TRUE(matches(evaluate_op(linear, inputs),
                      {floats({1, 1, 1}, {-86.5}), floats({1, 1}, {-86.5}), floats({1, 2}, {1, 9})}, 1e-6));
}

TEST(Lstm, ContinuesFromItsLastState) {
  Random random(1);
  const Tensor x = random_tensor(random, DataType::Float64, {5, 2, 12});
  const Tensor weights = random_tensor(random, DataType::Float64, {3, 12});
  const Tensors whole = evaluate_op(Lstm{}, {x, weights});
  const Tensors front = evaluate_op(Lstm{}, {x.slice(0, 0, 2), weights});
  EXPECT_TRUE(matches(evaluate_op(Lstm{}, {x.slice(0, 2, 3), weights, front[1], {}, front[2]}),
                      {whole[0].slice(0, 2, 3), whole[1], whole[2]}));
}

TEST(Recurrent, NamesTheOperandThatDoesNotFit) {
  const Tensor x = floats({1, 1, 1}, {0});
  const Tensor weights = floats({1, 1}, {0});
  const auto error = [](const Op& op, const Tensors& inputs) { return error_of([&] { evaluate_op(op, inputs); }); };
  EXPECT_NE(error(Gru{}, {x, weights}).find("gates' inputs"), std::string::npos);
  EXPECT_NE(error(Rnn{}, {x, weights, floats({1, 2}, {0, 0})}).find("initial hidden"), std::string::npos);
  EXPECT_NE(error(Rnn{}, {x, weights, {}, int64s({1}, {2})}).find("sequence length"), std::string::npos);
}

}  // namespace
}  // namespace ferrule::testing
