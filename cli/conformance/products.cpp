// Trials of convolutions, matrix products and pools, and of what may be fused with them.

#include <cmath>

#include "conformance/cases.h"
#include "ferrule/ops.h"

namespace ferrule::cli {
namespace {

constexpr DataType kFloat = DataType::Float32;

/// A window, and the shape of an image that it fits.
struct Sliding {
  Sliding(Trial& trial, int64_t channels) : image{trial.between(1, 2)} {
    window.padding = trial.one_of({Padding::Explicit, Padding::Explicit, Padding::SameUpper, Padding::SameLower});
    const bool is_pointwise = trial.chance(5);
    for (int axes = trial.chance(20) ? 3 : trial.one_of({1, 2, 2, 2}); axes > 0; --axes) {
      const int64_t size = kernel.emplace_back(is_pointwise ? 1 : trial.between(1, 4));
      window.strides.push_back(is_pointwise ? 1 : trial.one_of({1, 1, 2, 3}));
      window.dilations.push_back(trial.one_of({1, 1, 2}));
      window.pads_begin.push_back(trial.between(0, size - 1));
      window.pads_end.push_back(trial.between(0, size - 1));
      image.push_back((size - 1) * window.dilations.back() + trial.between(1, 9));
    }
    image.push_back(channels);
  }

  Shape weights(int64_t first, int64_t last) const {
    Shape shape(kernel);
    shape.insert(0, first);
    shape.push_back(last);
    return shape;
  }

