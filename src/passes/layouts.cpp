// A region is a connected set of nodes that can work on their tensors in any layout, provided that it is the same for
// all of them. Choosing for a whole region at once carries a layout through forks and joins, where moving one Transpose
// at a time would have to make things worse before they got better.
//
// A layout here is an order of axes: a value in layout `order` is stored as `value.permute(order)`.

#include <algorithm>
#include <numeric>

#include "ferrule/ops/indexing.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/normalization.h"
#include "ferrule/ops/quantization.h"
#include "ferrule/ops/reshaping.h"
#include "graph/define_op.h"
#include "ops/compose.h"
#include "ops/reduction.h"
#include "passes/axis_groups.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

/// Real models ask for two or three layouts in a region. The limit keeps the pass linear.
constexpr size_t kMaxCandidates = 8;
/// Stands for a symbol when bytes are counted, if no other tensor of the region has a number there.
constexpr double kTypicalSize = 32;

Ints plain_layout(const Value* value) { return iota(0, std::ssize(value->shape)); }

/// Whether every input takes the layout of the result, with broadcasting; else only the first does.
bool lays_out_all_inputs(const Node& node) {
  return kind_of(node.op) == OpKind::Elementwise || node.as<Concat>() || node.as<Normalize>() || node.as<Quantize>() ||
         node.as<Dequantize>();
}

bool takes_layout(const Node& node, size_t input) {
  return node.input(input) && (input == 0 || lays_out_all_inputs(node));
}

/// The operator that does the work of `node` in `layout`, if there is one.
std::optional<Op> in_layout(const Node& node, const Ints& layout) {
  const Ints place = inverse_permutation(layout);
  const auto if_true = [&](bool condition) { return condition ? std::optional(node.op) : std::nullopt; };
  if (kind_of(node.op) == OpKind::Elementwise) return node.op;
  if (const auto* op = node.as<Quantize>()) return if_true(op->block_size == 0);
  if (const auto* op = node.as<Dequantize>()) return if_true(op->block_size == 0);
  if (const auto* op = node.as<DynamicQuantize>()) return if_true(op->outer_axes == 0);
  if (node.as<Tile>() || node.as<Expand>()) return if_true(node.input(1)->shape == Dims{std::ssize(layout)});
  if (const auto* op = node.as<Concat>()) return Concat{place[op->axis]};
  if (const auto* op = node.as<CumSum>()) return CumSum{place[op->axis], op->exclusive, op->reverse};
  if (const auto* op = node.as<Gather>(); op && op->batch_axes == 0) return Gather{place[op->axis]};
  if (const auto* op = node.as<Normalize>()) {
    Ints axes = permuted_axes(op->axes, place);
    std::ranges::sort(axes);
    return Normalize{axes, op->epsilon, op->center};
  }
  return permuted_op(node.op, place);
}

bool is_flexible(const Node& node) {
  if (!node.input(0) || node.outputs.empty()) return false;
  const size_t rank = node.output()->rank();
  if (rank < 2 || (!lays_out_all_inputs(node) && node.input(0)->rank() != rank)) return false;
  const auto fits = [](const Value* value) { return !value || is_uniform(value->type); };
  return std::ranges::all_of(node.inputs, fits) && std::ranges::all_of(node.outputs, fits) &&
         in_layout(node, plain_layout(node.output()));
}

/// Whether the node works along rows, and would be slower along any other axis.
bool needs_last_axis(const Node& node) {
  const int64_t last = std::ssize(node.output()->shape) - 1;
  if (const auto* op = node.as<Softmax>()) return op->axis == last;
  return node.as<Normalize>() && node.as<Normalize>()->axes == Ints{last};
}

bool joins_only_on_side(const Regrouping& reshape, Ints AxisGroup::*whole) {
  const std::optional<AxisGroups> groups = reshape.groups();
  return groups && std::ranges::all_of(*groups, [&](const AxisGroup& group) { return (group.*whole).size() == 1; });
}

/// Whether `value` ends a shuffle, a Transpose whose axes are then joined. That can give any layout for the same work.
bool ends_shuffle(Value* value) {
  const Value* source = transposed_source(value);
  return source && joins_only_on_side({source->shape, value->shape}, &AxisGroup::to);
}

/// Whether `node` starts one, by splitting axes for a Transpose. That can take any layout.
bool starts_shuffle(const Node& node) {
  const Value* end = node.output();
  if (!is_reshaped(end)) return false;
  for (size_t count = 0; count < kMaxRank && is_read_once(end); ++count) {
    const Node* reader = end->sole_reader();
    if (reader->as<Transpose>()) return joins_only_on_side({node.input(0)->shape, end->shape}, &AxisGroup::from);
    if (reader->input(0) != end || !is_reshaped(reader->output())) break;
    end = reader->output();
  }
  return false;
}

