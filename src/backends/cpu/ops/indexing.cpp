#include "ferrule/ops/indexing.h"

#include <cstring>

#include "backends/cpu/copy.h"
#include "backends/cpu/indices.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/walk.h"
#include "ops/integers.h"

// Gathers and scatters. Each turns its indices into the offsets of rows, a batch at a time, and then moves those rows.
namespace ferrule::cpu {
namespace {

/// Which rows of a dense tensor the indices address. A row is what they leave unindexed, and may be one element.
class Addressing {
 public:
  Addressing(const Node& node, const Tensor& x, const Tensor& indices)
      : grid_(indices.shape()), is_wide_(indices.data_type() == DataType::Int64) {
    const Shape strides = byte_strides(unbound_tensor(x.type(), x.shape()));
    const auto index_axis = [&](size_t axis) {
      sizes_.push_back(x.shape()[axis]);
      steps_.push_back(strides[axis]);
    };
    size_t row_axis = x.rank();
    if (node.as<GatherElements>() || node.as<ScatterElements>()) {
      const size_t axis =
          node.as<GatherElements>() ? node.as<GatherElements>()->axis : node.as<ScatterElements>()->axis;
      grid_strides_ = strides;
      grid_strides_[axis] = 0;
      index_axis(axis);
    } else {
      // To a Gather whose axis follows its batch axes, each index is a list of one.
      if (node.as<Gather>()) grid_.push_back(1);
      const size_t batch_axes = node.as<Gather>()     ? node.as<Gather>()->batch_axes
                                : node.as<GatherNd>() ? node.as<GatherNd>()->batch_axes
                                                      : 0;
      row_axis = batch_axes + grid_.back();
      grid_.erase(grid_.size() - 1);
      for (size_t axis = 0; axis < grid_.size(); ++axis) grid_strides_.push_back(axis < batch_axes ? strides[axis] : 0);
      for (size_t axis = batch_axes; axis < row_axis; ++axis) index_axis(axis);
    }
    row_bytes = product(x.shape(), row_axis, x.rank()) * size_of(x.type());
    rows = element_count(grid_);
    merge_axes(grid_, {&grid_strides_, 1});
  }

  /// Calls `visit(row, its offset in bytes)` for each row of `range`.
  template <class Visit>
  void for_each_row(const std::byte* indices, Range range, Visit visit) const {
    if (is_wide_) return walk_rows(reinterpret_cast<const int64_t*>(indices), range, visit);
    walk_rows(reinterpret_cast<const int32_t*>(indices), range, visit);
  }

  /// Calls `visit(first row, the offsets in bytes of that and the next rows)` until `range` is covered.
  void for_each_batch(const std::byte* indices, Range range,
                      FunctionRef<void(int64_t, std::span<int64_t>)> visit) const {
    std::array<int64_t, 256> offsets;
    for (int64_t first = range.begin; first < range.end; first += std::ssize(offsets)) {
      const int64_t end = std::min(range.end, first + std::ssize(offsets));
      for_each_row(indices, {first, end},
                   [&offsets, first](int64_t row, int64_t offset) { offsets[row - first] = offset; });
      visit(first, std::span(offsets).first(end - first));
    }
  }

  int64_t rows;
  int64_t row_bytes;

 private:
  template <class Index, class Visit>
  void walk_rows(const Index* indices, Range range, Visit visit) const {
    const Shape lines(grid_.begin(), grid_.end() - 1);
    const int64_t length = grid_.back();
    const int64_t column_step = grid_strides_.back();
    const auto depth = std::ssize(sizes_);
    Walk walk(lines, range.begin / length);
    int64_t column = range.begin % length;
    for (int64_t row = range.begin; row < range.end; column = 0, walk.next()) {
      const int64_t end = std::min(row + length - column, range.end);
      // The part of the offset that follows from the index's own position.
      int64_t start = walk.offset(grid_strides_) + column * column_step;
      if (depth == 1) {
        // Copies, since the compiler would load members again after each store.
        for (const int64_t size = sizes_[0], step = steps_[0]; row < end; ++row, start += column_step) {
          visit(row, start + resolve_index(indices[row], size) * step);
        }
      }
      for (; row < end; ++row, start += column_step) {
        int64_t offset = start;
        for (int64_t axis = 0; axis < depth; ++axis)
          offset += resolve_index(indices[row * depth + axis], sizes_[axis]) * steps_[axis];
        visit(row, offset);
      }
    }
  }

