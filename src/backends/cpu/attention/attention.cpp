#include "backends/cpu/attention/heads.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"

namespace ferrule::cpu {
namespace {

using enum Attention::Input;

/// Whether the kernels can read the keys and values as the float16 or the whole bytes that they are, with no other
/// operand to convert.
bool has_narrow_cache(const Node& node) {
  const auto is_floats = [&](const Value* x) { return !x || x->type == DataType::Float32; };
  const ElementType& type = node.input(kKeys)->type;
  return (type == DataType::Float16 || type == ElementType(DataType::Int8, 1, 0)) &&
         node.input(kValues)->type == type && is_floats(node.input(kQueries)) && is_floats(node.input(kBias)) &&
         is_floats(node.input(kSinks)) && is_floats(node.output());
}

void compile_attention(const Node& node, Draft& draft) {
  const bool is_narrow = has_narrow_cache(node);
  AttentionPositions positions;
  for (size_t k = 0; k < kInputCount; ++k) {
    positions[k] = draft.read(node.input(k), k == kKeys && !is_narrow ? Layout::Strided : Layout::DenseLastAxis);
  }
  draft.write(node.output(), Layout::DenseLastAxis);
  draft.compiled.denormals = Denormals::Flush;
  draft.compiled.plan = [&node, positions, &kernels = draft.kernels](const Planning& planning) {
    // Up to here, packing the keys and values costs more than it saves.
    constexpr int64_t kFewQueries = 8;
    const Heads heads(kernels, *node.as<Attention>(), positions, planning);
    const bool are_few = heads.queries <= kFewQueries && planning.inputs[kKeys].strides()[3] == 1;
    return (are_few ? plan_few_queries : plan_many_queries)(heads, planning.threads);
  };
  if (!is_narrow) convert_operands_to_floats(draft);
}

std::string attention_refusal(const Node& node) {
  const Value* sinks = node.input(kSinks);
  if (sinks && !is_like_floats(sinks->type)) return text("it has no kernel for ", sinks->type);
  return refusal_unless_like_floats(node, kVisible);
}

constexpr Operator kOperators[] = {{"Attention", attention_refusal, compile_attention}};

}  // namespace

Operators attention_operators() { return kOperators; }

}  // namespace ferrule::cpu