/// A value at the edge of a region. An empty layout stands for the region's own.
struct Edge {
  const Value* value;
  Ints made_in;
  std::vector<Ints> read_in;
};

struct Cost {
  double bytes = 0;
  /// Breaks ties in favour of late Transposes, which leave activations next to the products that they fuse with.
  int transposed_inputs = 0;
  auto operator<=>(const Cost&) const = default;
};

struct Region {
  std::vector<const Node*> nodes;
  std::vector<Edge> edges;
  /// Has size 1 only along the axes where every edge has. A one-channel part of a concatenation needs no Transpose of
  /// its own, but counting it as free would keep the other parts' Transposes from meeting.
  Dims outline;

  void add(Edge edge);
  double bytes_of(const Value* value) const;
  Cost cost(const Ints& layout) const;
  /// The cheapest layout; empty if that is the one that the region has.
  Ints better_layout() const;
};

void Region::add(Edge edge) {
  const Dims& shape = edge.value->shape;
  if (edges.empty()) outline = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && (outline[axis] == 1 || !outline[axis].known())) outline[axis] = shape[axis];
  }
  edges.push_back(std::move(edge));
}

double Region::bytes_of(const Value* value) const {
  double bytes = bit_width(value->type.data_type()) / 8.0;
  const Dim* usual = outline.end() - value->rank();
  for (Dim size : value->shape) {
    if (!size.known()) size = *usual;
    bytes *= size.known() ? static_cast<double>(size.number()) : kTypicalSize;
    ++usual;
  }
  return bytes;
}

Cost Region::cost(const Ints& layout) const {
  Cost total;
  for (const Edge& edge : edges) {
    const auto resolved = [&](const Ints& order) -> const Ints& { return order.empty() ? layout : order; };
    std::vector<Ints> copies{without_unit_axes(resolved(edge.made_in), outline)};
    for (const Ints& order : edge.read_in) {
      Ints copy = without_unit_axes(resolved(order), outline);
      if (std::ranges::find(copies, copy) == copies.end()) copies.push_back(std::move(copy));
    }
    total.bytes += bytes_of(edge.value) * static_cast<double>(copies.size() - 1);
    total.transposed_inputs += resolved(edge.made_in) == layout ? 0 : 1;
  }
  const bool moves_last_axis = layout.back() != std::ssize(layout) - 1;
  for (const Node* node : nodes) {
    if (moves_last_axis && needs_last_axis(*node)) total.bytes += bytes_of(node->output());
    for (size_t k = 0; k < node->inputs.size(); ++k) {
      const Value* input = node->input(k);
      if (!takes_layout(*node, k) || input->rank() == layout.size() || is_constant(input)) continue;
      Dims shape = input->shape;
      while (shape.size() < layout.size()) shape.insert(0, 1);
      if (!std::ranges::is_sorted(without_unit_axes(layout, shape))) total.bytes += bytes_of(input);
    }
  }
  return total;
}

Ints Region::better_layout() const {
  std::vector<Ints> candidates{plain_layout(nodes[0]->output())};
  const auto consider = [&](const Ints& layout) {
    if (layout.empty() || candidates.size() == kMaxCandidates) return;
    if (std::ranges::find(candidates, layout) == candidates.end()) candidates.push_back(layout);
  };
  for (const Edge& edge : edges) {
    consider(edge.made_in);
    std::ranges::for_each(edge.read_in, consider);
  }
  if (candidates.size() == 1) return {};
  Ints best;
  Cost least = cost(candidates[0]);
  for (const Ints& layout : std::span(candidates).subspan(1)) {
    const Cost next = cost(layout);
    if (next < least && std::ranges::all_of(nodes, [&](const Node* node) { return bool(in_layout(*node, layout)); })) {
      least = next;
      best = layout;
    }
  }
  return best;
}

/// Finds the regions, as sets of values that flexible nodes tie together.
class RegionFinder {
 public:
  explicit RegionFinder(const Graph& graph) : flexible_(graph.node_count()), leader_(graph.value_count()) {
    std::iota(leader_.begin(), leader_.end(), 0);
    for (const Node* node : graph.nodes()) {
      if (!is_flexible(*node)) continue;
      flexible_[node->id] = true;
      members_.push_back(node);
      for (const Value* value : tied_values(*node)) leader_[leader_of(value->id)] = leader_of(node->output()->id);
    }
  }