  /// The positions of the rows, and how far each of its axes moves in x.
  Shape grid_;
  Shape grid_strides_;
  /// Of the axes of x that the indices choose along.
  Shape sizes_;
  Shape steps_;
  bool is_wide_;
};

/// Moves rows between their offsets in one tensor and a dense run of the other.
using MoveRows = void (*)(const std::byte* from, std::byte* to, std::span<int64_t> offsets, int64_t bytes);

/// A `Bytes` that is not 0 is the size of a row, which makes each copy a move instead of a call.
template <bool Gathers, int64_t Bytes>
void copy_rows(const std::byte* from, std::byte* to, std::span<int64_t> offsets, int64_t bytes) {
  int64_t dense = 0;
  for (const int64_t offset : offsets) {
    std::memcpy(to + (Gathers ? dense : offset), from + (Gathers ? offset : dense), Bytes ? Bytes : bytes);
    dense += bytes;
  }
}

template <bool Gathers>
MoveRows row_copier(int64_t bytes) {
  switch (bytes) {
    case 1: return copy_rows<Gathers, 1>;
    case 2: return copy_rows<Gathers, 2>;
    case 4: return copy_rows<Gathers, 4>;
    case 8: return copy_rows<Gathers, 8>;
    default: return copy_rows<Gathers, 0>;
  }
}

template <class T, class Combine>
MoveRows row_combiner(Combine /*combine*/) {
  return [](const std::byte* from, std::byte* to, std::span<int64_t> offsets, int64_t bytes) {
    const auto* update = reinterpret_cast<const T*>(from);
    for (const int64_t offset : offsets) {
      for (T& value : std::span(reinterpret_cast<T*>(to + offset), bytes / sizeof(T)))
        value = Combine{}(value, *update++);
    }
  };
}

/// `Wrapping` is the type to add and multiply in.
template <class T, class Wrapping>
MoveRows row_combiner_for(ScatterMode mode) {
  switch (mode) {
    case ScatterMode::Add: return row_combiner<Wrapping>(std::plus<>{});
    case ScatterMode::Mul: return row_combiner<Wrapping>(std::multiplies<>{});
    case ScatterMode::Min: return row_combiner<T>([](T a, T b) { return std::min(a, b); });
    default: return row_combiner<T>([](T a, T b) { return std::max(a, b); });
  }
}

/// Null if there is none.
MoveRows row_writer(const Node& scatter, int64_t bytes) {
  const ScatterMode mode =
      scatter.as<ScatterNd>() ? scatter.as<ScatterNd>()->mode : scatter.as<ScatterElements>()->mode;
  const ElementType& type = scatter.output()->type;
  if (mode == ScatterMode::Replace) return row_copier<false>(bytes);
  if (type == DataType::Float32) return row_combiner_for<float, float>(mode);
  if (type == DataType::Int32) return row_combiner_for<int32_t, uint32_t>(mode);
  return type == DataType::Int64 ? row_combiner_for<int64_t, uint64_t>(mode) : nullptr;
}

void compile_gather(const Node& node, Draft& draft) {
  draft.read(node.input(0));
  draft.read(node.input(1));
  draft.write(node.output());
  draft.compiled.plan = [&node](const Planning& planning) -> Step {
    const Addressing addressing(node, planning.inputs[0], planning.inputs[1]);
    const int64_t bytes = addressing.row_bytes;
    const int64_t cycles = addressing.rows * (bytes / 8 + 4);
    const int threads = useful_threads(planning.threads, static_cast<double>(cycles));
    return {[=, move = row_copier<true>(bytes)](const Call& call) {
      for_each_range(threads, addressing.rows, [&](Range rows, int /*thread*/) {
        if (bytes == 4) {
          return addressing.for_each_row(call.input(1), rows,
                                         [from = call.input(), to = call.output()](int64_t row, int64_t offset) {
                                           std::memcpy(to + row * 4, from + offset, 4);
                                         });
        }
        addressing.for_each_batch(call.input(1), rows, [&](int64_t first, std::span<int64_t> offsets) {
          move(call.input(), call.output() + first * bytes, offsets, bytes);
        });
      });
    }};
  };
}

/// Rows that follow each other are saved as one piece.
void save_rows(UndoLog& log, std::byte* memory, std::span<const int64_t> offsets, int64_t bytes) {
  for (size_t first = 0, end = 1; first < offsets.size(); first = end++) {
    while (end < offsets.size() && offsets[end] == offsets[end - 1] + bytes) ++end;
    log.save(memory + offsets[first], (end - first) * bytes);
  }
}

/// One thread writes the updates, since of two for the same place the later must win.
void compile_scatter(const Node& node, Draft& draft) {
  draft.read(node.input(0), Layout::Strided, true);
  draft.read(node.input(1));
  draft.read(node.input(2));
  draft.write(node.output());
  draft.compiled.updates_in_place = true;
  draft.compiled.plan = [&node, &kernels = draft.kernels](const Planning& planning) -> Step {
    const Addressing addressing(node, planning.outputs[0], planning.inputs[1]);
    const int64_t bytes = addressing.row_bytes;
    const Step copy = plan_copy(kernels, planning.inputs[0], planning.outputs[0], planning.threads);
    auto run = [=, move = row_writer(node, bytes)](const Call& call) {
      const bool is_in_place = call.input() == call.output();
      if (!is_in_place) copy.run(call);
      addressing.for_each_batch(call.input(1), {0, addressing.rows}, [&](int64_t first, std::span<int64_t> offsets) {
        if (is_in_place && call.undo) save_rows(*call.undo, call.output(), offsets, bytes);
        move(call.input(2) + first * bytes, call.output(), offsets, bytes);
      });
    };
    return {.run = std::move(run),
            .scratch_bytes = copy.scratch_bytes,
            .undo_bytes = UndoLog::bytes_for(addressing.rows, bytes)};
  };
}

std::string gather_refusal(const Node& node) {
  const ElementType& type = node.output()->type;
  for (const Value* data : {node.input(0), node.input(2)}) {
    if (data && (data->type != type || !is_uniform(type) || size_of(type) == 0)) {
      return text("it has no kernel from ", data->type, " to ", type);
    }
  }
  return index_refusal(node.input(1));
}

std::string batched_gather_refusal(const Node& node) {
  const Gather& op = *node.as<Gather>();
  const bool fits = op.batch_axes > 0 && op.batch_axes == op.axis && node.input(1)->rank() < kMaxRank;
  return fits ? gather_refusal(node) : "its axis must follow the batch axes";
}

std::string scatter_refusal(const Node& node) {
  return row_writer(node, 0) ? gather_refusal(node) : text("it cannot combine updates of ", node.output()->type);
}

constexpr Operator kOperators[] = {
    {"Gather", batched_gather_refusal, compile_gather}, {"GatherElements", gather_refusal, compile_gather},
    {"GatherNd", gather_refusal, compile_gather},       {"ScatterElements", scatter_refusal, compile_scatter},
    {"ScatterNd", scatter_refusal, compile_scatter},
};

}  // namespace

Operators indexing_operators() { return kOperators; }

}  // namespace ferrule::cpu
