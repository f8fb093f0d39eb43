#include "ferrule/ops/attention.h"

#include <cmath>

#include "backends/cpu/operators.h"
#include "backends/cpu/product/panels.h"
#include "backends/cpu/sequence.h"
#include "backends/cpu/walk.h"
#include "ferrule/ops/elementwise.h"

namespace ferrule::cpu {
namespace {

/// One head at a time, and a block of its queries at a time, so that the scores never leave the cache.
class PlannedAttention {
 public:
  PlannedAttention(const Kernels& kernels, const Attention& op, const Planning& planning)
      : kernels_(kernels),
        op_(op),
        shape_(planning.outputs[0].shape()),
        keys_(planning.inputs[kKeys].shape()[2]),
        depth_(planning.inputs[kKeys].shape()[3]),
        sharing_(shape_[1] / planning.inputs[kKeys].shape()[1]),
        key_panels_(kernels, kernels.float_dot.format, {1, keys_, 1, depth_}),
        value_panels_(kernels, kernels.float_dot.format, {1, shape_[3], 1, keys_}),
        has_mask_(planning.inputs.size() > kMask),
        out_strides_(byte_strides(planning.outputs[0])) {
    for (size_t k = 0; k < planning.inputs.size(); ++k) strides_[k] = broadcast_strides(planning.inputs[k], 4);
    mask_repeats_ = has_mask_ && keys_ > 1 && strides_[kMask][3] == 0;
    flops =
        2 * static_cast<double>(shape_[0] * shape_[1] * shape_[2]) * static_cast<double>(keys_ * (depth_ + shape_[3]));
    packs_ = shape_[2] > 3 || strides_[kKeys][3] != 4;
    threads_ = useful_threads(planning.threads, flops / (packs_ ? 32 : 4));
    const int64_t heads = shape_[0] * shape_[1];
    strips_ = heads % threads_ == 0
                  ? 1
                  : std::clamp<int64_t>(ceil_div(4 * threads_, heads), 1, ceil_div(shape_[2], kQueries));

    Regions regions;
    regions.add(kQueries * key_panels_.slots() * 4);
    mask_row_ = regions.add(mask_repeats_ ? keys_ * 4 : 0);
    packed_keys_ = regions.add(packs_ ? key_panels_.slots() * depth_ * 4 : 0);
    packed_values_ = regions.add(packs_ ? value_panels_.slots() * keys_ * 4 : 0);
    thread_bytes_ = regions.size();
    scratch_bytes = checked_mul(thread_bytes_, threads_);
  }

  void operator()(const Call& call) const {
    parallel_for(threads_, shape_[0] * shape_[1] * strips_, [&](int64_t item, int thread) {
      const int64_t batch = item / strips_ / shape_[1];
      const int64_t head = item / strips_ % shape_[1];
      const auto find = [&](size_t k, int64_t own) {
        return call.input(k) + batch * strides_[k][0] + own * strides_[k][1];
      };
      const Head operands{find(0, head),
                          {find(kKeys, head / sharing_), depth_, strides_[kKeys][3], strides_[kKeys][2]},
                          {find(kValues, head / sharing_), keys_, strides_[kValues][2], 4},
                          has_mask_ ? find(kMask, head) : nullptr,
                          call.output() + batch * out_strides_[0] + head * out_strides_[1],
                          call.scratch + thread * thread_bytes_};
      attend(operands, Range{0, shape_[2]}.part(item % strips_, strips_));
    });
  }

  double flops;
  size_t scratch_bytes;

 private:
  enum : size_t { kKeys = 1, kValues, kMask };
  static constexpr int64_t kQueries = 24;

  struct Head {
    const std::byte* queries;
    FloatMatrix keys;
    FloatMatrix values;
    const std::byte* mask;
    std::byte* out;
    std::byte* scratch;
  };

