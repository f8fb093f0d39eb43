#include "formats/slices.h"

#include <utility>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "ops/compose.h"
#include "ops/compositions.h"

namespace ferrule {

void SliceBuilder::add(int64_t axis, Value* start, Value* end, int64_t step) {
  if (step == 1 && !end && (!start || known_integer(start) == 0)) return;
  slice_.axes.push_back(axis);
  slice_.steps.push_back(step);
  starts_.push_back(start ? start : int_vector(graph_, {step > 0 ? 0 : -1}));
  ends_.push_back(end ? end : int_vector(graph_, {step > 0 ? INT64_MAX : INT64_MIN}));
}

Value* SliceBuilder::apply(Value* x) {
  if (slice_.axes.empty()) return x;
  return graph_.add(slice_, {x, graph_.add(Concat{0}, starts_), graph_.add(Concat{0}, ends_)});
}

Term strided_slice(Term x, size_t rank, Term starts, Term ends, const Ints& steps, const SliceMasks& masks) {
  const auto marked = [](uint32_t mask, int64_t entry) { return (mask >> entry & 1) != 0; };
  Graph& graph = x.graph();
  const int64_t entries = std::ssize(steps);
  require(entries <= 32, "there are ", entries, " strides");

  auto spare_axes = static_cast<int64_t>(rank);
  for (int64_t k = 0; k < entries; ++k) spare_axes -= marked(masks.ellipsis, k) || marked(masks.new_axis, k) ? 0 : 1;
  require(spare_axes >= 0, "there are more ranges than the ", rank, " axes of the input");

  SliceBuilder builder(graph);
  Ints dropped;
  Ints added;
  for (int64_t k = 0, axis = 0; k < entries; ++k) {
    if (marked(masks.ellipsis, k)) {
      axis += std::exchange(spare_axes, 0);
      continue;
    }
    if (marked(masks.new_axis, k)) {
      added.push_back(axis - std::ssize(dropped) + std::ssize(added));
      continue;
    }
    Value* start = marked(masks.open_start, k) ? nullptr : element(graph, starts, k);
    if (!marked(masks.single_index, k)) {
      builder.add(axis, start, marked(masks.open_end, k) ? nullptr : element(graph, ends, k), steps[k]);
    } else if (const std::optional<int64_t> index = start ? known_integer(start) : 0) {
      builder.add(axis, start, *index == -1 ? nullptr : int_vector(graph, {checked_add(*index, 1)}));
    } else {
      // Unlike a Slice, this has a shape that does not depend on the index.
      x = x.gather(axis, {graph, start});
    }
    if (marked(masks.single_index, k)) dropped.push_back(axis);
    ++axis;
  }
  return Term(graph, builder.apply(x)).squeeze(dropped).unsqueeze(added);
}

}  // namespace ferrule
