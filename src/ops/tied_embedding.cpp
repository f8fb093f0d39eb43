#include "ops/tied_embedding.h"

#include <unordered_set>

#include "base/function_ref.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/matmul.h"
#include "ops/product.h"

namespace ferrule {
namespace {

bool are_tied(const Node& embedding, const Node& product) {
  if (!embedding.as<Gather>() || !product.as<MatMul>()) return false;
  const Tensor& table = embedding.input(0)->data;
  const Tensor& matrix = product.input(kWeights)->data;
  if (!table || !matrix || matrix.rank() != 2 || matrix.data() != table.data()) return false;
  const Tensor rows = matrix.permute(Shape{1, 0});
  return rows.shape() == table.shape() && rows.strides() == table.strides() && rows.offset() == table.offset() &&
         rows.type() == table.type();
}

enum class Direction : uint8_t { Earlier, Later };

const Node* search(const Node& start, Direction direction, FunctionRef<bool(const Node&)> is_wanted) {
  std::vector<const Node*> left{&start};
  std::unordered_set<const Node*> seen;
  const auto add = [&](const Node* node) {
    if (node && seen.insert(node).second) left.push_back(node);
  };
  while (!left.empty()) {
    const Node* node = left.back();
    left.pop_back();
    if (is_wanted(*node)) return node;
    if (direction == Direction::Earlier) {
      for (const Value* input : node->inputs) add(input ? input->producer : nullptr);
      continue;
    }
    for (const Value* output : node->outputs) {
      for (const Use& use : output->uses) add(use.node);
    }
  }
  return nullptr;
}

}  // namespace

const Node* find_tied_product(const Node& embedding) {
  return search(embedding, Direction::Later, [&](const Node& node) { return are_tied(embedding, node); });
}

const Node* find_tied_embedding(const Node& product) {
  if (!product.as<MatMul>()) return nullptr;
  return search(product, Direction::Earlier, [&](const Node& node) { return are_tied(node, product); });
}

}  // namespace ferrule
