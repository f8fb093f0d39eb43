#include "backends/cpu/layers/stage.h"

#include "backends/cpu/numbers.h"
#include "backends/cpu/sequence.h"
#include "ferrule/ops/matmul.h"

namespace ferrule::cpu {
namespace {

const Window* window_of(const Node& node) {
  if (const auto* conv = node.as<Conv>()) return &conv->window;
  if (const auto* transposed = node.as<ConvTranspose>()) return &transposed->window;
  return node.as<Pool>() ? &node.as<Pool>()->window : nullptr;
}

size_t channel_axis(const Node& node) { return node.as<Conv>() ? 0 : node.input(kWeights)->rank() - 1; }

int64_t kernel_size(const Node& node, size_t axis) {
  return node.as<Pool>() ? node.as<Pool>()->kernel[axis] : node.input(kWeights)->shape[axis + 1].number();
}

bool is_pointwise(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.input == axis.output;
}

/// The one spatial axis that matters, if the node has no other or the other has size 1 throughout.
std::optional<size_t> lone_axis(const Node& node) {
  if (node.input(0)->rank() == 3) return 0;
  for (const size_t idle : {1, 0}) {
    const Window& window = *window_of(node);
    const bool is_unit = node.input(0)->shape[idle + 1] == 1 && node.output()->shape[idle + 1] == 1;
    if (is_unit && kernel_size(node, idle) == 1 && window.pad_begin(idle) == 0 && !node.as<ConvTranspose>())
      return 1 - idle;
  }
  return std::nullopt;
}

FilterShape filter_shape(const Node& node) {
  const Shape weights = to_shape(node.input(kWeights)->shape);
  const Window* window = window_of(node);
  if (!window) return {1, weights[weights.size() - 2], weights.back(), 1, 1, 1, 1, true};
  const auto* conv = node.as<Conv>();
  const int64_t groups = conv ? conv->groups : node.as<ConvTranspose>()->groups;
  FilterShape shape{groups, conv ? weights.back() : weights[0] / groups, conv ? weights[0] / groups : weights.back()};
  const std::optional<size_t> lone = lone_axis(node);
  shape.height = kernel_size(node, lone.value_or(0));
  shape.y_dilation = window->dilation(lone.value_or(0));
  shape.width = lone ? 1 : kernel_size(node, 1);
  shape.x_dilation = lone ? 1 : window->dilation(1);
  shape.is_one_column = lone.has_value();
  return shape;
}

bool has_winograd_window(const Node& node) {
  const auto* conv = node.as<Conv>();
  const auto fits = [&](size_t axis) {
    return kernel_size(node, axis) == 3 && conv->window.stride(axis) == 1 && conv->window.dilation(axis) == 1;
  };
  return conv && conv->groups == 1 && node.input(0)->rank() == 4 && fits(0) && fits(1);
}

struct LayerChoice {
  std::function<std::unique_ptr<const Layer>(const LayerRecipe&)> make;
  /// Whether its kernel can add a residual.
  bool adds = false;
  bool is_depthwise = false;
};

LayerChoice choose_layer(const Node& node, const LayerRecipe& recipe) {
  const Window* window = window_of(node);
  if (!window || recipe.input_scales != kAbsent) return {make_dense_layer, true};
  if (node.as<ConvTranspose>()) {
    const int64_t x_stride = recipe.shape.is_one_column ? 1 : window->stride(1);
    return {[=](const LayerRecipe& whole) { return make_transposed_layer(whole, window->stride(0), x_stride); }};
  }
  if (suits_depthwise_layer(recipe)) {
    return {[=](const LayerRecipe& whole) { return make_depthwise_layer(whole, *window); }, false, true};
  }

  const auto size = [&](size_t axis, int64_t guess) {
    const Dim dim = node.output()->shape[axis];
    return dim.known() ? std::min<int64_t>(dim.number(), 1 << 20) : guess;
  };
  const size_t last = lone_axis(node).value_or(1);
  const int64_t stride = window->stride(last);
  if (const int64_t pixels = best_widening(recipe, stride, size(last + 1, 255)); pixels > 1) {
    return {[=](const LayerRecipe& whole) { return make_widened_layer(whole, stride, pixels); }};
  }
  if (const int tile =
          has_winograd_window(node) ? best_winograd_tile(recipe, size(0, 1), size(1, 28), size(2, 28)) : 0) {
    return {[=](const LayerRecipe& whole) { return make_winograd_layer(whole, tile); }, true};
  }
  return {make_dense_layer, true};
}

bool is_constant(const Value* value) { return !value || value->data; }
Tensor data_of(const Value* value) { return value ? value->data : Tensor(); }

bool has_constant_filters(const Node& node) {
  return is_constant(node.input(kWeights)) && is_constant(node.input(kBias)) &&
         is_constant(node.input(kWeightZeroPoint));
}

/// Whether each zero point holds for some rows in turn, which for a convolution are whole images.
bool zero_points_follow_rows(const Node& node) {
  const Value* zero_points = node.input(kInputZeroPoint);
  if (!zero_points || product(zero_points->shape) == 1) return true;
  const Dims& input = node.input(kInput)->shape;
  if (zero_points->rank() != input.size()) return false;
  const size_t most = node.as<MatMul>() ? input.size() - 1 : 1;
  size_t axis = 0;
  while (axis < most && zero_points->shape[axis] == input[axis]) ++axis;
  return product(zero_points->shape, axis, input.size()) == 1;
}

}  // namespace

bool Stage::has_short_steps(const Node& node) {
  const Window* window = window_of(node);
  if (!window) return true;
  const auto is_short = [](int64_t step) { return step <= 1 << 16; };
  const auto are_short = [&](const Ints* steps) { return std::ranges::all_of(*steps, is_short); };
  return std::ranges::all_of(std::array{&window->strides, &window->dilations}, are_short);
}

std::string Stage::refusal(const Node& node) {
  if (!has_short_steps(node)) return "a stride or a dilation is too large";
  if (window_of(node) && node.input(0)->rank() > 4) return "it has no such kernel for more than two spatial axes";
  if (const auto* pool = node.as<Pool>()) {
    const ElementType& type = node.input(0)->type;
    if (!node.input(0)->shape.back().known()) return "the number of channels is not fixed";
    if (std::ranges::any_of(pool->kernel, [](int64_t size) { return size > 1 << 16; }))
      return "the window is too large";
    const bool is_plain_byte = size_of(type) == 1 && !is_real(type) && type != DataType::Bool;
    return is_plain_byte && type == node.output()->type ? "" : refusal_unless_like_floats(node);
  }
  const Dims& weights = node.input(kWeights)->shape;
  if (!all_known(weights) || product(weights) == 0) return "the shape of the weights is not fixed";
  if (node.as<MatMul>() && product(weights, 0, weights.size() - 2) != 1) return "the weights have a batch";
  if (!zero_points_follow_rows(node)) return "the zero points vary within a sum";
  if (const auto* transposed = node.as<ConvTranspose>()) {
    const Window& window = transposed->window;
    const int64_t phases = window.stride(0) * (weights.size() == 4 ? window.stride(1) : 1);
    if (phases > 1024 || node.input(kInputZeroPoint) || node.input(kWeightZeroPoint)) return "it has no such kernel";
  }
  return product_refusal(node, channel_axis(node));
}

bool Stage::works_in_rings(const Node& node) {
  if ((!node.as<Conv>() && !node.as<Pool>()) || node.input(0)->rank() != 4 || lone_axis(node)) return false;
  const ElementType& input = node.input(0)->type;
  const ElementType& output = node.output()->type;
  if (node.as<Pool>()) return is_coded(input) && input == output;
  const ProductKind kind(node, 0);
  return has_constant_filters(node) && !has_winograd_window(node) && kind.input == input && kind.output == output &&
         !kind.zero_points_vary;
}

bool Stage::repays_input_scales(const Node& node, const Draft& draft) {
  if (!node.as<Conv>() || !refusal(node).empty() || !works_in_rings(node) || draft.fusion.options.may_halve_floats)
    return false;
  const FilterShape shape = filter_shape(node);
  const Dim pixels = product(node.output()->shape, 1, 3);
  return node.input(kWeights)->type == DataType::Float32 && shape.groups * shape.height * shape.width == 1 &&
         (!pixels.known() || pixels.number() >= 4 * shape.outputs);
}

Stage::Stage(const Node& node, Draft& draft, size_t input_scales) : node_(node), input_scales_(input_scales) {
  node.as<Pool>() ? compile_pool(*node.as<Pool>(), draft) : compile_product(draft);
  if (window_of(node) && lone_axis(node)) line_ = keeps_channels_apart_ ? Line::Across : Line::Down;
}

void Stage::compile_pool(const Pool& pool, Draft& draft) {
  ElementType input = node_.input(0)->type;
  ElementType output = node_.output()->type;
  const bool averages = pool.kind == PoolKind::Average;
  needs_floats_ = input == DataType::Float16 || output == DataType::Float16 || (!averages && input != output);
  if (needs_floats_) {
    input = output = DataType::Float32;
    epilogue_.emplace(node_.output());
  } else {
    epilogue_.emplace(node_.output(), Epilogue::Abilities{.clamps = averages && is_quantized(output)}, draft);
  }
  keeps_channels_apart_ = true;
  layer_ =
      make_pool_layer(draft.kernels, pool, input, node_.input(0)->shape.back().number(), output, epilogue_->finish());
}

void Stage::compile_product(Draft& draft) {
  ProductKind& kind = kind_.emplace(node_, channel_axis(node_));
  if (kind.is_real()) draft.kernel.denormals = Denormals::Flush;
  kind.may_halve = draft.fusion.options.may_halve_floats;
  std::optional<Filters> filters;
  if (has_constant_filters(node_)) {
    filters.emplace(kind, by_channel(node_.input(kWeights)->data), output_channels(), data_of(node_.input(kBias)),
                    data_of(node_.input(kWeightZeroPoint)), Packer{draft.fusion.options.threads});
  } else {
    if (const Tensor& weights = node_.input(kWeights)->data) {
      // A view of weights with many scales would copy those.
      constant_weights_ =
          by_channel(kind.is_real() && !is_uniform(weights.type()) ? converted(weights, DataType::Float32) : weights);
    }
    for (const size_t k : {kWeights, kBias, kWeightZeroPoint}) {
      if (!is_constant(node_.input(k))) operands_[k] = draft.read(node_.input(k));
    }
  }
  if (kind.zero_points_vary) operands_[kInputZeroPoint] = draft.read(node_.input(kInputZeroPoint));

  LayerRecipe recipe{draft.kernels, kind, filter_shape(node_), filters ? &*filters : nullptr, {}, input_scales_};
  const LayerChoice choice = choose_layer(node_, recipe);
  keeps_channels_apart_ = choice.is_depthwise;
  needs_floats_ = kind.input != node_.input(kInput)->type || kind.output != node_.output()->type;
  if (needs_floats_) {
    epilogue_.emplace(node_.output());
  } else {
    epilogue_.emplace(node_.output(), Epilogue::Abilities{choice.adds, true}, draft);
  }
  recipe.finish = epilogue_->finish();
  layer_ = choice.make(recipe);
  if (!filters) return;
  packed_ = draft.allocate_weights(layer_->packed_bytes());
  // The layers that can add are the plain ones, which pass over their weights once.
  if (choice.adds) filters->packer.on_packed = draft.fusion.options.on_packed;
  layer_->pack(*filters, packed_.memory.get());
  draft.packed.push_back(node_.input(kWeights)->data);
}

int64_t Stage::output_channels() const {
  const FilterShape shape = filter_shape(node_);
  return shape.groups * shape.outputs;
}

Tensor Stage::by_channel(const Tensor& given) const {
  const Shape& shape = given.shape();
  const size_t rank = shape.size();
  Tensor weights = kind_->is_real() ? given : given.reinterpret(given.data_type());
  if (node_.as<Conv>()) return weights;
  if (node_.as<MatMul>()) {
    const Tensor matrix = rank == 2 ? weights : weights.reshape({shape[rank - 2], shape.back()});
    return matrix.permute(Shape{1, 0});
  }
  // From [groups * inputs, taps..., outputs] to [groups, outputs, taps, inputs].
  const int64_t groups = node_.as<ConvTranspose>()->groups;
  if (!is_uniform(weights.type())) weights = converted(weights, DataType::Float32);
  return weights.reshape({groups, shape[0] / groups, product(shape, 1, rank - 1), shape.back()})
      .permute(Shape{0, 3, 2, 1});
}

int64_t Stage::packing_bytes() const {
  return round_up(layer_->packed_bytes(), kAlignment) + Filters::scratch_bytes(output_channels()) +
         layer_->packing_bytes();
}

void Stage::pack(const Call& call, std::span<const Tensor> operands, int threads, std::byte* scratch) const {
  const auto operand = [&](size_t k) {
    const size_t position = operands_[k];
    if (position == kAbsent) return data_of(node_.input(k));
    return Tensor(operands[position].type(), operands[position].shape(), call.inputs[position]);
  };
  ScratchStack stack(std::span(scratch, packing_bytes()).subspan(round_up(layer_->packed_bytes(), kAlignment)));
  const Filters filters(*kind_, constant_weights_ ? constant_weights_ : by_channel(operand(kWeights)),
                        output_channels(), operand(kBias), operand(kWeightZeroPoint), {threads, &stack});
  layer_->pack(filters, scratch);
}

Geometry Stage::geometry(const Shape& input, const Shape& output, bool alone) const {
  const auto axis = [&](size_t a) {
    const auto* transposed = node_.as<ConvTranspose>();
    if (!transposed) return window_of(node_)->along(a, input[a + 1], kernel_size(node_, a));
    WindowAxis forward = transposed->along(a, input[a + 1], kernel_size(node_, a), output[a + 1]);
    std::swap(forward.input, forward.output);
    return forward;
  };
  Geometry geometry{input[0], pointwise_axis(1), pointwise_axis(1), input.back(), output.back()};
  if (line_ != Line::No) {
    (line_ == Line::Down ? geometry.y : geometry.x) = axis(lone_axis(node_).value_or(0));
  } else if (window_of(node_)) {
    geometry.y = axis(0);
    geometry.x = axis(1);
  }
  if (alone && input_scales_ == kAbsent && !keeps_channels_apart_ && is_pointwise(geometry.y) &&
      is_pointwise(geometry.x)) {
    geometry.images = 1;
    geometry.y = pointwise_axis(product(output, 0, output.size() - 1));
    geometry.x = pointwise_axis(1);
  }
  return geometry;
}

double Stage::flops(const Geometry& geometry) const {
  if (!kind_) return 0;
  const int64_t pixels =
      node_.as<ConvTranspose>() ? geometry.y.input * geometry.x.input : geometry.y.output * geometry.x.output;
  return 2 * static_cast<double>(geometry.images * pixels) *
         static_cast<double>(product(node_.input(kWeights)->shape).number());
}

}  // namespace ferrule::cpu
