#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "ferrule/ops/quantization.h"
#include "formats/onnx/lowering/blocks.h"
#include "formats/onnx/lowering/shared.h"
#include "formats/onnx/operators.h"
#include "tensor/elements.h"
#include "tensor/types.h"

// ONNX Runtime's operators for weights of a few bits, with a scale for each block of them.
namespace ferrule::onnx {
namespace {

int64_t read_positive(Lowering& node, std::string_view name, std::optional<int64_t> fallback = {}) {
  const int64_t number = node.integer(name, fallback);
  require(number > 0, name, "=", number, " is not positive");
  return number;
}

/// Takes the bytes along the last axis apart into numbers of `bits` each, lowest first. It is a view but for 2 bits.
Tensor unpacked(const Tensor& bytes, int64_t bits) {
  require(bytes.type() == DataType::UInt8 && bytes.rank() > 0, "packed numbers cannot be ", bytes.type(),
          bytes.shape());
  if (bits != 2 && bits != 4 && bits != 8) refuse("numbers of ", bits, " bits are not supported");
  if (bits == 8) return bytes;
  Shape shape = bytes.shape();
  shape.back() *= 8 / bits;
  const auto source = std::make_shared<const Tensor>(bytes.contiguous());
  if (bits == 4) return {DataType::UInt4, shape, source->data(), source};
  Tensor widened(DataType::UInt4, shape);
  for (size_t i = 0; i < widened.byte_size(); ++i) {
    const unsigned two = source->data<uint8_t>()[i / 2] >> (i % 2 * 4);
    widened.data<uint8_t>()[i] = static_cast<uint8_t>((two & 3) | (two & 12) << 2);
  }
  return widened;
}

Tensor reshaped(const Tensor& tensor, const Shape& shape, std::string_view what) {
  require(tensor.size() == element_count(shape), what, " of shape ", tensor.shape(), " do not suit shape ", shape);
  return tensor.reshape(shape);
}

/// Integer zero points for scales of shape `grid`, packed as the weights are. Each row starts at a new byte.
Tensor unpacked_zero_points(const Tensor& bytes, const Shape& grid, int64_t bits) {
  Shape rows = grid;
  rows.back() = ceil_div(grid.back() * bits, 8);
  return unpacked(reshaped(bytes, rows, "zero points"), bits).slice(grid.size() - 1, 0, grid.back());
}

/// `numbers` with the parameters of their blocks in their type.
Tensor with_blocks(const Tensor& numbers, const Tensor& scales, const Tensor& zero_points, int64_t axis, int64_t size) {
  Quantization blocks{.axis = static_cast<int>(axis), .block_size = size};
  const Shape grid = parameter_shape(blocks, numbers.shape());
  require(scales.shape() == grid && zero_points.shape() == grid, "scales of shape ", scales.shape(),
          " and zero points of shape ", zero_points.shape(), " do not suit ", grid, " blocks");
  blocks.scales.resize(scales.size());
  read_floats(scales, blocks.scales.data());
  require(std::ranges::all_of(blocks.scales, [](float scale) { return std::isfinite(scale); }),
          "a scale is not finite");
  const Ints wide = integers(zero_points);
  blocks.zero_points.assign(wide.begin(), wide.end());
  return numbers.reinterpret({numbers.data_type(), std::move(blocks)});
}

Tensor middle_zero_points(const Shape& grid, int64_t bits) { return filled(DataType::Int32, grid, 1 << (bits - 1)); }

Tensor codes_of(const Tensor& bytes, const Shape& shape, int64_t bits, int64_t block) {
  const Shape padded{shape[0], checked_mul(ceil_div(shape[1], block), block)};
  return reshaped(unpacked(bytes, bits), padded, "weights").slice(1, 0, shape[1]);
}

/// The terms in the order of their blocks, where `g_idx` deals them out; none if it does not fill each block.
Ints order_by_block(const Ints& block_of_term, int64_t depth, int64_t block) {
  require(std::ssize(block_of_term) >= depth, "g_idx has ", block_of_term.size(), " entries for ", depth, " terms");
  Ints order = iota(0, depth);
  std::ranges::stable_sort(order, {}, [&](int64_t term) { return block_of_term[term]; });
  for (int64_t k = 0; k < depth; ++k) {
    if (block_of_term[order[k]] != k / block) return {};
  }
  return order;
}

/// The codes of each row in that order, packed as they were.
Tensor reordered(const Tensor& bytes, int64_t rows, int64_t bits, const Ints& order) {
  const Tensor from = reshaped(bytes, {rows, bytes.size() / rows}, "weights").contiguous();
  const int64_t row_bytes = from.shape()[1];
  require(from.type() == DataType::UInt8 && 8 % bits == 0 && std::ssize(order) * bits <= row_bytes * 8,
          "the weights do not suit g_idx");
  const Tensor to = filled(DataType::UInt8, from.shape(), 0).clone();
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t k = 0; k < std::ssize(order); ++k) {
      const int code = from.data<uint8_t>()[r * row_bytes + order[k] * bits / 8] >> (order[k] * bits % 8);
      to.data<uint8_t>()[r * row_bytes + k * bits / 8] |= (code & ((1 << bits) - 1)) << (k * bits % 8);
    }
  }
  return to;
}

