#include "backends/cpu/cpu_backend.h"

#include <algorithm>

#include "backends/cpu/copy.h"
#include "backends/cpu/half_activations.h"
#include "backends/cpu/kernel_set.h"
#include "backends/cpu/operators.h"
#include "backends/reference/reference_backend.h"
#include "base/made_once.h"

namespace ferrule {
namespace cpu {
namespace {

/// Several families may have an operator. This is the first that takes the node, or else the first that refuses it.
const Operator* find_operator(const Node& node) {
  const Operator* refuser = nullptr;
  for (const auto family : {elementwise_operators,      layer_operators,     matmul_operators,      row_operators,
                            reduction_operators,        resize_operators,    movement_operators,    attention_operators,
                            quantization_operators,     recurrent_operators, indexing_operators,    selection_operators,
                            accumulation_operators,     fourier_operators,   suppression_operators, view_operators,
                            scaling_operators,          volume_operators,    sampling_operators,    gradient_operators,
                            rotary_operators,           embedding_operators, cache_operators,       expert_operators,
                            linear_attention_operators, tree_operators}) {
    for (const Operator& candidate : family()) {
      if (candidate.name != node.op.name()) continue;
      if (candidate.refusal(node).empty()) return &candidate;
      if (!refuser) refuser = &candidate;
    }
  }
  return refuser;
}

/// Sums over nothing are too rare to repay every kernel's care, so the plain evaluation takes them.
void leave_out_empty_inputs(CompiledOp& compiled) {
  const auto has_no_empty_input = [](const Planning& planning) {
    return std::ranges::none_of(planning.inputs, [](const Tensor& input) { return input.size() == 0; });
  };
  fall_back_unless(compiled, has_no_empty_input, "cpu: an input is empty");
}

class CpuBackend final : public Backend {
 public:
  /// The kernels are asked for on first use, as even making their table may need the instruction set.
  explicit CpuBackend(std::function<const Kernels&()> kernels) : kernels_(std::move(kernels)) {}

  std::string_view name() const override { return "cpu"; }

  std::string refusal(const Node& node) const override {
    const Operator* found = find_operator(node);
    if (!found) return "it has no kernel for this operator";
    for (const Value* input : node.inputs) {
      if (input && input->data && input->data.size() == 0) return "a constant input is empty";
    }
    return found->refusal(node);
  }

  std::vector<CompiledOp> compile(const Subgraph& subgraph, const CompileOptions& options) const override {
    Fusion fusion(kernels_(), subgraph, options);
    std::vector<CompiledOp> ops;
    for (const Node* node : subgraph.nodes) {
      if (!fusion.is_free(node)) continue;
      Draft draft(fusion);
      draft.take(*node);
      find_operator(*node)->compile(*node, draft);
      if (options.on_packed) std::ranges::for_each(draft.packed, options.on_packed);
      if (!draft.takes_empty_inputs) leave_out_empty_inputs(draft.compiled);
      ops.push_back(std::move(draft.compiled));
    }
    std::erase_if(ops, [&](const CompiledOp& compiled) { return fusion.taken_over.contains(compiled.nodes.back()); });
    // A fused kernel runs where its last node did, when all that it reads is ready.
    std::ranges::sort(ops, {}, [&](const CompiledOp& compiled) { return fusion.position(compiled.nodes.back()); });
    return ops;
  }

  void narrow_activations(Graph& graph) const override {
    if (kernels_().half) keep_activations_in_float16(graph, *this);
  }

  Step plan_copy(const Tensor& from, const Tensor& to, int threads) const override {
    return cpu::plan_copy(kernels_(), from, to, threads);
  }

 private:
  std::function<const Kernels&()> kernels_;
};

}  // namespace
}  // namespace cpu

const Backend& cpu_backend(Isa isa) {
  const auto& backends = made_once([] {
    std::vector<cpu::CpuBackend> all;
    for (size_t k = 0; k < kIsaCount; ++k) {
      all.emplace_back([k]() -> const cpu::Kernels& { return cpu::kernels_for(static_cast<Isa>(k)); });
    }
    return all;
  });
  return backends[static_cast<size_t>(isa)];
}

std::unique_ptr<const Backend> make_cpu_backend(const cpu::Kernels& kernels) {
  return std::make_unique<cpu::CpuBackend>([&]() -> const cpu::Kernels& { return kernels; });
}

}  // namespace ferrule
