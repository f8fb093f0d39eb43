// Decides where each value lies, so that views and concatenations move as little as they can, and has the operators
// write their launches.

#include <algorithm>

#include "command_list.h"
#include "ferrule/ops.h"
#include "fusion.h"
#include "operators/operators.h"

namespace ferrule::opencl {
namespace {

bool is_reshape(const Node& node) {
  return node.is_view() && !node.as<Transpose>() && !node.as<Slice>() && !node.as<Expand>() && !node.as<Reinterpret>();
}

class Scheduler {
 public:
  Scheduler(const Device& device, const Constants& constants, const Subgraph& sized, bool halves)
      : sized_(sized),
        halves_(halves),
        writer_(device, constants, sized),
        uses_(count_uses(sized)),
        wanted_(uses_.size()) {}

  CommandList write() && {
    for (size_t k = 0; k < sized_.outputs.size(); ++k) {
      wanted_[sized_.outputs[k]->id] = writer_.port(sized_.inputs.size() + k, *sized_.outputs[k]);
    }
    std::for_each(sized_.nodes.rbegin(), sized_.nodes.rend(), [&](const Node& node) { propose_inputs(node); });
    for (const Group& group : fuse(sized_, writer_.device().traits())) {
      writer_.begin(group.nodes);
      if (!group.nodes.empty()) write_group(group.nodes);
      for (const size_t view : group.views) {
        writer_.begin({view});
        write_view(sized_.nodes[view]);
      }
    }
    return std::move(writer_).finish();
  }

 private:
  /// Where the value is wanted, or else new memory.
  Place& destination(const Value& value, const ElementType& type) {
    Place& place = wanted_[value.id];
    if (!place) place = writer_.temporary(type, value.shape);
    return place;
  }

  void for_each_part(const Node& concat, const auto& visit) {
    const Place whole = destination(concat.output(), concat.output().type);
    const auto axis = static_cast<size_t>(concat.as<Concat>()->axis);
    int64_t start = 0;
    for (const Value* input : concat.inputs) {
      const int64_t length = input->shape[axis];
      if (length > 0) visit(*input, whole.with(whole.view.slice(axis, start, length)));
      start += length;
    }
  }

  /// Asks for the inputs of a concatenation or a view to be made where its result should be.
  void propose_inputs(const Node& node) {
    const auto propose = [&](const Value& input, const Place& place) {
      if (!wanted_[input.id] && input.type == node.output().type) wanted_[input.id] = place;
    };
    if (node.as<Concat>()) return for_each_part(node, propose);
    const Value& input = *node.input(0);
    const Place& result = wanted_[node.output().id];
    if (is_reshape(node) && result && result.view.is_contiguous()) {
      propose(input, result.with(result.view.reshape(input.shape)));
    }
    const auto* transpose = node.as<Transpose>();
    if (!transpose || uses_[input.id] > 1) return;
    // Whole rows cost no more to write out of order, and a reshape that follows then needs no copy.
    if (!result && transpose->order.back() != std::ssize(input.shape) - 1) return;
    if (!result && !is_computed(input)) return;
    Ints inverse(input.shape.size());
    for (size_t axis = 0; axis < inverse.size(); ++axis) inverse[transpose->order[axis]] = static_cast<int64_t>(axis);
    const Place& whole = destination(node.output(), node.output().type);
    propose(input, whole.with(whole.view.permute(inverse)));
  }

  bool is_computed(const Value& value) const {
    return std::ranges::any_of(sized_.nodes,
                               [&](const Node& node) { return &node.output() == &value && !node.is_view(); });
  }

  void write_view(const Node& node) {
    const Value& result = node.output();
    const Value& input = *node.input(0);
    Place from = writer_.place(input);
    if (!node.view(from.view)) from = writer_.dense(from);
    Place view = from.with(node.view(from.view));
    if (node.as<Reinterpret>()) view = view.as(result.type);
    // A tensor that is only stored as halves keeps its value's type.
    const bool converts = view.type() != result.type && (input.constant || input.type != result.type);
    if (wanted_[result.id] || converts) {
      writer_.copy(view, destination(result, result.type));
      view = wanted_[result.id];
    }
    writer_.settle(result, view);
  }

  void write_group(const std::vector<size_t>& group) {
    const Node& head = sized_.nodes[group.front()];
    if (head.as<Concat>()) {
      for_each_part(head, [&](const Value& input, const Place& part) { writer_.copy(writer_.place(input), part); });
      writer_.settle(head.output(), wanted_[head.output().id]);
    } else if (is_elementwise(head)) {
      const Place first = writer_.place(*head.input(0)).broadcast(head.output().shape);
      writer_.map(first, epilogue_for(*head.input(0), first.type(), group, false));
    } else {
      const bool halves = halves_ && is_product(head) && writer_.packed(head).weights;
      write_launches(writer_, head,
                     epilogue_for(head.output(), head.output().type, std::span(group).subspan(1), halves));
    }
  }

  Epilogue epilogue_for(const Value& head, const ElementType& type, std::span<const size_t> chain, bool halves) {
    Epilogue epilogue{&head, type};
    std::map<size_t, size_t> uses_inside{{head.id, 0}};  // By the id of each value in the registers.
    for (const size_t position : chain) {
      const Node& node = *epilogue.chain.emplace_back(&sized_.nodes[position]);
      for (const Value* input : node.inputs) {
        if (!uses_inside.contains(input->id)) {
          epilogue.reads.push_back({input, writer_.place(*input).broadcast(node.output().shape)});
        }
        ++uses_inside[input->id];
      }
      uses_inside[node.output().id] = 0;
    }
    for (const auto& [id, uses] : uses_inside) {
      const Value& value = sized_.values[id];
      if (writer_.is_placed(value) || uses == uses_[id]) continue;
      writer_.settle(value,
                     destination(value, halves && value.type == DataType::Float32 ? DataType::Float16 : value.type));
      epilogue.writes.push_back({&value, writer_.place(value)});
    }
    return epilogue;
  }

  const Subgraph& sized_;
  bool halves_;
  CommandWriter writer_;
  /// These two go by a value's id.
  std::vector<size_t> uses_;
  std::vector<Place> wanted_;
};

}  // namespace

CommandList write_commands(const Device& device, const Constants& constants, const Subgraph& sized, bool halves) {
  return Scheduler(device, constants, sized, halves).write();
}

}  // namespace ferrule::opencl