  int64_t keys_seen(int64_t query) const {
    return op_.causal ? std::clamp<int64_t>(query + 1 + keys_ - shape_[2], 0, keys_) : keys_;
  }

  void pack(const Panels& panels, const FloatMatrix& matrix, std::byte* memory) const {
    for (int64_t p = 0; p < panels.count(); ++p) {
      pack_float_panel(kernels_.move, matrix, panels[p], floats_at(memory) + panels[p].first_slot * matrix.depth);
    }
  }

  /// `left` times the first `depth` rows of the panels that start before column `end`.
  void multiply(Source left, int64_t rows, int64_t depth, const Panels& panels, const std::byte* packed, int64_t end,
                Target out) const {
    Dot dot{
        .patches = {left.data, left.stride, depth * 4}, .rows = rows, .finish = {Number::Float, -kInfinity, kInfinity}};
    for (int64_t p = 0; p < panels.count() && panels[p].columns.begin < end; ++p) {
      const Panel panel = panels[p];
      dot.columns = panel.columns.size();
      dot.panel = packed + panel.first_slot * panels.depth() * 4;
      dot.out = {out.data + panel.columns.begin * 4, out.stride};
      kernels_.float_dot.run(dot);
    }
  }

  /// Turns the first `count` scores of each query into weights, and gives the factors that would make those sum to 1.
  void weigh(const Head& head, Range queries, int64_t count, Target scores, float* factors) const {
    const int64_t together = op_.causal || mask_repeats_ ? 1 : queries.size();
    for (int64_t r = 0; r < queries.size(); r += together) {
      Source mask{head.mask ? head.mask + (queries.begin + r) * strides_[kMask][2] : nullptr,
                  has_mask_ ? strides_[kMask][2] : 0};
      if (mask_repeats_) {
        std::fill_n(floats_at(head.scratch + mask_row_), keys_, *floats_at(mask.data));
        mask.data = head.scratch + mask_row_;
      }
      const Target rows{scores.data + r * scores.stride, scores.stride};
      const int64_t seen = keys_seen(queries.begin + r);
      kernels_.row.softmax({{rows.data, rows.stride}, mask, together, seen, op_.scale, false, rows, factors + r});
      std::fill(floats_at(rows.data) + seen, floats_at(rows.data) + count, 0);
    }
    for (float& sum : std::span(factors, queries.size())) sum = sum != 0 ? 1 / sum : op_.zero_masked_rows ? 0 : NAN;
  }

  /// The results are shorter than the weights, so they take the factors.
  void scale(Target out, int64_t rows, const float* factors) const {
    kernels_.map.multiply({rows, shape_[3], {{out.data, out.stride, false}, {bytes_of(factors), 4, true}}, out});
  }

  void attend(const Head& head, Range queries) const {
    const int64_t query_stride = strides_[0][2];
    const Target scores{head.scratch, key_panels_.slots() * 4};
    std::array<float, kQueries> factors;
    if (!packs_) {
      for (int64_t q = queries.begin; q < queries.end; ++q) {
        float* row = floats_at(scores.data);
        kernels_.row.dot_rows(floats_at(head.queries + q * query_stride), {head.keys.data, head.keys.column_stride},
                              keys_, depth_, row);
        weigh(head, {q, q + 1}, keys_, scores, factors.data());
        const Target out{head.out + q * out_strides_[2]};
        kernels_.row.weigh_rows(row, {head.values.data, head.values.depth_stride}, keys_, shape_[3],
                                floats_at(out.data));
        scale(out, 1, factors.data());
      }
      return;
    }
    pack(key_panels_, head.keys, head.scratch + packed_keys_);
    pack(value_panels_, head.values, head.scratch + packed_values_);
    const int64_t blocks = ceil_div(queries.size(), kQueries);
    for (int64_t b = 0; b < blocks; ++b) {
      const Range block{queries.begin + b * kQueries, std::min(queries.begin + (b + 1) * kQueries, queries.end)};
      const int64_t count = std::max<int64_t>(keys_seen(block.end - 1), 1);
      multiply({head.queries + block.begin * query_stride, query_stride}, block.size(), depth_, key_panels_,
               head.scratch + packed_keys_, count, scores);
      weigh(head, block, count, scores, factors.data());
      const Target out{head.out + block.begin * out_strides_[2], out_strides_[2]};
      multiply({scores.data, scores.stride}, block.size(), count, value_panels_, head.scratch + packed_values_,
               shape_[3], out);
      scale(out, block.size(), factors.data());
    }
  }

