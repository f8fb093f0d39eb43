#include "runtime/plan/plan.h"

#include <algorithm>

#include "base/cache.h"
#include "base/fail.h"
#include "ferrule/ops/movement.h"
#include "runtime/plan/plan_writer.h"
#include "runtime/plan/stage_sizes.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

/// A compiled op writes rows shorter than this more slowly than it writes them densely and a copy moves them.
constexpr size_t kShortestStridedRow = 32;

bool same_elements(const Place& a, const Place& b) {
  if (a.block != b.block || a.view.offset() != b.view.offset()) return false;
  for (size_t axis = 0; axis < a.view.rank(); ++axis) {
    if (a.view.shape()[axis] > 1 && a.view.strides()[axis] != b.view.strides()[axis]) return false;
  }
  return true;
}

size_t count_operands(const Stage& stage) {
  size_t count = stage.inputs.size() + stage.outputs.size();
  for (const Task& task : stage.tasks) count += task.compiled.inputs.size() + task.compiled.outputs.size();
  return count;
}

/// Decides where each value of a stage lies, so that views and concatenations move as little data as they can.
///
/// A backward sweep puts values where they are wanted later: in an output, or in their part of a concatenation. A
/// forward sweep gives the rest memory of their own, plans the compiled ops, and adds a copy wherever a value is not in
/// the place or the layout that its reader needs.
class Planner {
 public:
  Planner(const Program& program, const Stage& stage, std::span<const Binding> bindings, int threads)
      : program_(program), stage_(stage), threads_(threads), sizes_(stage, bindings), places_(count_operands(stage)) {}

  Plan plan() && {
    size_t slot = Address::kFirstInput;
    for (const auto& input : stage_.inputs) place(input.value) = dense_slot(slot++, input.value);
    std::vector<Place> outputs;
    for (const auto& output : stage_.outputs) {
      outputs.push_back(dense_slot(slot++, output.value));
      propose(output.value, outputs.back());
    }
    std::for_each(stage_.tasks.rbegin(), stage_.tasks.rend(), [&](const Task& task) { place_inputs(task); });
    for (const Task& task : stage_.tasks) {
      try {
        plan_task(task);
      } catch (const Error& error) {
        fail(describe(task.node()), ": ", error.what());
      }
    }
    std::vector<Shape> shapes;
    for (size_t k = 0; k < outputs.size(); ++k) {
      copy(place(stage_.outputs[k].value), outputs[k], nullptr);
      shapes.push_back(outputs[k].view.shape());
    }
    return std::move(writer_).finish(std::move(shapes));
  }

 private:
  /// Empty until the value is placed.
  Place& place(const Value* value) {
    Place* known = places_.find(value);
    return known ? *known : places_.add(value, {Place::kConstant, sizes_[value].data});
  }

  Place dense_slot(size_t slot, const Value* value) { return writer_.slot(slot, value->type, sizes_.shape(value)); }

  Place& place_or_allocate(const Value* value) {
    Place& known = place(value);
    if (!known)
      known = program_.skewed[value->id] ? skewed_temporary(value) : temporary(value, program_.layouts[value->id]);
    return known;
  }

  Place temporary(const Value* value, Layout layout) {
    const Place dense = dense_slot(Address::kArena, value);
    if (layout != Layout::Planes) return dense;
    return dense.with(channels_last(dense.view.reshape(channels_first(dense.view).shape())));
  }

  Place skewed_temporary(const Value* value) {
    const Shape shape = sizes_.shape(value);
    const DataType stored = value->type.data_type();
    if (bit_width(stored) < 8 || element_count(shape) <= shape.back()) return dense_slot(Address::kArena, value);
    const int64_t size = bit_width(stored) / 8;
    Shape wider = shape;
    wider.back() = skewed_stride(shape.back() * size) / size;
    const Place room = writer_.temporary(stored, wider);
    return room.with(room.view.slice(shape.size() - 1, 0, shape.back()).reinterpret(value->type));
  }

  /// Puts the value at `wanted`, unless it has a place already or its compiled ops cannot work there.
  bool propose(const Value* value, const Place& wanted) {
    const Tensor& view = wanted.view;
    if (place(value) || !has_layout(view, program_.layouts[value->id])) return false;
    if (program_.layouts[value->id] != Layout::Planes && !view.is_contiguous() &&
        (view.strides().back() != 1 || byte_size(view.data_type(), view.shape().back()) < kShortestStridedRow)) {
      return false;
    }
    place(value) = wanted;
    return true;
  }

  void for_each_part(const Node& concat, FunctionRef<void(const Value*, const Place&)> visit) {
    const Place& whole = place_or_allocate(concat.output());
    const size_t axis = concat.as<Concat>()->axis;
    int64_t start = 0;
    for (const Value* input : concat.inputs) {
      const int64_t length = sizes_[input].shape[axis].number();
      if (length > 0) visit(input, whole.with(whole.view.slice(axis, start, length)));
      start += length;
    }
  }

  /// The parts may lie side by side already, in a later concatenation of more of them, as in a densely connected block.
  void place_over_parts(const Node& concat) {
    const Place& first = place(concat.input(0));
    if (!first || first.block == Place::kConstant || first.view.type() != concat.output()->type) return;
    const size_t axis = concat.as<Concat>()->axis;
    Place next = first;
    for (const Value* input : concat.inputs) {
      const Shape shape = sizes_.shape(input);
      const Place& part = place(input);
      if (!part || element_count(shape) == 0 || part.block != next.block || part.view.offset() != next.view.offset() ||
          part.view.strides() != next.view.strides())
        return;
      next = part.with(part.view.as_strided(shape, part.view.strides(),
                                            part.view.offset() + shape[axis] * part.view.strides()[axis]));
    }
    propose(concat.output(), first.with(first.view.as_strided(sizes_.shape(concat.output()), first.view.strides(),
                                                              first.view.offset())));
  }

