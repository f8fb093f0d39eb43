#include "ferrule/ops/normalization.h"

#include "backends/cpu/elementwise/chain.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "backends/cpu/walk.h"
#include "ops/reduction.h"

namespace ferrule::cpu {
namespace {

using Place = Sequence::Place;

bool are_last(const Ints& axes, size_t rank) {
  return std::ranges::all_of(axes, [&](int64_t axis) { return axis + axes.size() >= rank; });
}

/// A step that calls `work(call, in, rows, length, out)` on the rows over the last `axis_count` axes, which are dense.
template <class Work>
Step plan_rows(const Planning& planning, size_t axis_count, Work work) {
  const Tensor& x = planning.inputs[0];
  const size_t outer_axes = x.rank() - axis_count;
  const int64_t length = product(x.shape(), outer_axes, x.rank());
  const auto outer_part = [&](const Shape& list) {
    Shape part(list.begin(), list.begin() + outer_axes);
    if (part.empty()) part.push_back(1);
    return part;
  };
  Shape outer = outer_part(x.shape());
  std::array strides{outer_part(byte_strides(x)), outer_part(byte_strides(planning.outputs[0]))};
  merge_axes(outer, strides);
  const double cycles = static_cast<double>(element_count(outer) * (length + 40)) / 2;
  outer.push_back(1);
  for (Shape& list : strides) list.push_back(0);
  const Blocks blocks(outer, useful_threads(planning.threads, cycles));
  return {[=, row_axis = outer.size() - 2](const Call& call) {
    const auto& [from, to] = strides;
    blocks.for_each([&](const Shape& first, int64_t rows, int64_t /*columns*/) {
      work(call, Source{call.input() + offset_of(first, from), from[row_axis]}, rows, length,
           Target{call.output() + offset_of(first, to), to[row_axis]});
    });
  }};
}

/// The same over any axes, which are moved to the end and back if need be.
template <class Work>
void add_rows(Sequence& sequence, const Ints& axes, Work work) {
  const auto plan = [&](const Planning& planning) { return plan_rows(planning, axes.size(), work); };
  const Place in = sequence.input();
  const Place out = sequence.output();
  if (are_last(axes, in.view.rank())) return sequence.add(plan, {in}, {out});
  const Ints order = RowsOver(in.view.shape(), axes).order;
  const Place moved = in.with(in.view.permute(order));
  const Place rows = sequence.temporary(DataType::Float32, moved.view.shape());
  sequence.copy(moved, rows);
  sequence.add(plan, {rows}, {rows});
  sequence.copy(rows, out.with(out.view.permute(order)));
}

void take_rows(const Node& node, const Ints& axes, Draft& draft) {
  const Layout layout =
      axes.size() > 1 && are_last(axes, node.input(0)->rank()) ? Layout::Dense : Layout::DenseLastAxis;
  draft.read(node.input(0), layout, true);
  draft.write(node.output(), layout);
}

/// Along the middle axis of a dense [outer, length, inner].
Step plan_softmax_columns(const Kernels& kernels, const Softmax& op, const Planning& planning) {
  const Shape& shape = planning.inputs[0].shape();
  const Blocks blocks({shape[0], shape[2]},
                      useful_threads(planning.threads, static_cast<double>(element_count(shape))));
  return {[=, &kernels, length = shape[1], stride = shape[2] * 4](const Call& call) {
    blocks.for_each([&](const Shape& first, int64_t matrices, int64_t columns) {
      for (int64_t m = first[0]; m < first[0] + matrices; ++m) {
        const int64_t at = m * length * stride + first[1] * 4;
        kernels.row.softmax_columns({call.input() + at, stride}, op.beta, op.log, length, columns,
                                    {call.output() + at, stride});
      }
    });
  }};
}

Step plan_softmax(const Kernels& kernels, const Softmax& op, const Planning& planning) {
  Sequence sequence(kernels, planning);
  const Place in = sequence.input();
  const Place out = sequence.output();
  const auto [outer, length, inner] = AxisSplit(in.view.shape(), op.axis);
  const auto columns = [&](const Planning& part) { return plan_softmax_columns(kernels, op, part); };
  const Shape split{outer, length, inner};
  if (inner >= 8 && in.view.is_contiguous() && out.view.is_contiguous()) {
    sequence.add(columns, {in.with(in.view.reshape(split))}, {out.with(out.view.reshape(split))});
  } else if (length <= 8 && outer * inner >= 32) {
    // Rows so short would spend their time combining lanes.
    const Ints order = move_axis(in.view.rank(), op.axis, 0);
    const Place moved = sequence.temporary(DataType::Float32, in.view.permute(order).shape());
    const Place matrix = moved.with(moved.view.reshape({1, length, outer * inner}));
    sequence.copy(in.with(in.view.permute(order)), moved);
    sequence.add(columns, {matrix}, {matrix});
    sequence.copy(moved, out.with(out.view.permute(order)));
  } else {
    add_rows(sequence, {op.axis},
             [op, &kernels](const Call& /*call*/, Source x, int64_t rows, int64_t count, Target result) {
               kernels.row.softmax({x, rows, count, op.beta, op.log, result});
             });
  }
  return std::move(sequence).finish();
}

void compile_softmax(const Node& node, Draft& draft) {
  const Softmax& op = *node.as<Softmax>();
  take_rows(node, {op.axis}, draft);
  draft.compiled.plan = [&op, &kernels = draft.kernels](const Planning& planning) {
    return plan_softmax(kernels, op, planning);
  };
  convert_operands_to_floats(draft);
}

/// Whether a scale or a bias is absent, or has one element for each of a row over the last `axis_count` axes.
bool is_one_row(const Value* operand, const Dims& shape, size_t axis_count) {
  if (!operand) return true;
  const Dims& own = operand->shape;
  return own.size() >= axis_count && product(own, 0, own.size() - axis_count) == 1 &&
         std::equal(shape.end() - axis_count, shape.end(), own.end() - axis_count);
}

/// Whether the axes are those just before the last, which fills a vector, as in an instance norm of channels-last
/// images.
bool suits_columns(const Ints& axes, const Dims& shape) {
  const bool precede_last = std::ranges::all_of(
      axes, [&](size_t axis) { return axis + 1 < shape.size() && axis + axes.size() + 1 >= shape.size(); });
  return !axes.empty() && precede_last && shape.back().known() && shape.back().number() >= 8;
}

/// Down each column of dense matrices. `scale` and `bias` are positions in a Call.
Step plan_normalize_columns(const Kernels& kernels, const Normalize& op, size_t scale, size_t bias,
                            const Planning& planning) {
  const Shape& shape = planning.inputs[0].shape();
  const int64_t matrices = product(shape, 0, shape.size() - 1 - op.axes.size());
  const int64_t columns = shape.back();
  const int64_t rows = element_count(shape) / matrices / columns;
  const int threads = useful_threads(planning.threads, static_cast<double>(element_count(shape)) / 2);
  // Whole cache lines, so that threads share none.
  const int64_t width = std::min(round_up(ceil_div(columns, ceil_div(threads, matrices)), 16), kNormalizedColumns);
  const int64_t strips = ceil_div(columns, width);
  return {[=, &op, &kernels](const Call& call) {
    parallel_for(threads, matrices * strips, [&](int64_t item, int /*thread*/) {
      const int64_t first = item % strips * width;
      const int64_t at = (item / strips * rows * columns + first) * 4;
      const auto from_first = [&](size_t position) {
        return position == kAbsent ? nullptr : call.input<float>(position) + first;
      };
      kernels.row.normalize_columns({{call.input() + at, columns * 4},
                                     rows,
                                     std::min(width, columns - first),
                                     from_first(scale),
                                     from_first(bias),
                                     op.epsilon,
                                     op.center,
                                     {call.output() + at, columns * 4}});
    });
  }};
}

void compile_normalize(const Node& node, Draft& draft) {
  const Normalize& op = *node.as<Normalize>();
  const Kernels& kernels = draft.kernels;
  const Dims& shape = node.input(0)->shape;
  const bool by_columns = suits_columns(op.axes, shape);
  take_rows(node, op.axes, draft);
  if (by_columns) draft.compiled.inputs[0].layout = draft.compiled.outputs[0].layout = Layout::Dense;
  const size_t scale = draft.read(node.input(1));
  const size_t bias = draft.read(node.input(2));
  const auto normalize = [&op, &kernels](size_t scale, size_t bias) {
    return [=, &op, &kernels](const Call& call, Source x, int64_t rows, int64_t length, Target out) {
      kernels.row.normalize_rows({x, rows, length, optional_input<float>(call, scale),
                                  optional_input<float>(call, bias), op.epsilon, op.center, out});
    };
  };

  const size_t count = by_columns ? 1 : op.axes.size();
  const bool has_plain_parameters = is_one_row(node.input(1), shape, count) && is_one_row(node.input(2), shape, count);
  if (has_plain_parameters && by_columns) {
    draft.compiled.plan = [=, &op, &kernels](const Planning& planning) {
      return plan_normalize_columns(kernels, op, scale, bias, planning);
    };
  } else if (has_plain_parameters && are_last(op.axes, shape.size())) {
    draft.compiled.plan = [=](const Planning& planning) { return plan_rows(planning, count, normalize(scale, bias)); };
  } else {
    std::vector<Chain::Instruction> steps;
    if (scale != kAbsent) steps.push_back({kernels.map.multiply, {0, scale}, 4});
    if (bias != kAbsent) steps.push_back({kernels.map.add, {steps.empty() ? 0 : Chain::kMostInputs, bias}, 4});
    const auto affine = std::make_shared<const Chain>(std::move(steps), Ints(draft.compiled.inputs.size(), 4));
    draft.compiled.plan = [=, &op, &kernels](const Planning& planning) {
      Sequence sequence(kernels, planning);
      add_rows(sequence, op.axes, normalize(kAbsent, kAbsent));
      std::vector<Place> operands{sequence.output()};
      for (size_t k = 1; k < planning.inputs.size(); ++k) operands.push_back(sequence.input(k));
      if (!affine->empty()) {
        sequence.add([&](const Planning& part) { return plan_chain(*affine, part); }, operands, {sequence.output()});
      }
      return std::move(sequence).finish();
    };
  }
  convert_operands_to_floats(draft);
}

std::string refusal(const Node& node) { return refusal_unless_like_floats(node); }

constexpr Operator kOperators[] = {{"Softmax", refusal, compile_softmax}, {"Normalize", refusal, compile_normalize}};

}  // namespace

Operators row_operators() { return kOperators; }

}  // namespace ferrule::cpu