/// For blocks of unequal sizes: each weight gets a scale and a zero point of its own.
Term dealt_weights(Lowering& node, const Shape& shape, int64_t bits, int64_t block, const Tensor& bytes,
                   const Tensor& scales, const Tensor& zero_points) {
  const Shape grid{shape[0], ceil_div(shape[1], block)};
  const Term blocks = node.input(4).slice(0, 0, shape[1]);
  const auto real = [&](const Tensor& x) { return node.constant(converted(x, DataType::Float32)); };
  const Tensor zeros = !zero_points                  ? middle_zero_points(grid, bits)
                       : is_real(zero_points.type()) ? reshaped(zero_points, grid, "zero points")
                                                     : unpacked_zero_points(zero_points, grid, bits);
  return (real(codes_of(bytes, shape, bits, block)) - real(zeros).gather(1, blocks)) *
         real(reshaped(scales, grid, "scales")).gather(1, blocks);
}

Term lower_matmul_n_bits(Lowering& node) {
  const MatMul op{.allows_int8_input = node.integer("accuracy_level", 0) == 4};
  node.expect("weight_prepacked", 0);
  const Shape shape{read_positive(node, "N"), read_positive(node, "K")};
  const int64_t block = read_positive(node, "block_size");
  const int64_t bits = read_positive(node, "bits", 4);
  Term x = node.input(0);
  Tensor bytes = node.constant_input(1, "the weights");
  const Tensor scales = node.constant_input(2, "the scales");
  const Tensor zero_points = node.has_input(3) ? node.constant_input(3, "the zero points") : Tensor();
  Term weights;
  if (node.has_input(4)) {
    require(!conflict(x.dim(-1), shape[1]), "rows of shape ", x->shape, " do not have ", shape[1], " terms");
    const Ints order = order_by_block(node.constant_integers(4, "g_idx"), shape[1], block);
    if (order.empty()) {
      weights = dealt_weights(node, shape, bits, block, bytes, scales, zero_points).transpose({1, 0});
    } else if (!std::ranges::is_sorted(order)) {
      bytes = reordered(bytes, shape[0], bits, order);
      x = x.gather(-1, node.ints(order));
    }
  }
  if (!weights) weights = block_weights(node, shape, bits, block, bytes, scales, zero_points, {1, 0});
  return matrix_product(x, weights, {node.optional_input(5)}, op);
}

