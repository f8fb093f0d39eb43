#include "ferrule/ops/movement.h"

#include <cstring>
#include <utility>

#include "backends/cpu/conv/tied_table.h"
#include "backends/cpu/elementwise/chain.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "backends/reference/reference_backend.h"
#include "base/fail.h"
#include "ferrule/ops/indexing.h"
#include "ops/integers.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::cpu {
namespace {

using Place = Sequence::Place;

bool keeps_type(const Node& node) {
  const ElementType& type = node.output()->type;
  return node.input(0)->type == type && is_uniform(type) && size_of(type) > 0;
}

/// What a border of `width` at one end of `inside` is a copy of. No tensor if it is so wide that it repeats.
Tensor border_source(const Tensor& inside, size_t axis, PadMode mode, int64_t width, bool at_start) {
  const int64_t size = inside.shape()[axis];
  if (mode == PadMode::Edge) {
    Shape shape = inside.shape();
    shape[axis] = width;
    return inside.slice(axis, at_start ? 0 : size - 1, 1).broadcast(shape);
  }
  const int64_t skipped = mode == PadMode::Reflect ? 1 : 0;
  if (width + skipped > size) return {};
  if (mode == PadMode::Wrap) return inside.slice(axis, at_start ? size - width : 0, width);
  return inside.slice(axis, at_start ? width - 1 + skipped : size - 1 - skipped, width, -1);
}

/// Copies the input into place, and then fills the borders of one axis after another.
std::optional<Step> plan_pad(const Kernels& kernels, const Node& node, const Planning& planning) {
  const Pad& op = *node.as<Pad>();
  const Ints widths = integers(planning.info(node.input(1)).data);
  if (std::ranges::any_of(widths, [](int64_t width) { return width < 0; })) return std::nullopt;
  Sequence sequence(kernels, planning);
  const Place out = sequence.output();
  const Shape& shape = planning.inputs[0].shape();
  const size_t count = op.axes.size();
  // The part of the output that is complete along the first `done` of the axes.
  const auto part = [&](size_t done) {
    Tensor view = out.view;
    for (size_t k = done; k < count; ++k) view = view.slice(op.axes[k], widths[k], shape[op.axes[k]]);
    return view;
  };
  sequence.copy(sequence.input(), out.with(part(0)));

  for (size_t k = 0; k < count; ++k) {
    const size_t axis = op.axes[k];
    for (const bool at_start : {true, false}) {
      const int64_t width = widths[at_start ? k : count + k];
      if (width == 0) continue;
      const Tensor border = part(k + 1).slice(axis, at_start ? 0 : widths[k] + shape[axis], width);
      if (op.mode == PadMode::Constant) {
        const double value = node.input(2) ? reals(node.input(2)->data)[0] : 0;
        const Tensor row = filled(border.type(), {border.shape().back()}, value).clone();
        sequence.copy(Sequence::constant(row.broadcast(border.shape())), out.with(border));
      } else if (const Tensor source = border_source(part(k), axis, op.mode, width, at_start)) {
        sequence.copy(out.with(source), out.with(border));
      } else {
        return std::nullopt;
      }
    }
  }
  return std::move(sequence).finish();
}

void compile_pad(const Node& node, Draft& draft) {
  draft.read(node.input(0), Layout::Strided);
  draft.write(node.output(), Layout::DenseLastAxis);
  draft.compiled.plan = [&node, &kernels = draft.kernels,
                         plain = std::make_shared<CompiledOp>(draft.compiled)](const Planning& planning) {
    std::optional<Step> step = plan_pad(kernels, node, planning);
    return step ? std::move(*step)
                : plan_on_reference(*plain, planning, "cpu: the padding crops, or is wider than its source");
  };
}

std::string pad_refusal(const Node& node) {
  const Value* value = node.input(2);
  if (value && (!value->data || size_of(value->type) > 4)) return "it pads only with a constant of up to 32 bits";
  return keeps_type(node) ? "" : "it cannot change the type";
}

/// The runtime itself joins tensors of one type. These differ in their quantisation.
void compile_concat(const Node& node, Draft& draft) {
  const ElementType& type = node.output()->type;
  const auto chains = std::make_shared<std::vector<Chain>>();
  for (const Value* input : node.inputs) {
    draft.read(input, Layout::DenseLastAxis);
    chains->push_back(input->type == type ? Chain() : Chain::conversion(draft.kernels, input->type, type));
  }
  draft.write(node.output(), Layout::DenseLastAxis);
  draft.compiled.plan = [chains, axis = node.as<Concat>()->axis, &kernels = draft.kernels](const Planning& planning) {
    Sequence sequence(kernels, planning);
    const Place out = sequence.output();
    int64_t start = 0;
    for (size_t k = 0; k < chains->size(); ++k) {
      const int64_t length = planning.inputs[k].shape()[axis];
      const Place part = out.with(out.view.slice(axis, std::exchange(start, start + length), length));
      const Chain& chain = (*chains)[k];
      if (chain.empty()) {
        sequence.copy(sequence.input(k), part);
      } else {
        sequence.add(chain, {sequence.input(k)}, part);
      }
    }
    return std::move(sequence).finish();
  };
}

template <class Index>
Step plan_gather(size_t axis, const Chain& conversion, const Planning& planning) {
  const AxisSplit split(planning.inputs[0].shape(), axis);
  const int64_t count = planning.inputs[1].size();
  const int64_t in_bytes = split.inner * size_of(planning.inputs[0].type());
  const int64_t out_bytes = split.inner * size_of(planning.outputs[0].type());
  const int64_t cycles = split.outer * count * (out_bytes / 8 + 2);
  const int threads = useful_threads(planning.threads, static_cast<double>(cycles));
  const auto gather = [=](const Call& call, auto move_row) {
    for_each_range(threads, split.outer * count, [&](Range rows, int /*thread*/) {
      // The compiler would load what is captured again after each store.
      const int64_t length = split.length;
      const int64_t step = in_bytes;
      for (int64_t row = rows.begin; row < rows.end;) {
        const std::byte* table = call.input() + row / count * length * step;
        const std::span indices(call.input<Index>(1) + row % count, std::min(count - row % count, rows.end - row));
        std::byte* to = call.output() + row * out_bytes;
        for (const int64_t index : indices) to = move_row(table + resolve_index(index, length) * step, to);
        row += std::ssize(indices);
      }
    });
  };
  return {[=, &conversion](const Call& call) {
    if (!conversion.empty()) {
      return gather(call, [&](const std::byte* from, std::byte* to) {
        const MapInput row{from, 0, false};
        conversion.run(&row, {to, 0}, 1, split.inner);
        return to + out_bytes;
      });
    }
    if (in_bytes == 4)
      return gather(call, [](const std::byte* from, std::byte* to) { return std::copy_n(from, 4, to); });
    gather(call, [in_bytes](const std::byte* from, std::byte* to) { return std::copy_n(from, in_bytes, to); });
  }};
}

void compile_gather(const Node& node, Draft& draft) {
  if (compile_tied_embedding(node, draft)) return;
  // A table stays in the file, aligned or not, so that only the rows that are read take memory.
  const Value* table = node.input(0);
  const bool stays = table->data && table->data.is_contiguous() && (keeps_type(node) || is_coded(table->type));
  draft.read(table, stays ? Layout::Strided : Layout::Dense);
  draft.read(node.input(1));
  draft.write(node.output());
  const auto conversion = std::make_shared<const Chain>(
      keeps_type(node) ? Chain() : Chain::conversion(draft.kernels, table->type, node.output()->type));
  const auto plan = node.input(1)->type == DataType::Int32 ? plan_gather<int32_t> : plan_gather<int64_t>;
  draft.compiled.plan = [=, axis = node.as<Gather>()->axis](const Planning& planning) {
    return plan(axis, *conversion, planning);
  };
}

std::string gather_refusal(const Node& node) {
  const ElementType& indices = node.input(1)->type;
  if (indices != DataType::Int32 && indices != DataType::Int64) return text("it takes no indices of ", indices);
  if (node.as<Gather>()->batch_axes != 0) return "it takes no batch axes";
  return keeps_type(node) ? "" : refusal_unless_like_floats(node, 1);
}

constexpr Operator kOperators[] = {
    {"Pad", pad_refusal, compile_pad},
    {"Concat", [](const Node& node) { return refusal_unless_like_floats(node); }, compile_concat},
    {"Gather", gather_refusal, compile_gather},
};

}  // namespace

Operators movement_operators() { return kOperators; }

}  // namespace ferrule::cpu
