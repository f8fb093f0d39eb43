#pragma once

#include <optional>
#include <span>

#include "base/scratch_stack.h"
#include "base/work.h"
#include "simd/operands.h"

namespace ferrule::gemm {

using simd::Number;
using work::Range;

/// Floats with any strides in bytes, as the matrix B.
struct FloatMatrix {
  const std::byte* data;
  int64_t k;
  int64_t row_stride;
  int64_t column_stride;
};

/// Weights of 4 or 8 bits that stand for `(code + lowest - zero_point) * scale`.
struct Blocks {
  int bits;
  int32_t lowest;
  /// How many rows in turn share a column's parameters.
  int64_t rows;
  /// For each block of each column, or one for all.
  std::span<const float> scales;
  std::span<const int32_t> zero_points;

  size_t index(int64_t column, int64_t block, int64_t k) const {
    return scales.size() == 1 ? 0 : column * ceil_div(k, rows) + block;
  }
};

/// B and the constants of its columns, as packing reads them. Whoever has the weights derives from it.
class Weights {
 public:
  virtual ~Weights() = default;

  /// K numbers for each column: real values, or integers less their zero points.
  virtual void read(Range columns, float* out) const = 0;
  virtual void read(Range columns, int16_t* out) const = 0;

  /// The floats where they lie, if they are a matrix there. That saves a copy.
  virtual std::optional<FloatMatrix> floats() const { return std::nullopt; }
  /// The same for a convolution's, as ONNX stores them: each column is [inputs, taps], where K runs [taps, inputs].
  virtual std::optional<FloatMatrix> floats_with_taps_innermost(int64_t& /*taps*/) const { return std::nullopt; }

  /// Float16 or BFloat16 for weights that are stored so, and are best kept so.
  virtual Number float_type() const { return Number::Float; }
  /// For real weights that are best kept in few bits: their parameters, and K codes for each column.
  virtual std::optional<Blocks> blocks() const { return std::nullopt; }
  virtual void read_codes(Range /*columns*/, uint8_t* /*out*/) const {}

  /// Whether the weights are read once, so that `release` may be told of the columns that have been packed.
  virtual bool takes_releases() const { return false; }
  virtual void release(Range /*columns*/) const {}

  template <class T>
  Temporary<T> temporary(int64_t count) const {
    return {stack, count};
  }

  int64_t k = 0;
  // Each has an element for each column, for the arithmetic that it belongs to.
  std::span<const float> real_bias;
  std::span<const int64_t> integer_bias;
  std::span<const float> multipliers;
  /// How many may pack these. One thread with a `stack` of Panels::packing_bytes allocates nothing.
  int threads = 1;
  ScratchStack* stack = nullptr;
};

/// The sums of the positive weights of a column, and of the magnitudes of its negative ones.
struct WeightSums {
  explicit WeightSums(std::span<const int16_t> column);

  /// The largest magnitude that a product can reach, if A's elements lie within these distances of their zero point.
  int64_t largest(int64_t above, int64_t below) const {
    return std::max(positive * above + negative * below, positive * below + negative * above);
  }

  int64_t positive = 0;
  int64_t negative = 0;
};

}  // namespace ferrule::gemm
