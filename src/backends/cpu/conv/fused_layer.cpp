#include "backends/cpu/conv/fused_layer.h"

#include "backends/cpu/conv/node_shapes.h"
#include "backends/cpu/conv/support.h"
#include "backends/cpu/conv/tied_table.h"
#include "backends/cpu/numbers.h"
#include "base/budget.h"

namespace ferrule::cpu {
namespace {

bool is_pointwise(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.input == axis.output;
}

bool is_constant(const Value* value) { return !value || value->data; }
Tensor data_of(const Value* value) { return value ? value->data : Tensor(); }

}  // namespace

FusedLayer::FusedLayer(const Node& node, Draft& draft, size_t input_scales) : node_(node), input_scales_(input_scales) {
  if (const auto* pool = node.as<Pool>()) {
    compile_pool(*pool, draft);
  } else {
    compile_product(draft);
  }
  if (window_of(node) && lone_axis(node)) line_ = keeps_channels_apart_ ? Line::Across : Line::Down;
}

void FusedLayer::compile_pool(const Pool& pool, Draft& draft) {
  ElementType input = node_.input(0)->type;
  ElementType output = node_.output()->type;
  const bool averages = pool.kind == PoolKind::Average;
  needs_floats_ = input == DataType::Float16 || output == DataType::Float16 || (!averages && input != output);
  if (needs_floats_ && !keeps_halves(node_, draft)) {
    input = output = DataType::Float32;
    epilogue_.emplace(node_.output());
  } else {
    needs_floats_ = false;
    epilogue_.emplace(node_.output(), Epilogue::Abilities{.clamps = averages && is_quantized(output)}, draft);
  }
  keeps_channels_apart_ = true;
  form_ = std::make_shared<const Form>(Form{make_pool_layer(
      draft.kernels, pool, input, node_.input(0)->shape.back().number(), output, epilogue_->output_stage())});
}

void FusedLayer::compile_product(Draft& draft) {
  ProductKind& kind = kind_.emplace(node_, channel_axis(node_));
  if (kind.is_real()) draft.compiled.denormals = Denormals::Flush;
  kind.allows_16_bit = draft.fusion.options.allows_16_bit_floats;
  if (keeps_halves(node_, draft)) {
    kind.input = node_.input(kInput)->type;
    kind.output = node_.output()->type;
  }
  std::optional<Filters> filters;
  if (has_constant_filters(node_)) {
    filters.emplace(kind, by_output_channel(node_, *kind_, node_.input(kWeights)->data), output_channels(),
                    data_of(node_.input(kBias)), data_of(node_.input(kWeightZeroPoint)),
                    Packer{draft.fusion.options.threads});
  } else {
    if (const Tensor& weights = node_.input(kWeights)->data) {
      // A view of weights with many scales would copy those.
      constant_weights_ = by_output_channel(
          node_, *kind_,
          kind.is_real() && !is_uniform(weights.type()) ? converted(weights, DataType::Float32) : weights);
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
    epilogue_.emplace(node_.output(), Epilogue::Abilities{choice.is_plain, true}, draft);
  }
  recipe.output_stage = epilogue_->output_stage();
  if (!filters) {
    form_ = std::make_shared<const Form>(Form{choice.make(recipe)});
    return draft.note_slow_path("its weights are not constant, and are packed in each run");
  }
  if (choice.others.empty() || kind.is_real()) {
    pack_at_load(choice, recipe, *filters, draft);
  } else {
    draft.compiled.weight_bytes += node_.input(kWeights)->data.byte_size();
  }
  if (choice.others.empty()) return;
  // A plan has no budget of its own, so the load pays for every form that plans may come to hold.
  if (!kind.is_real()) spend_weight_bytes(choice.make(recipe)->packed_bytes());
  for (const MakeLayer& make : choice.others) spend_weight_bytes(make(recipe)->packed_bytes());
  forms_ = std::make_shared<const LayerForms>(node_, recipe, choice, form_, draft.fusion.options.threads);
  draft.compiled.later_weight_bytes = [forms = forms_] { return forms->later_bytes(); };
}

void FusedLayer::pack_at_load(const LayerChoice& choice, const LayerRecipe& recipe, Filters& filters, Draft& draft) {
  Form form{choice.make(recipe)};
  form.packed = draft.allocate_weights(form.layer->packed_bytes());
  TiedTable* tied = find_tied_table(node_, draft);
  const int uses = tied ? 1 + tied->embeddings : 1;
  if (const auto& on_packed = draft.fusion.options.on_packed; on_packed && choice.is_plain) {
    filters.on_packed = [&on_packed, uses](const Tensor& part) {
      for (int use = 0; use < uses; ++use) on_packed(part);
    };
  }
  form.layer->pack(filters, form.packed.memory.get());
  draft.packed.insert(draft.packed.end(), uses, node_.input(kWeights)->data);
  if (const char* reason = form.layer->slow_path(form.packed.memory.get())) draft.note_slow_path(reason);
  form_ = std::make_shared<const Form>(std::move(form));
  if (tied) tied->form = form_;
}

std::shared_ptr<const Form> FusedLayer::form_for(const Geometry& geometry) const {
  return forms_ ? forms_->for_sizes({geometry.images, geometry.y.output, geometry.x.output}) : form_;
}

int64_t FusedLayer::output_channels() const {
  const FilterShape shape = filter_shape(node_);
  return shape.groups * shape.outputs;
}

int64_t FusedLayer::packing_bytes() const {
  return round_up(form_->layer->packed_bytes(), kAlignment) + Filters::scratch_bytes(output_channels()) +
         form_->layer->packing_bytes();
}

void FusedLayer::pack(const Call& call, std::span<const Tensor> operands, int threads, std::byte* scratch) const {
  const auto operand = [&](size_t k) {
    const size_t position = operands_[k];
    if (position == kAbsent) return data_of(node_.input(k));
    return Tensor(operands[position].type(), operands[position].shape(), call.inputs[position]);
  };
  ScratchStack stack(std::span(scratch, packing_bytes()).subspan(round_up(form_->layer->packed_bytes(), kAlignment)));
  const Filters filters(*kind_,
                        constant_weights_ ? constant_weights_ : by_output_channel(node_, *kind_, operand(kWeights)),
                        output_channels(), operand(kBias), operand(kWeightZeroPoint), {threads, &stack});
  form_->layer->pack(filters, scratch);
}

Geometry FusedLayer::geometry(const Shape& input, const Shape& output, bool alone) const {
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

double FusedLayer::flops(const Geometry& geometry) const {
  if (!kind_) return 0;
  const int64_t pixels =
      node_.as<ConvTranspose>() ? geometry.y.input * geometry.x.input : geometry.y.output * geometry.x.output;
  return 2 * static_cast<double>(geometry.images * pixels) *
         static_cast<double>(product(node_.input(kWeights)->shape).number());
}

}  // namespace ferrule::cpu