  const Kernels& kernels_;
  Attention op_;
  /// Of the output.
  Shape shape_;
  int64_t keys_;
  int64_t depth_;
  int64_t sharing_;
  Panels key_panels_;
  Panels value_panels_;
  bool has_mask_;
  bool mask_repeats_;
  /// Packing does not repay for a few queries, as when a decoder adds a token.
  bool packs_;
  std::array<Shape, 4> strides_;
  Shape out_strides_;
  int threads_;
  int64_t strips_;
  // Offsets in a thread's scratch, which starts with the scores.
  int64_t mask_row_;
  int64_t packed_keys_;
  int64_t packed_values_;
  int64_t thread_bytes_;
};

void compile_attention(const Node& node, Draft& draft) {
  for (size_t k = 0; k < node.inputs.size(); ++k)
    draft.read(node.input(k), k == 1 ? Layout::Strided : Layout::DenseLastAxis);
  draft.write(node.output(), Layout::DenseLastAxis);
  draft.kernel.plan = [&node, &kernels = draft.kernels](const Planning& planning) {
    const PlannedAttention attention(kernels, *node.as<Attention>(), planning);
    return Step{attention, attention.scratch_bytes, attention.flops};
  };
  convert_operands_to_floats(draft);
}

Step plan_rotary(const Kernels& kernels, bool interleaved, const Planning& planning) {
  const Tensor& out = planning.outputs[0];
  const Shape outer(out.shape().begin(), out.shape().end() - 1);
  const int64_t depth = out.shape().back();
  const int64_t pairs = planning.inputs[1].shape().back();
  std::array<Shape, 4> strides;
  for (size_t k = 0; k < 4; ++k) strides[k] = broadcast_strides(k < 3 ? planning.inputs[k] : out, out.rank());
  const int threads = useful_threads(planning.threads, static_cast<double>(out.size()) / 2);
  return {[=, &kernels](const Call& call) {
    for_each_range(threads, element_count(outer), [&](Range rows, int /*thread*/) {
      Walk walk(outer, rows.begin);
      for (int64_t r = rows.begin; r < rows.end; ++r, walk.next()) {
        const auto row = [&](size_t k) { return floats_at(call.input(k) + walk.offset(strides[k])); };
        float* result = floats_at(call.output() + walk.offset(strides[3]));
        kernels.row.rotate(row(0), row(1), row(2), pairs, interleaved, result);
        std::copy(row(0) + 2 * pairs, row(0) + depth, result + 2 * pairs);
      }
    });
  }};
}

void compile_rotary(const Node& node, Draft& draft) {
  for (const Value* input : node.inputs) draft.read(input, Layout::DenseLastAxis);
  draft.write(node.output(), Layout::DenseLastAxis);
  draft.kernel.plan = [interleaved = node.as<Rotary>()->interleaved, &kernels = draft.kernels](
                          const Planning& planning) { return plan_rotary(kernels, interleaved, planning); };
  convert_operands_to_floats(draft);
}

std::string refusal(const Node& node) { return refusal_unless_like_floats(node); }

constexpr Operator kOperators[] = {{"Attention", refusal, compile_attention}, {"Rotary", refusal, compile_rotary}};

}  // namespace

Operators attention_operators() { return kOperators; }

}  // namespace ferrule::cpu
