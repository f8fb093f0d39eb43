#include "backends/reference/reference_backend.h"

#include <algorithm>
#include <unordered_map>

#include "base/made_once.h"

namespace ferrule {
namespace {

/// A planned operand, at its address in this run.
Tensor bind(const Tensor& planned, void* address) {
  if (planned.storage()) return planned;
  return Tensor(planned.type(), planned.shape(), address).as_strided(planned.shape(), planned.strides(), 0);
}

using Tensors = std::vector<Tensor>;
using TensorsByValue = std::unordered_map<const Value*, Tensor>;

Tensors tensors_of(const Values& values, const TensorsByValue& known) {
  Tensors tensors;
  tensors.reserve(values.size());
  for (const Value* value : values) tensors.push_back(value ? known.at(value) : Tensor());
  return tensors;
}

class ReferenceBackend final : public Backend {
 public:
  std::string_view name() const override { return "reference"; }
  std::string refusal(const Node& /*node*/) const override { return {}; }

  std::vector<CompiledOp> compile(const Subgraph& subgraph, const CompileOptions&) const override {
    std::vector<CompiledOp> ops;
    for (const Node* node : subgraph.nodes) {
      CompiledOp compiled{.nodes = {node}};
      for (const Value* input : node->inputs) {
        if (input) compiled.inputs.push_back({input, Layout::Strided});
      }
      for (const Value* output : node->outputs) compiled.outputs.push_back({output});
      compiled.plan = [compiled](const Planning& planning) { return plan_on_reference(compiled, planning, nullptr); };
      ops.push_back(std::move(compiled));
    }
    return ops;
  }

  Step plan_copy(const Tensor& from, const Tensor& to, int /*threads*/) const override {
    return {[from, to](const Call& call) { copy(bind(from, call.inputs[0]), bind(to, call.outputs[0])); }};
  }
};

}  // namespace

const Backend& reference_backend() {
  return made_once([] { return ReferenceBackend(); });
}

Step plan_on_reference(const CompiledOp& compiled, const Planning& planning, const char* reason) {
  TensorsByValue planned;
  for (const Node* node : compiled.nodes) {
    for (const Value* input : node->inputs) {
      if (input && planning.info(input).data) planned[input] = planning.info(input).data;
    }
    for (const Value* output : node->outputs) {
      planned[output] = unbound_tensor(output->type, to_shape(planning.info(output).shape));
    }
  }
  auto run = [&compiled, planned, inputs = Tensors(planning.inputs.begin(), planning.inputs.end()),
              outputs = Tensors(planning.outputs.begin(), planning.outputs.end())](const Call& call) {
    TensorsByValue known = planned;
    for (size_t k = 0; k < inputs.size(); ++k) known[compiled.inputs[k].value] = bind(inputs[k], call.inputs[k]);
    // Results go straight to their place where it is dense and is not also an input's.
    for (size_t k = 0; k < outputs.size(); ++k) {
      const bool shared =
          std::find(call.inputs, call.inputs + inputs.size(), call.outputs[k]) != call.inputs + inputs.size();
      if (outputs[k].is_contiguous() && !shared) known[compiled.outputs[k].value] = bind(outputs[k], call.outputs[k]);
    }
    for (const Node* node : compiled.nodes) {
      for (const Value* output : node->outputs) {
        Tensor& result = known[output];
        if (!result.storage()) result = Tensor(result.type(), result.shape());
      }
      evaluate(node->op, {tensors_of(node->inputs, known), tensors_of(node->outputs, known), call.cancellation});
    }
    for (size_t k = 0; k < outputs.size(); ++k) {
      const Tensor& result = known[compiled.outputs[k].value];
      if (result.data() != call.outputs[k]) copy(result, bind(outputs[k], call.outputs[k]));
    }
  };
  return {.run = std::move(run), .fallback = reason};
}

void fall_back_unless(CompiledOp& compiled, std::function<bool(const Planning&)> suits, const char* reason) {
  compiled.plan = [whole = std::make_shared<const CompiledOp>(compiled), suits = std::move(suits),
                   reason](const Planning& planning) {
    return suits(planning) ? whole->plan(planning) : plan_on_reference(*whole, planning, reason);
  };
}

}  // namespace ferrule
