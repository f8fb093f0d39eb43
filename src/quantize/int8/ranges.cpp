#include "quantize/int8/ranges.h"

#include <algorithm>

#include "base/thread_pool.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/matmul.h"
#include "ops/product.h"

namespace ferrule::quantizer {
namespace {

// Rounding errors cancel in the sums that follow, but clipping errs one way, and just where the signal is strongest. In
// a transformer, a few large activations steer all the rest. Both were tuned on the models of bench/quantize.py.
constexpr double kClippingWeight = 2;
constexpr double kProductClippingWeight = 64;

/// The node on integers that alone reads `value`, or null.
const Node* integer_reader(const Value* value, const Placement& placement) {
  const Node* reader = value->sole_reader();
  return reader && placement.on_integers[reader->id] ? reader : nullptr;
}

/// The tensor whose range `value` takes. One that is only clamped or joined to others is made in their range at once.
Value* range_owner(Value* value, const Placement& placement) {
  const Node* reader = integer_reader(value, placement);
  return reader && only_moves(*reader) ? range_owner(reader->output(), placement) : value;
}

/// Whether the node can hand on the integers of its inputs as they are, at no loss.
bool keeps_rounding(const Node& node, const Ranges& ranges) {
  const auto is_like_first = [&](const Value* x) {
    return ranges.fixed[x->id].type == ranges.fixed[node.input(0)->id].type;
  };
  return only_moves(node) && !node.as<Unary>() && std::ranges::all_of(data_inputs(node), is_like_first);
}

}  // namespace

Ranges choose_ranges(const Observer& observer, const Graph& graph, const Placement& placement, const Samples& samples) {
  std::vector<const Node*> nodes;
  Values rounded;
  Values owners;
  std::vector<size_t> places(graph.value_count(), SIZE_MAX);
  for (const Node* node : graph.nodes()) {
    if (!placement.on_integers[node->id] || node->as<Gather>()) continue;
    nodes.push_back(node);
    std::ranges::copy(data_inputs(*node), std::back_inserter(rounded));
    if (placement.gives_integers[node->id]) rounded.push_back(node->output());
  }
  for (Value* value : rounded) {
    Value* owner = range_owner(value, placement);
    if (places[owner->id] != SIZE_MAX) continue;
    places[owner->id] = owners.size();
    owners.push_back(owner);
  }

  const auto feeds_product = [](const Value* value) {
    return std::ranges::any_of(value->uses, [](Use use) { return use.node && use.node->as<MatMul>(); });
  };
  std::vector<Histogram> histograms(owners.size());
  std::vector<RowScales> rows(owners.size());
  observer.observe(graph, owners, samples, "measuring ranges", [&](size_t k, const Tensor& x, int /*thread*/) {
    histograms[k].add(x);
    if (feeds_product(owners[k])) rows[k].add(x);
  });

  Ranges ranges{std::vector<Rounding>(graph.value_count()), std::vector<std::optional<Rounding>>(graph.value_count())};
  parallel_for(observer.threads, std::ssize(owners), [&](int64_t k, int /*thread*/) {
    const Node* reader = integer_reader(owners[k], placement);
    const Rounding fixed = histograms[k].best_rounding(
        reader ? reader->as<Unary>() : nullptr, feeds_product(owners[k]) ? kProductClippingWeight : kClippingWeight);
    ranges.fixed[owners[k]->id] = fixed;
    // Finding a row's range costs two more passes over it.
    constexpr double kLeastGain = 2;
    if (const Rounding own = rows[k].best_rounding(); feeds_product(owners[k]) && own.noise * kLeastGain < fixed.noise)
      ranges.by_rows[owners[k]->id] = own;
  });
  for (Value* value : rounded) ranges.fixed[value->id] = ranges.fixed[range_owner(value, placement)->id];
  for (const Node* node : nodes) {
    if (keeps_rounding(*node, ranges)) ranges.fixed[node->output()->id] = ranges.fixed[node->input(0)->id];
  }
  return ranges;
}

}  // namespace ferrule::quantizer
