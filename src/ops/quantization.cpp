#include "ferrule/ops/quantization.h"

#include <algorithm>
#include <cmath>

#include "graph/define_op.h"

namespace ferrule {
namespace {

enum : size_t { kValues, kScale, kZeroPoint };

void check_parameters(const Inference& in, int64_t axis, int64_t block_size) {
  const Dims& shape = in.input(kValues).shape;
  require(is_real(in.input(kScale).type), "a scale cannot be plain ", in.input(kScale).type);
  require(block_size >= 0, "the block size ", block_size, " is negative");
  Dims grid = shape;
  if (block_size > 0) {
    Dim& size = grid[checked_axis(axis, shape.size())];
    size = (size + (block_size - 1)) / block_size;
  }
  for (const size_t k : {kScale, kZeroPoint}) {
    if (!in.has(k)) continue;
    require(broadcasts_to(in.input(k).shape, grid), k == kScale ? "scales" : "zero points", " of shape ",
            in.input(k).shape, " do not broadcast to ", grid);
  }
}

/// The parameter at input `index` that goes with each element; zeros if that input is absent.
Reals per_element(const Evaluation& io, size_t index, int64_t axis, int64_t block_size) {
  const Shape& shape = io.output().shape();
  if (!io.has(index)) return Reals(io.output().size());
  if (block_size == 0) return reals(io.input(index).broadcast(shape));

  Shape grid = shape;
  grid[axis] = (shape[axis] - 1) / block_size + 1;
  const Reals blocks = reals(io.input(index).broadcast(grid));
  const auto [outer, length, inner] = AxisSplit(shape, axis);
  Reals values(io.output().size());
  for (int64_t o = 0; o < outer; ++o) {
    for (int64_t i = 0; i < length; ++i) {
      std::copy_n(&blocks[(o * grid[axis] + i / block_size) * inner], inner, &values[(o * length + i) * inner]);
    }
  }
  return values;
}

}  // namespace

void Quantize::infer(Inference& in) const {
  check_parameters(in, axis, block_size);
  require(!is_float(to) && to != DataType::Bool && range_of(to).highest <= INT32_MAX, "cannot quantise to ", to);
  if (in.has(kZeroPoint)) {
    const ElementType& type = in.input(kZeroPoint).type;
    require(type == to, "a zero point of ", type, " does not suit an output of ", to);
  }
  in.output(to, in.input(kValues).shape);
}

void Quantize::evaluate(const Evaluation& io) const {
  const Reals values = reals(io.input(kValues));
  const Reals scales = per_element(io, kScale, axis, block_size);
  const Reals zero_points = per_element(io, kZeroPoint, axis, block_size);
  const IntegerRange range = range_of(to);
  Ints stored(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    stored[i] = quantize(values[i], static_cast<float>(scales[i]), static_cast<int32_t>(zero_points[i]), range);
  }
  store(io.output(), stored);
}

void Dequantize::infer(Inference& in) const {
  check_parameters(in, axis, block_size);
  const TensorInfo& x = in.input(kValues);
  require(!x.type.quantization(), "the input is ", x.type, ", which has its own parameters");
  in.output(in.input(kScale).type, x.shape);
}

void Dequantize::evaluate(const Evaluation& io) const {
  Reals values = reals(io.input(kValues));
  if (io.has(kZeroPoint)) {
    const Reals zero_points = per_element(io, kZeroPoint, axis, block_size);
    for (size_t i = 0; i < values.size(); ++i) values[i] -= zero_points[i];
  }
  const Reals scales = per_element(io, kScale, axis, block_size);
  for (size_t i = 0; i < values.size(); ++i) values[i] *= scales[i];
  store(io.output(), values);
}

DynamicQuantize::Parameters DynamicQuantize::parameters(float lowest, float highest) const {
  lowest = std::min(0.0F, lowest);
  highest = std::max(0.0F, highest);
  if (lowest == highest) return {1, 0, 1};
  if (scheme == DynamicScheme::Symmetric) {
    const float magnitude = std::max(-lowest, highest);
    return {magnitude / 127, 0, 127 / magnitude};
  }
  if (scheme == DynamicScheme::Unsigned) {
    const float scale = (highest - lowest) / 255;
    return {scale, static_cast<int32_t>(quantize(-lowest, scale, 0, {0, 255})), 1 / scale};
  }
  // TFLite works these two out in double.
  const double scale = (static_cast<double>(highest) - lowest) / 255;
  const double zero_point = std::round(-128 - lowest / scale);
  return {static_cast<float>(scale), static_cast<int32_t>(quantize(zero_point, 1, 0, {-128, 127})),
          1 / static_cast<float>(scale)};
}

int32_t DynamicQuantize::apply(float x, const Parameters& parameters) const {
  if (scheme == DynamicScheme::Unsigned) {
    return static_cast<int32_t>(quantize(x, parameters.scale, parameters.zero_point, {0, 255}));
  }
  const float steps = std::round(static_cast<float>(parameters.zero_point) + x * parameters.inverse_scale);
  if (std::isnan(steps)) return parameters.zero_point;
  return static_cast<int32_t>(std::clamp(steps, scheme == DynamicScheme::Symmetric ? -127.0F : -128.0F, 127.0F));
}

void DynamicQuantize::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  require(is_real(x.type), "cannot quantise plain ", x.type);
  require(outer_axes >= 0 && outer_axes <= std::ssize(x.shape), "shape ", x.shape, " does not have ", outer_axes,
          " outer axes");
  Dims grid = x.shape;
  std::fill(grid.begin() + outer_axes, grid.end(), 1);
  const DataType stored = scheme == DynamicScheme::Unsigned ? DataType::UInt8 : DataType::Int8;
  in.output(stored, x.shape);
  in.output(DataType::Float32, grid);
  in.output(stored, grid);
}

void DynamicQuantize::evaluate(const Evaluation& io) const {
  std::vector<float> values(io.input(0).size());
  read_floats(io.input(0), values.data());
  const int64_t rows = io.output(1).size();
  const int64_t length = std::ssize(values) / rows;
  Ints stored;
  Reals scales;
  Ints zero_points;
  for (int64_t r = 0; r < rows; ++r) {
    const std::span row = std::span(values).subspan(r * length, length);
    float lowest = 0;
    float highest = 0;
    for (const float value : row) {
      lowest = std::min(lowest, value);
      highest = std::max(highest, value);
    }
    const Parameters chosen = parameters(lowest, highest);
    for (const float value : row) stored.push_back(apply(value, chosen));
    scales.push_back(chosen.scale);
    zero_points.push_back(chosen.zero_point);
  }
  store(io.output(0), stored);
  store(io.output(1), scales);
  store(io.output(2), zero_points);
}

FERRULE_DEFINE_OP(Quantize);
FERRULE_DEFINE_OP(Dequantize);
FERRULE_DEFINE_OP(DynamicQuantize);

}  // namespace ferrule