  void place_inputs(const Task& task) {
    const Node& node = task.node();
    if (task.kind == Task::Kind::Concat) {
      place_over_parts(node);
      for_each_part(node, [&](const Value* input, const Place& part) { propose(input, part); });
    } else if (task.kind == Task::Kind::View && !place(node.input(0))) {
      place_viewed(node);
    }
  }

  /// Places the input of a view so that the view itself is where it should be.
  void place_viewed(const Node& node) {
    const Value* input = node.input(0);
    Place& result = place(node.output());
    if (const auto* transpose = node.as<Transpose>()) {
      // Even a transpose that is wanted nowhere is best dense, if a compiled op can write it so at no cost.
      const bool is_made = input->producer && !is_view(input->producer->op);
      if (!result && !(is_made && input->sole_reader())) return;
      const Place wanted = result ? result : dense_slot(Address::kArena, node.output());
      if (propose(input, wanted.with(wanted.view.permute(inverse_permutation(transpose->order))))) result = wanted;
    } else if (result && kind_of(node.op) == OpKind::Elementwise) {
      propose(input, result.with(result.view.reinterpret(input->type)));
    } else if (result && kind_of(node.op) == OpKind::Reshaping && reshaped_strides(result.view, sizes_.shape(input))) {
      propose(input, result.with(result.view.reshape(sizes_.shape(input))));
    }
  }

  void plan_task(const Task& task) {
    if (task.kind == Task::Kind::Compute) {
      plan_compute(task);
    } else if (task.kind == Task::Kind::View) {
      plan_view(task);
    } else if (task.kind == Task::Kind::Concat) {
      for_each_part(task.node(), [&](const Value* input, const Place& part) { copy(place(input), part, &task); });
    }
  }

  void plan_view(const Task& task) {
    const Node& node = task.node();
    const Value* input = node.input(0);
    const Shape shape = sizes_.shape(node.output());
    if (element_count(shape) == 0) return void(place_or_allocate(node.output()));
    Place& result = place(node.output());
    if (kind_of(node.op) == OpKind::Reshaping && !reshaped_strides(place(input).view, shape)) {
      if (result && result.view.is_contiguous()) {
        return copy(place(input), result.with(result.view.reshape(sizes_.shape(input))), &task);
      }
      place(input) = rearranged(input, Layout::Dense, task);
    }
    tensors_.assign(1, place(input).view);
    for (size_t k = 1; k < node.inputs.size(); ++k)
      tensors_.push_back(node.input(k) ? sizes_[node.input(k)].data : Tensor());
    Place view = place(input).with(view_of(node.op, tensors_, shape));
    if (result) return copy(view, result, &task);
    result = std::move(view);
  }

  void plan_compute(const Task& task) {
    const CompiledOp& compiled = task.compiled;
    bool has_elements = false;
    for (const Operand& output : compiled.outputs) has_elements |= place_or_allocate(output.value).view.size() > 0;
    if (!has_elements) return;
    // One value may be read both in planes and not, so the planes are not its place for later readers.
    planes_.clear();
    for (const auto& [value, layout, may_overwrite, prefers_skew] : compiled.inputs) {
      const bool fits = has_layout(place(value).view, layout);
      if (layout == Layout::Planes) {
        planes_.push_back(fits ? place(value) : rearranged(value, layout, task));
      } else if (!fits) {
        place(value) = rearranged(value, layout, task);
      }
    }
    operands_.clear();
    tensors_.clear();
    for (const Place* planes = planes_.data(); const Operand& input : compiled.inputs) {
      operands_.push_back(input.layout == Layout::Planes ? planes++ : &place(input.value));
    }
    for (const Operand& output : compiled.outputs) operands_.push_back(&place(output.value));
    for (const Place* operand : operands_) tensors_.push_back(operand->view);
    const std::span<const Tensor> tensors = tensors_;
    const size_t inputs = compiled.inputs.size();
    const auto info = [&](const Value* value) -> const TensorInfo& { return sizes_[value]; };
    writer_.add(compiled.plan({tensors.first(inputs), tensors.subspan(inputs), info, threads_}), operands_, inputs,
                &task, false);
  }

  Place rearranged(const Value* value, Layout layout, const Task& reader) {
    Place fitting = temporary(value, layout);
    copy(place(value), fitting, &reader);
    return fitting;
  }

  void copy(const Place& from, const Place& to, const Task* task) {
    if (to.view.size() == 0 || same_elements(from, to)) return;
    const std::array operands{&from, &to};
    writer_.add(program_.copier->plan_copy(from.view, to.view, threads_), operands, 1, task, true);
  }

  const Program& program_;
  const Stage& stage_;
  int threads_;
  StageSizes sizes_;
  PlanWriter writer_;
  ValueMap<Place> places_;
  std::vector<Place> planes_;
  std::vector<const Place*> operands_;
  std::vector<Tensor> tensors_;
};

}  // namespace

Plan make_plan(const Program& program, const Stage& stage, std::span<const Binding> bindings, int threads) {
  return Planner(program, stage, bindings, threads).plan();
}

}  // namespace ferrule
