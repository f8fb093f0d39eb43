// PyTorch exports `x[i]` as a Gather and `x[a:b] = y` as a ScatterNd with an index for each element. As slices and
// concatenations they are views, or plain copies.

#include <algorithm>

#include "ferrule/ops/indexing.h"
#include "ferrule/ops/movement.h"
#include "ops/compose.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

/// Looking through a longer Concat for each of its readers would not be linear.
constexpr size_t kMaxParts = 16;

/// Broadcast indices repeat, and may be far too many to read.
bool is_spelled_out(const Tensor& indices) {
  return indices.size() > 0 && without_repeats(indices).size() == indices.size();
}

/// The tensors that make up positions [begin, end) of `x` along `axis`, whose size is known.
Values parts_of(Graph& graph, Value* x, int64_t axis, int64_t begin, int64_t end) {
  const auto* concat = produced_by<Concat>(x);
  const auto is_alike = [&](const Value* part) { return part->type == x->type && part->shape[axis].known(); };
  const bool is_joined = concat && concat->axis == axis && x->producer->inputs.size() <= kMaxParts &&
                         std::ranges::all_of(x->producer->inputs, is_alike);
  Values parts;
  for (Value* part : is_joined ? x->producer->inputs : Values{x}) {
    const int64_t length = part->shape[axis].number();
    const int64_t from = std::max<int64_t>(begin, 0);
    const int64_t to = std::min(end, length);
    if (from < to) parts.push_back(to - from == length ? part : slice(graph, part, axis, from, to));
    begin -= length;
    end -= length;
  }
  return parts;
}

/// The positions from `first` on, `sizes` of them along each axis.
struct Box {
  Shape first;
  Shape sizes;
};

/// The box of a tensor of `shape` that constant ScatterNd indices list in row-major order, if they do.
std::optional<Box> listed_box(const Tensor& indices, const Shape& shape) {
  const Ints numbers = integers(indices);
  const auto depth = static_cast<size_t>(indices.shape().back());
  Box box{Shape(shape.size(), 0), shape};
  for (size_t axis = 0; axis < depth; ++axis) {
    const int64_t first = numbers[axis];
    const int64_t last = numbers[numbers.size() - depth + axis];
    if (first < 0 || last < first || last >= shape[axis]) return std::nullopt;
    box.first[axis] = first;
    box.sizes[axis] = last - first + 1;
  }
  const Shape listed(box.sizes.begin(), box.sizes.begin() + depth);
  if (element_count(listed) * std::ssize(listed) != std::ssize(numbers)) return std::nullopt;
  Shape index(depth, 0);
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (numbers[i] != box.first[i % depth] + index[i % depth]) return std::nullopt;
    if (i % depth == depth - 1) next_index(index, listed);
  }
  return box;
}

}  // namespace

Value* gather_as_slice(Graph& graph, Node& node) {
  const auto* op = node.as<Gather>();
  if (!op || op->batch_axes != 0 || !keeps_type(node) || !node.input(1)->data || node.input(1)->rank() > 1)
    return nullptr;
  Value* x = node.input(0);
  if (!x->shape[op->axis].known() || !x->sizes.empty() || !is_spelled_out(node.input(1)->data)) return nullptr;
  const int64_t length = x->shape[op->axis].number();
  Ints indices = integers(node.input(1)->data);
  for (int64_t& index : indices) {
    if (index < -length || index >= length) return nullptr;
    if (index < 0) index += length;
  }
  const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  const auto is_uneven = [&](int64_t a, int64_t b) { return b - a != step; };
  if (step <= 0 || std::ranges::adjacent_find(indices, is_uneven) != indices.end()) return nullptr;
  Value* result = slice(graph, x, op->axis, indices.front(), indices.back() + 1, step);
  return node.input(1)->rank() == 0 ? squeeze(graph, result, {op->axis}) : result;
}

Value* scatter_as_concat(Graph& graph, Node& node) {
  const auto* op = node.as<ScatterNd>();
  if (!op || op->mode != ScatterMode::Replace || !keeps_type(node)) return nullptr;
  Value* x = node.input(0);
  const Tensor& indices = node.input(1)->data;
  if (!indices || !is_spelled_out(indices) || !all_known(x->shape) || node.input(2)->type != x->type) return nullptr;
  const Shape shape = to_shape(x->shape);
  const std::optional<Box> box = listed_box(indices, shape);
  if (!box || product(node.input(2)->shape) != element_count(box->sizes)) return nullptr;
  Ints partial = iota(0, std::ssize(shape));
  std::erase_if(partial, [&](int64_t axis) { return box->sizes[axis] == shape[axis]; });
  if (partial.size() > 1) return nullptr;

  Value* updates = reshape(graph, node.input(2), Ints(box->sizes.begin(), box->sizes.end()));
  if (partial.empty()) return updates;
  const int64_t axis = partial[0];
  Values parts = parts_of(graph, x, axis, 0, box->first[axis]);
  parts.push_back(updates);
  for (Value* part : parts_of(graph, x, axis, box->first[axis] + box->sizes[axis], shape[axis])) parts.push_back(part);
  return graph.add(Concat{axis}, parts);
}

Value* tile_as_expand(Graph& graph, Node& node) {
  const auto copies = node.as<Tile>() && keeps_type(node) ? small_integers(*node.input(1)) : std::nullopt;
  const auto is_broadcast = [](Dim size, Dim count) { return size == 1 || count == 1; };
  if (!copies || !std::ranges::equal(node.input(0)->shape, *copies, is_broadcast)) return nullptr;
  return graph.add(Expand{}, node.inputs);
}

Value* slice_one_part(Graph& graph, Node& node) {
  const auto* op = node.as<Slice>();
  const auto* concat = op ? produced_by<Concat>(node.input(0)) : nullptr;
  if (!concat || op->axes != Ints{concat->axis} || (!op->steps.empty() && op->steps[0] != 1)) return nullptr;
  const Dim length = node.input(0)->shape[concat->axis];
  const Dim count = node.output()->shape[concat->axis];
  if (!keeps_type(node) || !node.input(1)->data || !length.known() || !count.known()) return nullptr;
  const int64_t start = integers(node.input(1)->data)[0];
  const int64_t begin = start < 0 ? std::max<int64_t>(start + length.number(), 0) : std::min(start, length.number());

  // Only a slice within one part gains, so the parts are measured before anything is added.
  int64_t offset = 0;
  const Values& parts = node.input(0)->producer->inputs;
  for (Value* part : std::span(parts).first(std::min(parts.size(), kMaxParts))) {
    if (!part->shape[concat->axis].known()) break;
    const int64_t end = offset + part->shape[concat->axis].number();
    if (begin >= offset && begin + count.number() <= end && part->type == node.output()->type) {
      return slice(graph, part, concat->axis, begin - offset, begin - offset + count.number());
    }
    offset = end;
  }
  return nullptr;
}

}  // namespace ferrule::passes
