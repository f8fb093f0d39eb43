// Convolutions, matrix products and pools.

#include <algorithm>

#include "base/fail.h"
#include "formats/onnx/export/exporter.h"
#include "ops/convolution.h"
#include "ops/definitions.h"
#include "ops/pooling.h"
#include "ops/product.h"
#include "tensor/types.h"

namespace ferrule::onnx::writing {
namespace {

Ints kernel_of(const Node& node) {
  const Shape weights = to_shape(node.input(kWeights)->shape);
  return {weights.begin() + 1, weights.end() - 1};
}

/// Padding is written out where the sizes allow, since engines refuse `auto_pad` beside dilations.
Attributes window_attributes(const Window& window, const Dims& input, const Ints& kernel) {
  Attributes attributes{{"kernel_shape", kernel}, {"strides", window.strides}};
  if (std::ranges::any_of(window.dilations, [](int64_t step) { return step != 1; })) {
    attributes.push_back({"dilations", window.dilations});
  }
  Ints pads(2 * kernel.size());
  for (size_t a = 0; a < kernel.size(); ++a) {
    const Dim size = input[a + 1];
    if (window.padding != Padding::Explicit && window.stride(a) > 1 && !size.known()) {
      attributes.push_back({"auto_pad", window.padding == Padding::SameUpper ? "SAME_UPPER" : "SAME_LOWER"});
      return attributes;
    }
    const WindowAxis way = window.along(a, size.known() ? size.number() : kernel[a] * window.dilation(a), kernel[a]);
    pads[a] = way.pad_begin;
    pads[kernel.size() + a] = way.pad_end;
  }
  attributes.push_back({"pads", pads});
  return attributes;
}

bool is_integer_product(const Node& node) { return !is_real(node.input(kInput)->type); }

/// Whether ConvInteger or MatMulInteger, as engines implement them, can take the operands.
bool has_integer_operator(const Node& node) {
  const auto is_one = [](const Value* zero_points) { return !zero_points || product(zero_points->shape) == 1; };
  return bit_width(node.input(kInput)->type.data_type()) == 8 &&
         bit_width(node.input(kWeights)->type.data_type()) == 8 && is_one(node.input(kInputZeroPoint)) &&
         is_one(node.input(kWeightZeroPoint));
}

/// Without its bias. Where ONNX has no operator for the zero points, they are subtracted in `wide`.
Wire integer_product(Exporter& out, std::string_view op, const Ints& layout, const Attributes& attributes,
                     DataType wide) {
  if (has_integer_operator(out.node())) {
    const auto one = [&](size_t index) {
      return out.node().input(index) ? out.add("Reshape", {out.stored(index), out.ints({})}) : Wire();
    };
    const Wires operands{out.stored(kInput, layout), out.stored(kWeights, layout), one(kInputZeroPoint),
                         one(kWeightZeroPoint)};
    return out.add(text(op, "Integer"), operands, attributes, DataType::Int32);
  }
  const auto centered = [&](size_t index, size_t zero_points) {
    const Wire x = out.cast(out.stored(index, layout), wide);
    return out.node().input(zero_points) ? out.add("Sub", {x, out.cast(out.stored(zero_points, layout), wide)}) : x;
  };
  const Wires operands{centered(kInput, kInputZeroPoint), centered(kWeights, kWeightZeroPoint)};
  return out.cast(out.add(op, operands, attributes), out.node().output()->type.data_type());
}

Wire plus_bias(Exporter& out, const Wire& sums, const Ints& layout) {
  return out.node().input(kBias) ? out.add("Add", {sums, out.cast(out.input(kBias, layout), sums.type)}) : sums;
}

void require_real(const Node& node) {
  require(!is_integer_product(node) && is_real(node.input(kWeights)->type), "ONNX has no such product of integers");
}

void matmul(Exporter& out) {
  const Node& node = out.node();
  if (is_integer_product(node)) {
    return out.set(plus_bias(out, integer_product(out, "MatMul", {}, {}, node.output()->type.data_type()), {}));
  }
  require_real(node);
  // A Gemm takes its bias ahead of the rounding, and its weights as exporters store them.
  if (node.input(kBias) && node.output()->rank() == 2) {
    const Value* weights = node.input(kWeights);
    const bool transposed =
        weights->producer ? out.layout(kWeights)[0] == 1 : weights->data && !weights->data.is_contiguous();
    const Wires operands{out.input(kInput), out.input(kWeights, transposed ? Ints{1, 0} : Ints{}), out.input(kBias)};
    return out.set(out.add("Gemm", operands, {{"transB", transposed}}));
  }
  out.set(plus_bias(out, out.add("MatMul", {out.input(kInput), out.input(kWeights)}), {}));
}

void conv(Exporter& out) {
  const Node& node = out.node();
  const Conv& op = out.op<Conv>();
  require(!op.window.ceil, "ONNX's convolutions have no window that overhangs");
  const Ints layout = channels_first(node.output()->rank());
  Attributes attributes = window_attributes(op.window, node.input(kInput)->shape, kernel_of(node));
  attributes.push_back({"group", op.groups});
  if (is_integer_product(node)) {
    return out.set(plus_bias(out, integer_product(out, "Conv", layout, attributes, DataType::Float32), layout), layout);
  }
  require_real(node);
  out.set(out.add("Conv", {out.input(kInput, layout), out.input(kWeights, layout), out.input(kBias)}, attributes),
          layout);
}

void conv_transpose(Exporter& out) {
  const Node& node = out.node();
  const ConvTranspose& op = out.op<ConvTranspose>();
  require_real(node);
  const WindowAxes axes = transposed_axes(node);
  Ints pads(2 * axes.size());
  Ints extra;
  for (size_t a = 0; a < axes.size(); ++a) {
    pads[a] = axes[a].pad_begin;
    pads[axes.size() + a] = std::max<int64_t>(axes[a].pad_end, 0);
    extra.push_back(std::max<int64_t>(-axes[a].pad_end, 0));
    require(extra[a] < std::max(axes[a].stride, axes[a].dilation), "its output is longer than ONNX allows");
  }
  const Ints layout = channels_first(node.output()->rank());
  out.set(out.add("ConvTranspose", {out.input(kInput, layout), out.input(kWeights, layout), out.input(kBias)},
                  {{"kernel_shape", kernel_of(node)},
                   {"strides", op.window.strides},
                   {"dilations", op.window.dilations},
                   {"pads", pads},
                   {"output_padding", extra},
                   {"group", op.groups}}),
          layout);
}

void pool(Exporter& out) {
  const Pool& op = out.op<Pool>();
  const Ints layout = channels_first(out.node().output()->rank());
  Attributes attributes = window_attributes(op.window, out.node().input(0)->shape, op.kernel);
  const bool averages = op.kind == PoolKind::Average;
  if (averages && std::ranges::count(attributes, "dilations", &Attribute::name) > 0) out.need_opset(19);
  if (averages) attributes.push_back({"count_include_pad", op.count_padding});
  attributes.push_back({"ceil_mode", op.window.ceil && op.window.padding == Padding::Explicit});
  out.set(out.add(averages ? "AveragePool" : "MaxPool", {out.input(0, layout)}, attributes), layout);
}

constexpr Rule kRules[] = {{"MatMul", matmul}, {"Conv", conv}, {"ConvTranspose", conv_transpose}, {"Pool", pool}};

}  // namespace

Rules product_rules() { return kRules; }

}  // namespace ferrule::onnx::writing