  Window window;
  Ints kernel;
  Shape image;
};

/// Bytes with one scale and any zero point, or with a scale for each index along `axis`.
ElementType weight_type(Trial& trial, const Shape& shape, size_t axis) {
  if (trial.chance(3)) return trial.quantized();
  if (trial.chance(6))
    return {trial.one_of({DataType::Int4, DataType::UInt4}), 0.125F, static_cast<int32_t>(trial.between(0, 7))};
  Quantization scales{.zero_points = std::vector<int32_t>(shape[axis]), .axis = static_cast<int>(axis)};
  for (int64_t k = 0; k < shape[axis]; ++k) scales.scales.push_back(static_cast<float>(trial.between(50, 150)) / 12800);
  return {DataType::Int8, scales};
}

struct ProductShapes {
  Shape input;
  Shape weights;
  size_t channel_axis;
  int64_t channels;
  /// How many products each result adds up.
  int64_t terms;
};

Term add_product(Trial& trial, const Op& op, Operands operands, const ProductShapes& shapes) {
  const bool bytes = operands == Operands::Bytes;
  const Term x = trial.strided_input(bytes ? trial.quantized() : kFloat, shapes.input);
  const ElementType type = bytes ? weight_type(trial, shapes.weights, shapes.channel_axis) : kFloat;
  const bool varies =
      (!bytes || (type.quantization()->per_tensor() && bit_width(type.data_type()) == 8)) && trial.chance(3);
  const Term weights = varies ? trial.strided_input(type, shapes.weights) : trial.constant(type, shapes.weights);
  const Term bias = trial.chance(4) ? Term() : trial.constant(bytes ? DataType::Int32 : kFloat, {shapes.channels});
  const float span = 2 * std::sqrt(static_cast<float>(shapes.terms));
  return trial.builder.add(op, {x, weights, bias}, bytes ? trial.quantized(span) : kFloat);
}

Term add_convolution(Trial& trial, Operands operands, Grouping grouping) {
  const bool is_depthwise = grouping == Grouping::Depthwise || (grouping == Grouping::Transposed && trial.chance(4));
  const int64_t groups = is_depthwise ? trial.channels() : trial.one_of({1, 1, 1, 2, 3});
  const int64_t depth = is_depthwise ? 1 : trial.channels(trial.chance(3) ? 72 : 12);
  const int64_t columns = is_depthwise ? trial.one_of({1, 1, 1, 2}) : trial.channels();
  const Sliding sliding(trial, groups * depth);
  const int64_t terms = element_count(sliding.weights(1, depth));
  if (grouping != Grouping::Transposed) {
    return add_product(trial, Conv{sliding.window, groups}, operands,
                       {sliding.image, sliding.weights(groups * columns, depth), 0, groups * columns, terms});
  }
  ConvTranspose op{sliding.window, groups};
  for (const int64_t stride : sliding.window.strides) op.output_padding.push_back(trial.between(0, stride - 1));
  const Shape weights = sliding.weights(groups * depth, columns);
  return add_product(trial, op, operands, {sliding.image, weights, weights.size() - 1, groups * columns, terms});
}

Term add_matrix_product(Trial& trial, Operands operands) {
  const int64_t depth = trial.channels(trial.chance() ? 150 : 12);
  Shape a{trial.one_of<int64_t>({1, trial.between(2, 19)}), depth};
  Shape b{depth, trial.channels(36)};
  for (int64_t axes = trial.between(0, 2); axes > 0; --axes) {
    const int64_t size = trial.between(1, 3);
    a.insert(0, trial.chance(4) ? 1 : size);
    b.insert(0, trial.chance() ? 1 : size);
  }
  return add_product(trial, MatMul{}, operands, {a, b, b.size() - 1, b.back(), depth});
}

Term add_any_product(Trial& trial, Operands operands) {
  if (trial.chance(3)) return add_matrix_product(trial, operands);
  return add_convolution(trial, operands, trial.one_of({Grouping::Dense, Grouping::Depthwise}));
}

}  // namespace

template <Operands kOperands, Grouping kGrouping>
void convolution(Trial& trial) {
  trial.keep(add_convolution(trial, kOperands, kGrouping));
}
template void convolution<Operands::Floats, Grouping::Dense>(Trial&);
template void convolution<Operands::Floats, Grouping::Depthwise>(Trial&);
template void convolution<Operands::Floats, Grouping::Transposed>(Trial&);
template void convolution<Operands::Bytes, Grouping::Dense>(Trial&);
template void convolution<Operands::Bytes, Grouping::Depthwise>(Trial&);
template void convolution<Operands::Bytes, Grouping::Transposed>(Trial&);

template <Operands kOperands>
void matrix_product(Trial& trial) {
  trial.keep(add_matrix_product(trial, kOperands));
}
template void matrix_product<Operands::Floats>(Trial&);
template void matrix_product<Operands::Bytes>(Trial&);

void integer_product(Trial& trial) {
  const auto byte = [&] { return trial.one_of({DataType::Int8, DataType::UInt8}); };
  const Term a = trial.input(byte(), trial.shape(2, 3));
  const Term b = trial.input_or_constant(byte(), {a.shape().back(), trial.channels()});
  const auto zero_point = [&](const Term& x) { return trial.chance() ? Term() : trial.constant(x.type(), {}); };
  trial.keep(trial.add(MatMul{}, {a, b, Term(), zero_point(a), zero_point(b)}));
}

/// Floats by weights of 16 bits or fewer, which a back end may keep so and widen as it goes.
void narrow_weights(Trial& trial) {
  const DataType stored =
      trial.one_of({DataType::UInt4, DataType::Int4, DataType::Int8, DataType::UInt8, DataType::Int16});
  const auto parameters = [&](int64_t count, size_t axis, int64_t block) {
    Quantization quantization{.axis = static_cast<int>(axis), .block_size = block};
    const bool is_symmetric = trial.chance();
    const int64_t middle = stored == DataType::UInt4 ? 8 : stored == DataType::UInt8 ? 128 : 0;
    const float step = (bit_width(stored) == 4 ? 0x1p-7F : 0x1p-11F) * trial.one_of({1.0F, 1.1F});
    for (int64_t k = 0; k < count; ++k) {
      quantization.scales.push_back(static_cast<float>(trial.between(8, 24)) * step);
      quantization.zero_points.push_back(static_cast<int32_t>(middle + (is_symmetric ? 0 : trial.between(-7, 7))));
    }
    return ElementType(stored, quantization);
  };
  const auto by_column = [&](const Shape& shape, size_t axis) -> ElementType {
    if (trial.chance(4)) return trial.one_of({DataType::Float16, DataType::BFloat16});
    return parameters(trial.chance(3) ? 1 : shape[axis], axis, 0);
  };
  if (trial.chance(3)) {
    const Sliding sliding(trial, trial.channels());
    const Shape shape = sliding.weights(trial.channels(), sliding.image.back());
    return trial.keep(trial.add(Conv{sliding.window},
                                {trial.input(kFloat, sliding.image), trial.constant(by_column(shape, 0), shape)}));
  }
  const int64_t block = trial.one_of({2, 8, 12, 32});
  const Shape shape{trial.chance(4) ? trial.between(1, 70) : block * trial.between(1, 5), trial.channels()};
  const int64_t blocks = (shape[0] + block - 1) / block * shape[1];
  const ElementType type = trial.chance(3) ? by_column(shape, 1) : parameters(blocks, 0, block);
  trial.keep(trial.add(MatMul{}, {trial.input(kFloat, {trial.one_of<int64_t>({1, trial.between(2, 11)}), shape[0]}),
                                  trial.constant(type, shape)}));
}

/// Wider than a tile that a whole group of work-items shares.
void wide_product(Trial& trial) {
  const Operands operands = trial.one_of({Operands::Floats, Operands::Bytes});
  const int64_t depth = trial.between(1, 24);
  const int64_t columns = trial.between(65, 140);
  if (trial.chance()) {
    const Shape weights{trial.between(1, 2), depth, columns};
    return trial.keep(
        add_product(trial, MatMul{}, operands, {{2, trial.between(60, 140), depth}, weights, 2, columns, depth}));
  }
  const Window window{.padding = Padding::SameUpper};
  const Shape image{1, trial.between(9, 12), trial.between(9, 17), depth};
  trial.keep(add_product(trial, Conv{window}, operands, {image, {columns, 2, 2, depth}, 0, columns, 4 * depth}));
}

void pool(Trial& trial) {
  Sliding sliding(trial, trial.channels());
  sliding.window.ceil = trial.chance(3);
  const Pool op{trial.one_of({PoolKind::Max, PoolKind::Average}), sliding.kernel, sliding.window, trial.chance()};
  trial.keep(trial.add(op, {trial.strided_input(trial.real_type(), sliding.image)}));
}

void fused_chain(Trial& trial) {
  std::vector<Term> made{add_any_product(trial, Operands::Floats)};
  for (int64_t links = trial.between(1, trial.chance(4) ? 30 : 6); links > 0; --links) {
    Shape shape = made.back().shape();
    for (int64_t& size : shape) size = trial.chance(3) ? 1 : size;
    const Term other =
        trial.chance(3) ? made[trial.between(0, std::ssize(made) - 1)] : trial.input_or_constant(kFloat, shape);
    const Binary binary{trial.one_of({BinaryKind::Add, BinaryKind::Sub, BinaryKind::Max, BinaryKind::PRelu})};
    const Unary unary = trial.one_of<Unary>({kRelu, {UnaryKind::Silu}, {UnaryKind::LeakyRelu, 0.25F}});
    made.push_back(trial.chance(3) ? trial.add(unary, {made.back()}) : trial.add(binary, {other, made.back()}));
    if (links == 1 || trial.chance(5)) trial.keep(made.back());
  }
}

void fused_bytes(Trial& trial) {
  const Term product = add_any_product(trial, Operands::Bytes);
  const Term residual = trial.input(trial.quantized(), product.shape());
  const Term sum = trial.builder.add(Binary{BinaryKind::Add}, {product, residual}, product.type());
  trial.keep(trial.add(kRelu, {sum}));
}

}  // namespace ferrule::cli
