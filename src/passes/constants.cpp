#include <algorithm>

#include "ferrule/ops/indexing.h"
#include "ferrule/ops/matmul.h"
#include "graph/evaluate.h"
#include "ops/experts.h"
#include "ops/product.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

/// A result may have this many elements however small its inputs are: a mask for 1024 tokens.
constexpr int64_t kFreeElements = int64_t{1} << 20;
/// Multiplications that a plain evaluation does in a fraction of a second.
constexpr double kMaxProductWork = 1 << 28;

int64_t stored_elements(const Value* constant) {
  return without_repeats(constant->data ? constant->data : operand(constant)->data).size();
}

bool is_worth_folding(const Node& node) {
  int64_t read = 0;
  for (const Value* input : node.inputs) {
    if (input && !is_constant(input)) return false;
    read += input ? stored_elements(input) : 0;
  }
  for (const Value* output : node.outputs) {
    if (!all_known(output->shape) || product(output->shape).number() > std::max(read, kFreeElements)) return false;
  }
  if (!is_product(node)) return true;
  const auto count = [](Dim size) { return static_cast<double>(size.number()); };
  const Dims& result = node.output()->shape;
  const double depth = node.as<MatMul>() ? count(node.input(kInput)->shape.back())
                                         : count(product(node.input(kWeights)->shape)) / count(result.back());
  return count(product(result)) * depth <= kMaxProductWork;
}

/// Whether the node's results could be worked out.
bool try_fold_results(const Graph& graph, const Node& node) {
  try {
    return std::ranges::all_of(node.outputs, [](Value* output) { return bool(try_fold(output)); });
  } catch (const Error&) {
    if (!graph.is_body) throw;
    return false;  // An index out of range, say, is the model's fault only in the runs that get to it.
  }
}

Value* replace_by_results(Graph& graph, Node& node) {
  if (!std::ranges::all_of(node.outputs, [](const Value* output) { return bool(output->data); })) {
    if (!is_foldable(node.op) || !is_worth_folding(node) || !try_fold_results(graph, node)) return nullptr;
  }
  for (size_t k = 1; k < node.outputs.size(); ++k) graph.replace(node.output(k), graph.constant(node.output(k)->data));
  return graph.constant(node.output()->data);
}

/// A view of a widened constant, as a widened view: the weights then stay in the file.
Value* view_before_widening(Graph& graph, const Node& node) {
  const Value* narrow = widened_from(node.input(0));
  if (!narrow || !narrow->data || !is_view(node.op) || !keeps_type(node)) return nullptr;
  if (!all_known(node.output()->shape) || node.as<Reinterpret>()) return nullptr;
  std::vector<Tensor> inputs{narrow->data};
  for (size_t k = 1; k < node.inputs.size(); ++k) {
    if (node.input(k) && !node.input(k)->data) return nullptr;
    inputs.push_back(node.input(k) ? node.input(k)->data : Tensor());
  }
  const Shape shape = to_shape(node.output()->shape);
  try {
    const Tensor view =
        kind_of(node.op) == OpKind::Reshaping ? inputs[0].reshape(shape) : view_of(node.op, inputs, shape);
    return view ? graph.add(Cast{DataType::Float32}, {graph.constant(view, narrow->name)}) : nullptr;
  } catch (const LimitError&) {
    return nullptr;  // The scales cannot follow this view.
  }
}

}  // namespace

Value* fold_constants(Graph& graph, Node& node) {
  if (const Value* narrow = widened_from(node.output())) {
    const bool may_be_weights = narrow->type.quantization() || narrow->rank() >= 2;
    if (may_be_weights) return nullptr;
  }
  if (Value* view = view_before_widening(graph, node)) return view;
  return replace_by_results(graph, node);
}

Value* fold_widened_constants(Graph& graph, Node& node) {
  return widened_from(node.output()) ? replace_by_results(graph, node) : nullptr;
}

Value* read_narrow_weights(Graph& graph, Node& node) {
  if (!is_product(node) && !node.as<ExpertMatMul>() && !node.as<Gather>()) return nullptr;
  const size_t index = node.as<Gather>() ? 0 : size_t{kWeights};
  // Experts are read where they lie, and no kernel reads bfloat16 so.
  if (const Value* x = widened_from(node.input(index)); node.as<ExpertMatMul>() && x && x->type == DataType::BFloat16) {
    return nullptr;
  }
  Value* narrow = widened_from(node.input(index));
  if (!narrow || !narrow->data || node.input(0)->type != DataType::Float32) return nullptr;
  return with_input(graph, node, index, narrow);
}

}  // namespace ferrule::passes
