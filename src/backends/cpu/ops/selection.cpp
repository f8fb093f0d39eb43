#include "ferrule/ops/selection.h"

#include <numeric>

#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/ops/ranking.h"
#include "backends/cpu/sequence.h"
#include "backends/cpu/walk.h"
#include "ops/reduction.h"

// Picking elements by their values. Integers with one scale are in the order of their real values, so they are
// compared as they are stored.
namespace ferrule::cpu {
namespace {

/// What the kernels compare the input as. None for int64, which is rare enough for plain loops.
std::optional<Number> ranked_number(const Planning& planning) {
  const DataType type = planning.inputs[0].data_type();
  return type == DataType::Bool ? Number::UInt8 : number_of(type);
}

Step plan_winners(const Kernels& kernels, Winners job, const AxisSplit& split, int threads) {
  const int64_t size = size_of(job.ranking.number);
  job.length = split.length;
  job.stride = split.inner * size;
  job.line_stride = split.inner == 1 ? split.length * size : size;
  // One call takes the lines that lie an equal distance apart.
  const int64_t together = split.inner == 1 ? split.outer : split.inner;
  return {[=, &kernels](const Call& call) {
    for_each_range(threads, split.outer * split.inner, [&](Range lines, int /*thread*/) {
      Winners own = job;
      for (int64_t line = lines.begin; line < lines.end; line += own.lines) {
        own.lines = std::min(together - line % together, lines.end - line);
        own.x = call.input() + line / together * split.length * job.stride + line % together * job.line_stride;
        own.out = call.output<int64_t>() + line;
        kernels.axis.find_winners(own);
      }
    });
  }};
}

Step plan_arg_reduce(const Kernels& kernels, const ArgReduce& op, const Planning& planning) {
  const AxisSplit split(planning.inputs[0].shape(), op.axis);
  const int threads = useful_threads(planning.threads, static_cast<double>(planning.inputs[0].size()) / 2);
  if (const std::optional<Number> number = ranked_number(planning)) {
    return plan_winners(kernels, {.ranking = {*number, op.largest, true}, .last_of_ties = op.last_of_ties}, split,
                        threads);
  }
  return {[=](const Call& call) {
    for_each_line(threads, split, [&](int64_t outer, int64_t inner, int /*thread*/) {
      const int64_t step = op.last_of_ties ? -1 : 1;
      const int64_t flip = op.largest ? 0 : -1;
      const int64_t* x = call.input<int64_t>() + outer * split.length * split.inner + inner;
      int64_t winner = op.last_of_ties ? split.length - 1 : 0;
      int64_t best = INT64_MIN;
      for (int64_t i = winner, left = split.length; left > 0; --left, i += step) {
        const int64_t key = x[i * split.inner] ^ flip;
        winner ^= (winner ^ i) & -static_cast<int64_t>(key > best);
        best = std::max(best, key);
      }
      call.output<int64_t>()[outer * split.inner + inner] = winner;
    });
  }};
}

std::span<const int32_t> best_of_wide(const int64_t* x, const AxisSplit& split, bool largest, int64_t k,
                                      int32_t* order) {
  const auto key = [&](int32_t i) { return std::pair(largest ? ~x[i * split.inner] : x[i * split.inner], i); };
  std::iota(order, order + split.length, 0);
  std::ranges::partial_sort(order, order + k, order + split.length, {}, key);
  return {order, static_cast<size_t>(k)};
}

/// `T` is any type of the elements' size.
template <class T>
Step plan_top_k_of(const Kernels& kernels, const TopK& op, const Planning& planning) {
  const AxisSplit split(planning.inputs[0].shape(), op.axis);
  const int64_t k = planning.outputs[0].shape()[op.axis];
  const int threads = useful_threads(planning.threads, 2 * static_cast<double>(planning.inputs[0].size()));
  const int64_t thread_bytes = Ranker::scratch_bytes(split.length);
  const auto write = [=](const Call& call, int64_t outer, int64_t inner, int64_t rank, int64_t position) {
    const int64_t place = (outer * k + rank) * split.inner + inner;
    call.output<T>()[place] = call.input<T>()[(outer * split.length + position) * split.inner + inner];
    call.output<int64_t>(1)[place] = position;
  };
  const std::optional<Number> number = ranked_number(planning);
  if (number && k == 1) {
    return {[=, winners = plan_winners(kernels, {.ranking = {*number, op.largest, false}}, split, threads)](
                const Call& call) {
      winners.run({call.inputs, call.outputs + 1});
      for_each_line(1, split, [&](int64_t outer, int64_t inner, int /*thread*/) {
        write(call, outer, inner, 0, call.output<int64_t>(1)[outer * split.inner + inner]);
      });
    }};
  }
  auto run = [=, &kernels](const Call& call) {
    for_each_line(threads, split, [&](int64_t outer, int64_t inner, int thread) {
      std::byte* scratch = call.scratch + thread * thread_bytes;
      const T* x = call.input<T>() + outer * split.length * split.inner + inner;
      std::span<const int32_t> order;
      if constexpr (sizeof(T) == 8) {
        order = best_of_wide(x, split, op.largest, k, reinterpret_cast<int32_t*>(scratch));
      } else {
        order = Ranker(kernels.axis, {*number, op.largest, false}, split.length, scratch)
                    .best(bytes_of(x), split.inner * int64_t{sizeof(T)}, k);
      }
      for (int64_t rank = 0; rank < k; ++rank) write(call, outer, inner, rank, order[rank]);
    });
  };
  return {std::move(run), static_cast<size_t>(checked_mul(threads, thread_bytes))};
}

Step plan_top_k(const Kernels& kernels, const TopK& op, const Planning& planning) {
  switch (size_of(planning.inputs[0].type())) {
    case 1: return plan_top_k_of<uint8_t>(kernels, op, planning);
    case 2: return plan_top_k_of<uint16_t>(kernels, op, planning);
    case 4: return plan_top_k_of<uint32_t>(kernels, op, planning);
    default: return plan_top_k_of<int64_t>(kernels, op, planning);
  }
}

template <class T>
Step plan_non_zero_of(const Planning& planning) {
  const Tensor& x = planning.inputs[0];
  const int64_t length = x.rank() == 0 ? 1 : x.shape().back();
  const Shape lines(x.shape().begin(), x.shape().end() - (x.rank() == 0 ? 0 : 1));
  return {[=, rank = std::ssize(x.shape()), size = x.size(),
           zero = static_cast<T>(zero_point_of(x.type()))](const Call& call) {
    const T* values = call.input<T>();
    auto* out = call.output<int64_t>();
    int64_t count = 0;
    Walk walk(lines, 0);
    for (int64_t done = 0; done < size; done += length, walk.next()) {
      // Each element's column is written, and kept only if it counts. That takes no branch.
      std::array<int64_t, 256> columns;
      for (int64_t first = 0; first < length; first += std::ssize(columns)) {
        int64_t found = 0;
        for (int64_t i = first, end = std::min(first + std::ssize(columns), length); i < end; ++i) {
          columns[found] = i;
          found += values[done + i] != zero ? 1 : 0;
        }
        for (int64_t axis = 0; axis < rank; ++axis) {
          const bool is_last = axis == rank - 1;
          const int64_t index = is_last ? 0 : walk.index()[axis];
          for (int64_t k = 0; k < found; ++k) out[(count + k) * rank + axis] = is_last ? columns[k] : index;
        }
        count += found;
      }
    }
    std::fill(out + count * rank, out + size * rank, 0);
    *call.output<int64_t>(1) = count;
  }};
}

Step plan_non_zero(const Planning& planning) {
  if (planning.inputs[0].type() == DataType::Float32) return plan_non_zero_of<float>(planning);
  switch (size_of(planning.inputs[0].type())) {
    case 1: return plan_non_zero_of<uint8_t>(planning);
    case 2: return plan_non_zero_of<uint16_t>(planning);
    case 4: return plan_non_zero_of<uint32_t>(planning);
    default: return plan_non_zero_of<uint64_t>(planning);
  }
}

void compile(const Node& node, Draft& draft) {
  draft.read(node.input(0));
  for (const Value* output : node.outputs) draft.write(output);
  draft.compiled.plan = [&node, &kernels = draft.kernels](const Planning& planning) {
    if (const auto* op = node.as<ArgReduce>()) return plan_arg_reduce(kernels, *op, planning);
    return node.as<TopK>() ? plan_top_k(kernels, *node.as<TopK>(), planning) : plan_non_zero(planning);
  };
  if (node.input(0)->type == DataType::Float16) convert_operands_to_floats(draft);
  fall_back_unless_axes_are_short(draft);
}

std::string refusal(const Node& node) {
  const ElementType& type = node.input(0)->type;
  const DataType stored = type.data_type();
  const bool is_ranked =
      number_of(stored) || stored == DataType::Float16 || stored == DataType::Bool || stored == DataType::Int64;
  const bool fits = is_ranked && is_uniform(type) && node.outputs.back()->type == DataType::Int64 &&
                    node.output()->type == (node.as<TopK>() ? type : DataType::Int64);
  return fits ? "" : text("it has no kernel from ", type, " to ", node.output()->type);
}

constexpr Operator kOperators[] = {
    {"ArgReduce", refusal, compile}, {"TopK", refusal, compile}, {"NonZero", refusal, compile}};

}  // namespace

Operators selection_operators() { return kOperators; }

}  // namespace ferrule::cpu
