#include "backends/cpu/conv/convolution.h"

#include "backends/cpu/conv/schedule.h"
#include "backends/cpu/conv/support.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/planar/planar.h"
#include "backends/cpu/sequence.h"
#include "backends/reference/reference_backend.h"
#include "base/cache.h"

namespace ferrule::cpu {
namespace {

int64_t window_height(const Node& node) {
  return node.as<Pool>() ? node.as<Pool>()->kernel[0] : node.input(kWeights)->shape[1].number();
}

int64_t weight_bytes(const Node& node) {
  return node.as<Pool>()
             ? 0
             : product(node.input(kWeights)->shape).number() * (node.input(0)->type == DataType::Float32 ? 4 : 2);
}

/// The next layer, if it is best run on bands of these layers' result.
const Node* next_in_pipeline(const std::deque<FusedLayer>& layers, const Draft& draft) {
  const Value* result = layers.back().epilogue().result();
  const Node* next = draft.free_reader(result);
  if (!next || layers.size() == kMostFusedLayers || next->input(0) != result ||
      !works_in_rings(layers.back().node(), draft))
    return nullptr;
  if ((!next->as<Conv>() && !next->as<Pool>()) || !layer_refusal(*next).empty() || !works_in_rings(*next, draft) ||
      prefers_planes(*next, draft))
    return nullptr;

  // Where strips meet, the lines that two windows share are made twice, by all the layers before.
  constexpr int kMostOverlaps = 2;
  int overlaps = window_height(*next) > 1 ? 1 : 0;
  int64_t weights = weight_bytes(*next);
  for (const FusedLayer& fused : layers) {
    overlaps += &fused != &layers[0] && window_height(fused.node()) > 1 ? 1 : 0;
    weights += weight_bytes(fused.node());
  }
  const Dim bytes = product(result->shape, 1, result->rank()) * size_of(result->type);
  const int64_t cache = core_cache_bytes();
  // A smaller tensor would stay in the cache anyway. Once a pipeline runs, a pointwise layer joins it at no cost.
  const bool repays = !bytes.known() || bytes.number() > cache / 2 || (layers.size() > 1 && window_height(*next) == 1);
  return repays && overlaps <= kMostOverlaps && weights <= cache / 4 ? next : nullptr;
}

void compile_pipeline(const Node& node, const Value* input, const Value* input_scales, Draft& draft) {
  draft.read(input, Layout::Rows);
  const auto layers = std::make_shared<std::deque<FusedLayer>>();
  layers->emplace_back(node, draft, draft.read(input_scales));
  while (const Node* next = next_in_pipeline(*layers, draft)) {
    draft.take(*next);
    layers->emplace_back(*next, draft);
  }
  const Epilogue& epilogue = layers->back().epilogue();
  if (epilogue.addend() != kAbsent) draft.compiled.inputs[epilogue.addend()].may_overwrite = true;
  draft.write(epilogue.result(), Layout::Rows);
  draft.compiled.inputs[0].prefers_skew = layers->front().prefers_skew();
  draft.compiled.outputs[0].prefers_skew = layers->back().prefers_skew();
  draft.compiled.plan = [layers](const Planning& planning) { return plan_layers(*layers, planning); };
  if (layers->front().needs_floats()) convert_operands_to_floats(draft);
}

/// The phases of a transposed convolution pad their input with zeros, which the operator never multiplies. Weights
/// that are not finite would make NaN of those, and so are left to the plain evaluation.
void compile_transposed(const Node& node, Draft& draft) {
  compile_layers(node, draft);
  const Value* weights = node.input(kWeights);
  if (!is_float(weights->type.data_type())) return;
  if (weights->data) {
    if (are_finite(weights->data)) return;
    draft.packed.clear();
    const auto never = [](const Planning& /*any*/) { return false; };
    return fall_back_unless(draft.compiled, never, "cpu: a weight is not finite");
  }
  const size_t position =
      std::ranges::find(draft.compiled.inputs, weights, &Operand::value) - draft.compiled.inputs.begin();
  draft.compiled.plan = [position,
                         whole = std::make_shared<const CompiledOp>(draft.compiled)](const Planning& planning) {
    Step step = whole->plan(planning);
    step.run = [position, fast = std::move(step.run), plain = plan_on_reference(*whole, planning, nullptr).run,
                given = planning.inputs[position]](const Call& call) {
      const Tensor bound =
          Tensor(given.type(), {}, call.inputs[position]).as_strided(given.shape(), given.strides(), 0);
      (are_finite(bound) ? fast : plain)(call);
    };
    return step;
  };
}

constexpr Operator kOperators[] = {
    {"Conv", layer_refusal, compile_in_best_layout<compile_layers>},
    {"ConvTranspose", layer_refusal, compile_in_best_layout<compile_transposed>},
    {"Pool", layer_refusal, compile_in_best_layout<compile_layers>},
};

}  // namespace

void compile_layers(const Node& node, Draft& draft) { compile_pipeline(node, node.input(0), nullptr, draft); }

bool compile_scaled_layers(const Node& node, Draft& draft) {
  const auto* binary = node.as<Binary>();
  const Value* result = node.output();
  const Node* conv = binary && binary->kind == BinaryKind::Mul ? draft.free_reader(result) : nullptr;
  if (!conv || conv->input(0) != result || result->type != DataType::Float32 || !repays_input_scales(*conv, draft))
    return false;
  for (const size_t k : {0, 1}) {
    const Value* input = node.input(k);
    const Value* scales = node.input(1 - k);
    if (input->type != result->type || scales->type != result->type || input->shape != result->shape ||
        scales->shape != Dims{result->shape[0], 1, 1, result->shape[3]}) {
      continue;
    }
    draft.take(*conv);
    compile_pipeline(*conv, input, scales, draft);
    return true;
  }
  return false;
}

Operators layer_operators() { return kOperators; }

}  // namespace ferrule::cpu
