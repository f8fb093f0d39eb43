#include <cstring>

#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/walk.h"
#include "backends/cpu/work.h"
#include "ops/attention.h"

namespace ferrule::cpu {
namespace {

using enum UpdateCache::Input;

/// Where kInUse is among the step's inputs, which leave out kRoom.
constexpr size_t kLimit = kStarts + 1;

/// If the result is the cache's own memory, only the new rows are written.
Step plan_update(const Kernels& kernels, const Planning& planning) {
  const Tensor& out = planning.outputs[0];
  const Tensor& update = planning.inputs[kUpdate];
  const int64_t heads = out.shape()[1];
  const int64_t room = out.shape()[2];
  const int64_t depth = out.shape()[3];
  const int64_t row_bytes = depth * size_of(out.type());
  const int64_t kept_bytes = planning.inputs[kCache].shape()[2] * row_bytes;
  const bool narrows = update.type() != out.type();
  // A core copies about 8 bytes a cycle between the outer caches.
  const int threads = useful_threads(planning.threads, static_cast<double>(out.byte_size()) / 8);

  const int64_t count = out.shape()[0] * heads;
  const int64_t rows = update.shape()[2];

  auto run = [=, &kernels, strides = byte_strides(update), has_limit = planning.inputs.size() > kLimit,
              start_stride = planning.inputs[kStarts].size() > 1 ? 1 : 0](const Call& call) {
    const bool is_in_place = call.input(kCache) == call.output();
    const int64_t in_use = has_limit ? std::min(*call.input<int64_t>(kLimit), room) : room;
    parallel_for(is_in_place ? 1 : threads, count, [&](int64_t index, int /*thread*/) {
      std::byte* to = call.output() + index * room * row_bytes;
      if (!is_in_place) {
        if (kept_bytes > 0) std::memcpy(to, call.input(kCache) + index * kept_bytes, kept_bytes);
        std::memset(to + kept_bytes, 0, room * row_bytes - kept_bytes);
      }
      if (rows == 0) return;
      const int64_t start = checked_start(call.input<int64_t>(kStarts)[index / heads * start_stride], rows, in_use);
      const Source from{call.input(kUpdate) + index / heads * strides[0] + index % heads * strides[1], strides[2]};
      const Target target{to + start * row_bytes, row_bytes};
      if (is_in_place && call.undo) call.undo->save(target.data, rows * row_bytes);
      if (narrows) return kernels.map.narrow_halves({rows, depth, {{from.data, from.stride, false}}, target});
      kernels.move.copy_rows(from, target, rows, row_bytes, 0);
    });
  };
  return {.run = std::move(run), .undo_bytes = UndoLog::bytes_for(count, rows * row_bytes)};
}

void compile(const Node& node, Draft& draft) {
  draft.read(node.input(kCache));
  draft.read(node.input(kUpdate), Layout::DenseLastAxis);
  draft.read(node.input(kStarts));
  if (node.input(kInUse)) draft.read(node.input(kInUse));
  draft.write(node.output());
  draft.compiled.updates_in_place = true;
  draft.takes_empty_inputs = true;
  draft.compiled.plan = [&kernels = draft.kernels](const Planning& planning) { return plan_update(kernels, planning); };
}

std::string refusal(const Node& node) {
  const ElementType& type = node.output()->type;
  const ElementType& update = node.input(kUpdate)->type;
  const bool converts = update == type || (update == DataType::Float32 && type == DataType::Float16);
  const bool fits = converts && node.input(kCache)->type == type && is_uniform(type) && size_of(type) > 0;
  return fits ? "" : text("it has no kernel from ", update, " to ", type);
}

constexpr Operator kOperators[] = {{"UpdateCache", refusal, compile}};

}  // namespace

Operators cache_operators() { return kOperators; }

}  // namespace ferrule::cpu
