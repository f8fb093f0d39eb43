#pragma once

#include "graph/op.h"
#include "tensor/types.h"

// What convolutions and matrix products share: each output is a sum of products of an input and weights, plus a bias.
namespace ferrule {

/// The operands' positions.
enum ProductInput : size_t { kInput, kWeights, kBias, kInputZeroPoint, kWeightZeroPoint };

/// The types of the operands choose the arithmetic.
///
/// `Integer`: input and weights are plain integers. Their optional zero points, which broadcast against them, are
/// subtracted first. Operands of up to 8 bits give int32.
///
/// `Requantized`: input and output have one scale each, and the weights one, or one for each output channel. The result
/// is exactly `clamp(round_even(float(sum + bias) * m) + zero_point)`, where the sum is an exact integer and the bias
/// counts units of input scale times weight scale.
///
/// `Real`: anything else. Operands are dequantised if they are quantised, so float inputs may meet weights of any type.
enum class Arithmetic : uint8_t { Real, Integer, Requantized };

/// `channel_axis` is the axis of the weights that runs along the output channels.
Arithmetic arithmetic_of(const ElementType& input, const ElementType& weights, size_t channel_axis,
                         const ElementType& output);

/// Checks the operands' types and the bias's shape, and returns the default type of the output.
ElementType product_type(const Inference& in, Dim channels);

// For one output channel of a `Requantized` product.
float channel_multiplier(const ElementType& input, const ElementType& weights, const ElementType& output,
                         int64_t channel);
int64_t bias_in_units_of_sum(double bias, const ElementType& input, const ElementType& weights, int64_t channel);

/// The constants of a `Requantized` product, for each output channel.
struct Requantization {
  /// `bias` may be absent, integers in the sum's units, or real values.
  Requantization(const ElementType& input, const ElementType& weights, const Tensor& bias, const ElementType& output,
                 int64_t channels);
  Ints bias;
  std::vector<float> multipliers;
};

/// One output of a `Requantized` product, from its sum with the bias added.
inline int64_t requantize(int64_t sum, float multiplier, int32_t zero_point, IntegerRange range) {
  return quantize(static_cast<float>(sum) * multiplier, 1, zero_point, range);
}

/// The sum of `a[i] * b[i]`. Integers wrap round.
double dot(const double* a, const double* b, int64_t count);
int64_t dot(const int64_t* a, const int64_t* b, int64_t count);

/// The stored integers, less the zero points of the tensor's type and those of `zero_points`, if given.
Ints centered_integers(const Tensor& tensor, const Tensor& zero_points = {});

/// Adds the bias to `sums`, which has the output's shape, and stores them as the arithmetic says.
void finish_product(const Evaluation& io, std::vector<double>& sums);
void finish_product(const Evaluation& io, Ints& sums);
/// The operand at `index` as `centered_integers`, with the zero points that go with it.
Ints integer_operand(const Evaluation& io, ProductInput index);
std::vector<double> real_operand(const Evaluation& io, ProductInput index);

/// The plain evaluation of a product. `accumulate(x, weights, sums)` gets row-major vectors, all of doubles or all of
/// 64-bit integers, and adds to `sums`.
template <class Accumulate>
void evaluate_product(const Evaluation& io, size_t channel_axis, Accumulate accumulate) {
  const auto run = [&](auto operand) {
    decltype(operand(io, kInput)) sums(io.output().size());
    accumulate(operand(io, kInput), operand(io, kWeights), sums);
    finish_product(io, sums);
  };
  if (arithmetic_of(io.input(kInput).type(), io.input(kWeights).type(), channel_axis, io.output().type()) ==
      Arithmetic::Real) {
    run(real_operand);
  } else {
    run(integer_operand);
  }
}

}  // namespace ferrule
