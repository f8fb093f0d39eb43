#include "runtime/compile/cache_rewriter.h"

#include "ferrule/ops/attention.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"
#include "passes/rewrite.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

/// A graph of 16-bit floats computes in 32, with casts round each node.
const Value* before_float_casts(const Value* value) {
  const auto is_float = [](const Value* x) { return is_real(x->type) && !x->type.quantization(); };
  while (produced_by<Cast>(value) && is_float(value) && is_float(value->producer->input(0))) {
    value = value->producer->input(0);
  }
  return value;
}

Term first_rows(Term cache, Term count) { return cache.slice(2, cache.ints({0}), count); }

/// A mask for `length` keys as one for `room`. What it says of the rest is never read.
Term padded(Term mask, Term length, Term room) {
  if (mask.rank() == 0 || mask.dim(-1) == 1) return mask;
  const Term whole = mask.expand(length);
  return whole.then(Pad{{whole.axis(-1)}}, {whole.ints({0}).concat(0, {room - length})});
}

}  // namespace

const Node* find_append(const Value* past, const Value* present) {
  const Node* node = before_float_casts(present)->producer;
  if (!node || past->rank() != 4 || past->shape[2].known() || past->type != present->type) return nullptr;
  if (past->type.quantization() || bit_width(node->output()->type.data_type()) < bit_width(past->type.data_type()))
    return nullptr;
  const bool joins = node->as<Concat>() && node->as<Concat>()->axis == 2 && node->inputs.size() == 2;
  const bool updates = node->as<UpdateCache>() && node->input(UpdateCache::kRoom) && !node->input(UpdateCache::kInUse);
  if (!(joins && is_real(past->type)) && !updates) return nullptr;
  return before_float_casts(node->input(0)) == past ? node : nullptr;
}

void CacheRewriter::bind(const Value* past, const Node* append, const GrowingCache& cache) {
  copy_.bind(past, first_rows(cache.tensor, cache.start.size).cast(past->type));
  caches_[append] = cache;
  appends_by_past_[past] = append;
}

bool CacheRewriter::rewrite(const Node& node) {
  target_.name_next_nodes(node.name);
  if (node.as<ShapeOf>()) return measure(node);
  if (node.as<Attention>()) return attend_in_place(node);
  const auto cache = caches_.find(&node);
  if (cache != caches_.end()) append_in_place(node, cache->second);
  return cache != caches_.end();
}

void CacheRewriter::append_in_place(const Node& node, GrowingCache& cache) {
  const Term starts = node.as<Concat>() ? cache.start.data : copy(node.input(UpdateCache::kStarts));
  cache.tensor = cache.tensor.then(UpdateCache{}, {copy(node.input(1)), starts, cache.room, cache.end.data});
  copy_.bind(node.output(), first_rows(cache.tensor, cache.end.size).cast(node.output()->type));
}

/// The shape of the rows in use is worked out from the counts, and so before any layer has run.
bool CacheRewriter::measure(const Node& node) {
  const Value* measured = before_float_casts(node.input(0));
  const bool is_past = appends_by_past_.contains(measured);
  const auto found = caches_.find(is_past ? appends_by_past_[measured] : measured->producer);
  if (found == caches_.end()) return false;
  const GrowingCache& cache = found->second;
  const Term given =
      produced_by<UpdateCache>(cache.tensor) ? Term(target_, cache.tensor->producer->input(0)) : cache.tensor;
  const Term sizes = given.sizes(0, 2).concat(0, {is_past ? cache.start.size : cache.end.size, given.size(3)});
  copy_.bind(node.output(), sizes.cast(node.output()->type));
  return true;
}

bool CacheRewriter::attend_in_place(const Node& node) {
  using enum Attention::Input;
  const auto cache_of = [&](size_t k) -> const GrowingCache* {
    // A cache of bytes gets a type that makes them real.
    const Value* read = produced_by<Reinterpret>(node.input(k)) ? node.input(k)->producer->input(0) : node.input(k);
    const auto found = caches_.find(before_float_casts(read)->producer);
    return found == caches_.end() ? nullptr : &found->second;
  };
  const GrowingCache* keys = cache_of(kKeys);
  if (!keys || !cache_of(kValues)) return false;
  Values inputs(kInputCount);
  for (size_t k = 0; k < kInputCount; ++k) {
    if (k == kKeys || k == kValues) {
      const Term cache = cache_of(k)->tensor;
      inputs[k] = is_real(cache.type()) ? cache : cache.then(Reinterpret{node.input(k)->type});
    } else if (node.input(k) && (k == kBias || k == kVisible)) {
      const Term room = keys->room ? keys->room : Term(target_, keys->tensor->producer->input(0)).size(2);
      inputs[k] = padded(copy(node.input(k)), keys->end.size, room);
    } else {
      inputs[k] = copy(node.input(k));
    }
  }
  if (!inputs[kLengths]) inputs[kLengths] = keys->end.data;
  copy_.bind(node.output(), passes::add_like(target_, node, node.op, inputs)->output());
  return true;
}

}  // namespace ferrule
