#include <algorithm>
#include <unordered_map>

#include "graph/evaluate.h"
#include "passes/rules.h"
#include "tensor/types.h"

namespace ferrule::passes {
namespace {

/// Exporters repeat small constants for each use. Larger ones are equal only if they view the same memory.
constexpr int64_t kMaxComparedElements = 64;
/// How many nodes with one key a node is compared with. The limit keeps the pass linear.
constexpr size_t kMaxRivals = 16;

template <class Item>
void append_bytes(std::string& key, const Item* items, size_t count) {
  key.append(reinterpret_cast<const char*>(&count), sizeof count);
  key.append(reinterpret_cast<const char*>(items), count * sizeof(Item));
}

void append_identity(std::string& key, const Value* value) {
  if (!value || !value->data) {
    key += 'v';
    return append_bytes(key, &value, 1);
  }
  const Tensor& data = value->data;
  const bool by_content = data.size() <= kMaxComparedElements && bit_width(data.data_type()) >= 8;
  key += by_content ? 'c' : 'm';
  append_bytes(key, data.shape().data(), data.rank());
  if (by_content) {
    const Tensor dense = data.contiguous();
    return append_bytes(key, dense.data<const std::byte>(), dense.byte_size());
  }
  const int64_t place[] = {reinterpret_cast<intptr_t>(data.storage()), data.offset()};
  append_bytes(key, place, 2);
  append_bytes(key, data.strides().data(), data.rank());
}

/// Settles that the operators have one name, and that the inputs hold the same bits.
std::string key_of(const Node& node) {
  std::string key(node.op.name());
  for (const Value* input : node.inputs) append_identity(key, input);
  return key;
}

bool have_same_types(const Values& a, const Values& b) {
  return std::ranges::equal(a, b, [](const Value* x, const Value* y) { return !x || x->type == y->type; });
}

bool are_twins(const Node& a, const Node& b) {
  return !a.removed && a.op == b.op && have_same_types(a.inputs, b.inputs) && have_same_types(a.outputs, b.outputs);
}

}  // namespace

void eliminate_common_subexpressions(Graph& graph) {
  // Keys hold the addresses of values and of their memory, which stay taken until the graph is tidied.
  std::unordered_map<std::string, std::vector<const Node*>> with_key;
  bool changed = false;
  for (Node* node : graph.nodes()) {
    if (node->removed || !is_foldable(node->op)) continue;
    std::vector<const Node*>& rivals = with_key[key_of(*node)];
    const auto twin = std::ranges::find_if(rivals, [&](const Node* rival) { return are_twins(*rival, *node); });
    if (twin == rivals.end()) {
      if (rivals.size() < kMaxRivals) rivals.push_back(node);
      continue;
    }
    for (size_t k = 0; k < node->outputs.size(); ++k) graph.replace(node->output(k), (*twin)->output(k));
    changed = true;
  }
  if (changed) graph.tidy();
}

}  // namespace ferrule::passes