  std::vector<Region> regions() {
    std::vector<Region> regions;
    std::vector<size_t> number(leader_.size());  // Of each leader's region, from 1.
    std::vector<bool> seen(leader_.size());
    for (const Node* node : members_) {
      size_t& own = number[leader_of(node->output()->id)];
      if (own == 0) regions.resize(own = regions.size() + 1);
      regions[own - 1].nodes.push_back(node);
      for (Value* value : tied_values(*node)) {
        if (seen[value->id]) continue;
        seen[value->id] = true;
        Edge edge = edge_at(value);
        const bool is_inside = edge.made_in.empty() && edge.read_in == std::vector<Ints>(1);
        if (!is_inside) regions[own - 1].add(std::move(edge));
      }
    }
    return regions;
  }

 private:
  static Values tied_values(const Node& node) {
    Values values = node.outputs;
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      Value* input = node.input(k);
      if (takes_layout(node, k) && input->rank() == node.output()->rank() && !is_constant(input)) {
        values.push_back(input);
      }
    }
    return values;
  }

  size_t leader_of(size_t id) {
    while (leader_[id] != id) id = leader_[id] = leader_[leader_[id]];
    return id;
  }

  Edge edge_at(Value* value) const {
    Edge edge{value, plain_layout(value)};
    if (const auto* transpose = produced_by<Transpose>(value)) edge.made_in = inverse_permutation(transpose->order);
    if ((value->producer && flexible_[value->producer->id]) || ends_shuffle(value)) edge.made_in.clear();
    for (const auto [reader, index] : value->uses) {
      Ints layout = plain_layout(value);
      if (reader) {
        if (reader->as<ShapeOf>() || (index == 0 && starts_shuffle(*reader))) continue;
        if (const auto* transpose = reader->as<Transpose>()) layout = transpose->order;
        if (flexible_[reader->id] && takes_layout(*reader, index) && reader->output()->rank() == value->rank()) {
          layout.clear();
        }
      }
      const bool is_new = std::ranges::find(edge.read_in, layout) == edge.read_in.end();
      if (is_new && edge.read_in.size() < kMaxCandidates) edge.read_in.push_back(std::move(layout));
    }
    return edge;
  }

  std::vector<bool> flexible_;
  std::vector<size_t> leader_;
  std::vector<const Node*> members_;
};

/// Two regions with a Transpose between them would each take the other's layout, so the second waits for a later round.
bool claim_transposes(const Region& region, std::vector<bool>& claimed) {
  std::vector<size_t> ids;
  for (const Edge& edge : region.edges) {
    if (produced_by<Transpose>(edge.value)) ids.push_back(edge.value->producer->id);
    for (const Use& use : edge.value->uses) {
      if (use.node && use.node->as<Transpose>()) ids.push_back(use.node->id);
    }
  }
  if (std::ranges::any_of(ids, [&](size_t id) { return claimed[id]; })) return false;
  for (const size_t id : ids) claimed[id] = true;
  return true;
}

/// Wraps a copy of the node in Transposes. Those between the nodes of a region cancel as they are made.
void change_layout(Graph& graph, const Node& node, const Ints& layout) {
  graph.name_next_nodes(node.name);
  Values inputs = node.inputs;
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (takes_layout(node, k)) inputs[k] = permute_operand(graph, inputs[k], layout);
  }
  if (node.as<Tile>() || node.as<Expand>()) inputs[1] = graph.add(Gather{}, {inputs[1], int_vector(graph, layout)});
  const Node* copy = add_like(graph, node, in_layout(node, layout).value_or(node.op), inputs);
  for (size_t k = 0; k < node.outputs.size(); ++k) {
    copy->output(k)->shape = permuted_shape(node.output(k)->shape, layout);
    graph.replace(node.output(k), transpose(graph, copy->output(k), inverse_permutation(layout)));
  }
}

}  // namespace

bool choose_layouts(Graph& graph) {
  const std::vector<Node*> nodes = graph.nodes();
  std::vector<Ints> layouts(nodes.size());
  std::vector<bool> claimed(nodes.size());
  bool changed = false;
  for (const Region& region : RegionFinder(graph).regions()) {
    const Ints layout = region.better_layout();
    if (layout.empty() || !claim_transposes(region, claimed)) continue;
    for (const Node* node : region.nodes) layouts[node->id] = layout;
    changed = true;
  }
  for (const Node* node : nodes) {
    if (!layouts[node->id].empty()) change_layout(graph, *node, layouts[node->id]);
  }
  if (changed) graph.tidy();
  return changed;
}

}  // namespace ferrule::passes
