// Exporters measure whichever tensor is at hand whenever they need a size, so a transformer repeats the same arithmetic
// in every layer, and ties it to tensors that a fused operator would not make. The symbols show which sizes are equal.

#include <algorithm>
#include <map>

#include "ferrule/ops/indexing.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"
#include "ops/compose.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

using Sizes = std::vector<Dim>;

std::string key_of(std::span<const Dim> sizes) {
  return {reinterpret_cast<const char*>(sizes.data()), sizes.size_bytes()};
}

bool is_alive(const Value* value) { return value && !(value->producer && value->producer->removed); }

/// A number from a run's data may be a Reshape's -1, so its symbol must not be mistaken for the size that results.
bool has_known_origin(const Value* value) { return value->data || !value->sizes.empty(); }

class SizeSources {
 public:
  explicit SizeSources(Graph& graph) : graph_(graph) {}

  /// Lets `tensor` be the source of those of its sizes that have none yet.
  void offer(Value* tensor) {
    for (int64_t axis = 0; axis < std::ssize(tensor->shape); ++axis) {
      if (!is_measured(tensor->shape[axis])) axes_[key_of({&tensor->shape[axis], 1})] = {tensor, axis};
    }
  }

  /// Whether `size` is a number or the size of an axis, and so needs no arithmetic.
  bool is_measured(const Dim& size) const {
    if (size.known()) return true;
    const auto source = axes_.find(key_of({&size, 1}));
    return source != axes_.end() && is_alive(source->second.tensor);
  }

  bool can_spell(const Value* value) const {
    const auto measured = [&](const Dim& size) { return is_measured(size); };
    return !value->sizes.empty() && value->rank() <= 1 && std::ranges::all_of(value->sizes, measured);
  }

  /// The one value that stands for all that hold the sizes of `value`.
  Value* shared(Value* value) {
    Value*& first = values_[text(value->type, value->shape) + key_of(value->sizes)];
    if (!is_alive(first)) first = can_spell(value) ? spell(value) : value;
    return first;
  }

 private:
  struct Axis {
    Value* tensor;
    int64_t index;
  };

  Value* spell(const Value* value) {
    Values parts;
    for (const Dim& size : value->sizes) {
      if (size.known()) {
        parts.push_back(int_vector(graph_, {size.number()}));
      } else {
        const auto [tensor, index] = axes_.at(key_of({&size, 1}));
        parts.push_back(sizes_of(graph_, tensor, index, index + 1));
      }
    }
    Value* sizes = parts.size() == 1 ? parts[0] : graph_.add(Concat{}, parts);
    return cast(graph_, value->rank() == 0 ? squeeze(graph_, sizes, {0}) : sizes, value->type);
  }

  Graph& graph_;
  std::map<std::string, Axis> axes_;
  std::map<std::string, Value*> values_;
};

/// The result of PyTorch's Select(sizes == -1, 1, sizes) before an Expand, where no size can be -1; else empty.
Sizes selected_sizes(const Node& node, const SizeSources& sources) {
  if (!node.as<Select>() || !is_binary(node.input(0), BinaryKind::Equal) || node.output()->rank() != 1) return {};
  const Sizes& sizes = node.input(2)->sizes;
  const auto markers = small_integers(*operand(node.input(0), 1));
  auto result = small_integers(*node.input(1));
  if (operand(node.input(0))->sizes != sizes || !markers || !result) return {};
  if (markers->size() != sizes.size() || result->size() != sizes.size()) return {};
  for (size_t i = 0; i < sizes.size(); ++i) {
    if ((*markers)[i] != -1 || !sources.is_measured(sizes[i])) return {};
    if (sizes[i] != -1) (*result)[i] = sizes[i];
  }
  return *result;
}

}  // namespace

Value* measure_earlier(Graph& graph, Node& node) {
  if (!node.as<ShapeOf>()) return nullptr;
  const Value* x = node.input(0);
  if (produced_by<Cast>(x) || produced_by<Reinterpret>(x)) return with_input(graph, node, 0, operand(x));
  const auto* transpose = produced_by<Transpose>(x);
  if (!transpose) return nullptr;
  Value* sizes = graph.add(ShapeOf{}, {operand(x)});
  return graph.add(Gather{}, {sizes, int_vector(graph, transpose->order)}, node.output()->type);
}

void share_sizes(Graph& graph) {
  SizeSources sources(graph);
  for (Value* input : graph.inputs()) sources.offer(input);
  for (Node* node : graph.nodes()) {
    if (node->removed) continue;
    refresh(*node);
    if (node->as<Concat>() && !std::ranges::all_of(node->inputs, has_known_origin)) node->output()->sizes.clear();
    // Only a tensor that the model measures anyway becomes a source, so that none is kept for its shape alone.
    if (node->as<ShapeOf>()) sources.offer(node->input(0));
    if (Sizes sizes = selected_sizes(*node, sources); !sizes.empty()) node->output()->sizes = std::move(sizes);
    if (sources.can_spell(node->output())) continue;
    graph.name_next_nodes(node->name);
    for (size_t k = 0; k < node->inputs.size(); ++k) {
      Value* input = node->input(k);
      if (input && !input->sizes.empty() && !input->data) graph.redirect({node, k}, sources.shared(input));
    }
  }
  graph.tidy();
}

}  // namespace ferrule::passes
