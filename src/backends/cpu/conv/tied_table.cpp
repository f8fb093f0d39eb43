#include "backends/cpu/conv/tied_table.h"

#include <cstring>

#include "backends/cpu/embedding_step.h"
#include "ferrule/ops/indexing.h"
#include "ops/tied_embedding.h"

namespace ferrule::cpu {
namespace {

/// Reading a row out of a panel touches a cache line for each element, which a smaller table does not repay.
constexpr size_t kLargeTableBytes = 512 << 10;

/// At fast precision the product may round its weights, which the embedding must not.
bool may_share(const Tensor& table, const Draft& draft) {
  return table && table.type() == DataType::Float32 && !draft.fusion.options.allows_16_bit_floats;
}

}  // namespace

bool compile_tied_embedding(const Node& node, Draft& draft) {
  const Tensor& table = node.input(0)->data;
  if (!may_share(table, draft) || table.byte_size() < kLargeTableBytes || !table.is_contiguous()) return false;
  if (*node.as<Gather>() != Gather{} || node.output()->type != DataType::Float32) return false;
  const Node* product = find_tied_product(node);
  if (!product) return false;

  std::shared_ptr<void>& known = (*draft.fusion.options.shared_weights)[product];
  if (!known) known = std::make_shared<TiedTable>();
  const auto tied = std::static_pointer_cast<TiedTable>(known);
  ++tied->embeddings;
  draft.read(node.input(1));
  draft.write(node.output());
  draft.compiled.plan = [tied, &table](const Planning& planning) -> Step {
    return plan_embedding(planning, table.shape(), [form = tied->form.get(), &table](int64_t row, float* out) {
      if (form) return form->layer->read_filter(form->packed.memory.get(), row, out);
      const int64_t bytes = table.shape()[1] * 4;
      std::memcpy(out, static_cast<const std::byte*>(table.data()) + row * bytes, bytes);
    });
  };
  return true;
}

TiedTable* find_tied_table(const Node& product, const Draft& draft) {
  const CompileOptions::SharedWeights& shared = *draft.fusion.options.shared_weights;
  const auto found = shared.find(&product);
  const bool has_one = found != shared.end() && may_share(product.input(kWeights)->data, draft);
  return has_one ? static_cast<TiedTable*>(found->second.get()) : nullptr;
}

}  // namespace ferrule::cpu
