#include "ops/convolution.h"
#include "ferrule/ops/movement.h"
#include "formats/onnx/lowering/shared.h"
#include "formats/onnx/operators.h"

namespace ferrule::onnx {
namespace {

/// The attribute only repeats what the weights say.
void check_kernel_shape(Lowering& node, Term weights) {
  const Ints kernel = node.integers("kernel_shape");
  bool agrees = kernel.empty() || kernel.size() + 2 == weights.rank();
  for (size_t a = 0; agrees && a < kernel.size(); ++a) agrees = !conflict(kernel[a], weights->shape[a + 2]);
  require(agrees, "kernel_shape ", kernel, " does not suit weights of shape ", weights->shape);
}

size_t spatial_rank_of(Term x) {
  require(x.rank() >= 3, "shape ", x->shape, " has no spatial axis");
  return x.rank() - 2;
}

Term lower_conv(Lowering& node) { return convolution(node, node.input(0), node.input(1), {node.optional_input(2)}); }

Term lower_conv_transpose(Lowering& node) {
  const Term x = node.input(0);
  const Term weights = node.input(1);
  const size_t spatial_rank = spatial_rank_of(x);
  check_kernel_shape(node, weights);
  const ConvTranspose op{read_window(node, spatial_rank), node.integer("group", 1), node.integers("output_padding")};
  Values operands{weights.channels_last(), node.optional_input(2)};
  Ints sizes = node.integers("output_shape");
  if (sizes.size() == x.rank()) sizes.erase(sizes.begin(), sizes.begin() + 2);  // Some list the batch and channels too.
  if (!sizes.empty()) {
    operands.resize(ConvTranspose::kOutputSizes - 1);
    operands.push_back(node.ints(sizes));
  }
  return x.channels_last().then(op, operands).channels_first();
}

Term lower_causal_conv(Lowering& node) {
  const Term x = node.input(0);
  const Term weights = node.input(1);
  node.expect("ndim", 1);
  require(x.rank() == 3 && weights.rank() == 3, "the input and the weights must have 3 axes");
  const int64_t dilation = node.integer("dilation", 1);
  require(dilation >= 1, "the dilation ", dilation, " is not positive");
  const Term history = (weights.size(2) - 1.0) * node.ints({dilation});
  const Term padded =
      node.has_input(3) ? node.input(3).concat(2, {x}) : x.then(Pad{{2}}, {history.concat(0, {node.ints({0})})});
  node.set_output(1, padded.slice(2, x.size(2), padded.size(2)));
  const Conv conv{{.dilations = {dilation}}, weights.dim(0).number()};
  const Values filters{weights.channels_last(), node.optional_input(2)};
  // A window does not fit the history alone, so a chunk that may be empty gets a spare sample.
  const bool may_be_empty = !conflict(x.dim(2), 0);
  const Term samples = may_be_empty ? padded.then(Pad{{2}}, {node.ints({0, 1})}) : padded;
  Term y = samples.channels_last().then(conv, filters).channels_first();
  if (may_be_empty) y = y.slice(2, node.ints({0}), x.size(2)).reshape(x.sizes());
  const bool activates = node.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}});
  return activates ? y.unary(UnaryKind::Silu) : y;
}

Term lower_fused_conv(Lowering& node) {
  const Term y = node.has_input(3) ? lower_conv(node) + node.input(3) : lower_conv(node);
  std::vector<float> parameters = node.reals("activation_params");
  parameters.resize(2);
  return fused_activation(node, y, parameters[0], parameters[1]);
}

constexpr Operator kOperators[] = {
    {"CausalConvWithState", lower_causal_conv},
    {"Conv", lower_conv},
    {"ConvTranspose", lower_conv_transpose},
    {"com.microsoft.CausalConvWithState", lower_causal_conv, "as the standard operator"},
    {"com.microsoft.FusedConv", lower_fused_conv},
};

}  // namespace

Window read_window(Lowering& node, size_t spatial_rank) {
  using enum Padding;
  Window window{.strides = node.integers("strides"), .dilations = node.integers("dilations")};
  window.padding = node.choice<Padding>("auto_pad", {{"NOTSET", Explicit},
                                                     {"", Explicit},
                                                     {"VALID", Explicit},
                                                     {"SAME_UPPER", SameUpper},
                                                     {"SAME_LOWER", SameLower}});
  const Ints pads = node.integers("pads");
  require(pads.empty() || pads.size() == 2 * spatial_rank, "pads ", pads, " do not suit ", spatial_rank,
          " spatial axes");
  if (window.padding == Explicit && node.string("auto_pad", "") != "VALID") {
    window.pads_begin.assign(pads.begin(), pads.begin() + std::ssize(pads) / 2);
    window.pads_end.assign(pads.begin() + std::ssize(pads) / 2, pads.end());
  }
  window.check(spatial_rank);
  return window;
}

Term convolution(Lowering& node, Term x, Term weights, Values more) {
  check_kernel_shape(node, weights);
  const Conv conv{read_window(node, spatial_rank_of(x)), node.integer("group", 1)};
  more.insert(more.begin(), weights.channels_last());
  return x.channels_last().then(conv, std::move(more)).channels_first();
}

std::span<const Operator> convolution_operators() { return kOperators; }

}  // namespace ferrule::onnx