Term lower_gather_block_quantized(Lowering& node) {
  if (const NarrowType* narrow = node.binding(0).narrow; narrow && !narrow->is_integer()) {
    node.ignore("bits");
    const Term codes = node.input(0);
    const int64_t axis = codes.axis(node.integer("quantize_axis", 1));
    const int64_t block = node.integer("block_size", 128);
    const Term table = codes.then(Dequantize{axis, block ? block : codes.dim(axis).number()}, {node.input(2)});
    return table.gather(node.integer("gather_axis", 0), node.input(1));
  }
  Tensor numbers = node.constant_input(0, "the table");
  const Tensor scales = node.constant_input(2, "the scales");
  Tensor zero_points = node.has_input(3) ? node.constant_input(3, "the zero points") : Tensor();
  const int64_t axis = resolve_axis(node.integer("quantize_axis", 1), numbers.rank());
  const int64_t bits = read_positive(node, "bits", 4);
  require(!is_real(numbers.type()) && bit_width(numbers.data_type()) <= 8, "a table cannot be ", numbers.type());
  require(scales.rank() == numbers.rank(), "scales of shape ", scales.shape(), " do not suit shape ", numbers.shape());
  if (numbers.type() == DataType::UInt8) {
    numbers = unpacked(numbers, bits);
    zero_points = zero_points ? unpacked_zero_points(zero_points, scales.shape(), bits)
                              : middle_zero_points(scales.shape(), bits);
  } else if (!zero_points) {
    zero_points = filled(DataType::Int32, scales.shape(), 0);
  }
  const Term table =
      node.constant(with_blocks(numbers, scales, zero_points, axis, read_positive(node, "block_size", 128)));
  return table.gather(node.integer("gather_axis", 0), node.input(1)).cast(scales.type());
}

/// What the 16 codes stand for: in a float format of 4 bits, and as quantiles of a normal distribution.
constexpr float kCodeBooks[2][16] = {
    {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F,  //
     -0.0F, -1.0F / 192, -2.0F / 3, -1, -1.0F / 3, -0.5F, -1.0F / 6, -0.25F},
    {-1, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0,  //
     0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1}};

Term lower_matmul_bnb4(Lowering& node) {
  node.ignore("training_mode");
  const int64_t book = node.integer("quant_type");
  require(book == 0 || book == 1, "quant_type ", book, " is not defined");
  const int64_t block = read_positive(node, "block_size");
  const Shape shape{read_positive(node, "N"), read_positive(node, "K")};
  const int64_t count = element_count(shape);
  const Tensor bytes = reshaped(node.constant_input(1, "the weights"), {ceil_div(count, 2)}, "weights").contiguous();
  require(bytes.type() == DataType::UInt8, "packed numbers cannot be ", bytes.type());
  const Reals scales = reals(reshaped(node.constant_input(2, "the scales"), {ceil_div(count, block)}, "scales"));

  const Tensor weights(DataType::Float32, shape);
  for (int64_t i = 0; i < count; ++i) {
    const int code = bytes.data<uint8_t>()[i / 2] >> (i % 2 == 0 ? 4 : 0) & 15;
    weights.data<float>()[i] = kCodeBooks[book][code] * static_cast<float>(scales[i / block]);
  }
  return matrix_product(node.input(0),
                        node.constant(node.flag("transB", true) ? weights.permute(Ints{1, 0}) : weights));
}

constexpr Operator kOperators[] = {
    {"com.microsoft.GatherBlockQuantized", lower_gather_block_quantized, "a table of narrow floats is widened at load"},
    {"com.microsoft.MatMulBnb4", lower_matmul_bnb4, "the weights are float32 in memory"},
    {"com.microsoft.MatMulNBits", lower_matmul_n_bits},
};

}  // namespace

Term block_weights(Lowering& node, const Shape& shape, int64_t bits, int64_t block, const Tensor& bytes,
                   const Tensor& scales, const Tensor& zero_points, const Ints& order) {
  const Shape grid{shape[0], ceil_div(shape[1], block)};
  const Tensor codes = codes_of(bytes, shape, bits, block);
  const Tensor each = reshaped(scales, grid, "scales");
  if (zero_points && is_real(zero_points.type())) {
    // A type holds only whole zero points.
    const Values parameters{node.constant(each), node.constant(reshaped(zero_points, grid, "zero points"))};
    return node.constant(codes).then(Dequantize{1, block}, parameters).transpose(order);
  }
  const Tensor whole = zero_points ? unpacked_zero_points(zero_points, grid, bits) : middle_zero_points(grid, bits);
  return node.constant(with_blocks(codes, each, whole, 1, block).permute(order));
}

std::span<const Operator> block_quantized_operators() { return kOperators; }

}  // namespace ferrule::onnx
