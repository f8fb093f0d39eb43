#include "ops/attention.h"

#include <cmath>

#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "backends/cpu/walk.h"
#include "gemm/gemm.h"

namespace ferrule::cpu {
namespace {

using enum Attention::Input;

/// For each of the operator's inputs, its position in a Call.
using Positions = std::array<size_t, kInputCount>;

/// One head at a time, and a block of its queries at a time, so that the scores never leave the cache. A block visits
/// only the keys that its queries' places let them see, so a causal mask or a window is never built.
class PlannedAttention {
 public:
  PlannedAttention(const Kernels& kernels, const Attention& op, const Positions& positions, const Planning& planning)
      : kernels_(kernels),
        dispatch_(kernels.gemm->floats()),
        gemv_(*kernels.gemm),
        op_(op),
        positions_(positions),
        shape_(planning.outputs[0].shape()),
        keys_(planning.inputs[kValues].shape()[2]),
        depth_(planning.inputs[kKeys].shape()[3]),
        key_panels_(kernels.gemm->floats(), {1, keys_, 1, depth_}),
        value_panels_(kernels.gemm->floats(), {1, shape_[3], 1, keys_}),
        out_strides_(byte_strides(planning.outputs[0])) {
    for (size_t k = 0; k < kInputCount; ++k) {
      strides_[k] = has(k) ? broadcast_strides(planning.inputs[positions[k]], 4) : Shape(4, 0);
    }
    for (const size_t k : {kKeys, kValues}) sharing_[k] = shape_[1] / planning.inputs[k].shape()[1];
    flops =
        2 * static_cast<double>(shape_[0] * shape_[1] * shape_[2]) * static_cast<double>(keys_ * (depth_ + shape_[3]));
    packs_ = shape_[2] > 3 || strides_[kKeys][3] != 4;
    // Operations in a cycle: two 8-lane multiply-adds in a GEMM, and an eighth of that in a GEMV, which waits for
    // loads.
    threads_ = useful_threads(planning.threads, flops / (packs_ ? 32 : 4));
    const int64_t heads = shape_[0] * shape_[1];
    strips_ = heads % threads_ == 0
                  ? 1
                  : std::clamp<int64_t>(ceil_div(4 * threads_, heads), 1, ceil_div(shape_[2], kBlockQueries));

    Regions regions;
    regions.add(kBlockQueries * key_panels_.slots() * 4);
    bias_row_ = regions.add(repeats(kBias) ? keys_ * 4 : 0);
    visible_row_ = regions.add(builds_visible_rows() ? keys_ : 0);
    packed_keys_ = regions.add(packs_ ? key_panels_.slots() * depth_ * 4 : 0);
    packed_values_ = regions.add(packs_ ? value_panels_.slots() * keys_ * 4 : 0);
    thread_bytes_ = regions.size();
    scratch_bytes = checked_mul(thread_bytes_, threads_);
  }

  void operator()(const Call& call) const {
    parallel_for(threads_, shape_[0] * shape_[1] * strips_, [&](int64_t item, int thread) {
      const Head head = find_head(call, item / strips_ / shape_[1], item / strips_ % shape_[1], thread);
      const Range queries = Range{0, shape_[2]}.part(item % strips_, strips_);
      if (packs_) pack(head);
      const int64_t step = packs_ ? kBlockQueries : 1;
      for (int64_t first = queries.begin; first < queries.end; first += step) {
        attend(head, {first, std::min(first + step, queries.end)});
        call.may_stop_after(step * keys_ * (depth_ + shape_[3]));
      }
    });
  }

  double flops;
  size_t scratch_bytes;

 private:
  /// Four tiles of the GEMM microkernel.
  static constexpr int64_t kBlockQueries = 24;

  struct Head {
    const std::byte* queries;
    gemm::FloatMatrix keys;
    gemm::FloatMatrix values;
    /// Null if absent.
    const std::byte* bias;
    const std::byte* visible;
    KeyBand band;
    float sink;
    std::byte* out;
    std::byte* scratch;
  };

  bool has(size_t input) const { return positions_[input] != kAbsent; }
  /// Whether one element of a mask stands for all the keys.
  bool repeats(size_t mask) const { return has(mask) && keys_ > 1 && strides_[mask][3] == 0; }
  /// Whether the keys outside a query's band may still get a weight.
  bool weighs_outside_band() const { return op_.is_banded() && op_.hidden_score != -kInfinity; }
  bool builds_visible_rows() const { return repeats(kVisible) || weighs_outside_band(); }

  Head find_head(const Call& call, int64_t batch, int64_t head, int thread) const {
    const auto find = [&](size_t k, int64_t own) {
      return has(k) ? call.input(positions_[k]) + batch * strides_[k][0] + own * strides_[k][1] : nullptr;
    };
    const auto entry = [&](size_t k, int64_t index) {
      return has(k) ? call.input(positions_[k]) + index * strides_[k][3] : nullptr;
    };
    const KeyBand band(op_, shape_[2], keys_, reinterpret_cast<const int64_t*>(entry(kLengths, batch)),
                       reinterpret_cast<const int64_t*>(entry(kPositions, batch)));
    return {.queries = find(kQueries, head),
            .keys = {find(kKeys, head / sharing_[kKeys]), depth_, strides_[kKeys][3], strides_[kKeys][2]},
            .values = {find(kValues, head / sharing_[kValues]), band.length(), strides_[kValues][2], 4},
            .bias = find(kBias, head),
            .visible = find(kVisible, head),
            .band = band,
            .sink = has(kSinks) ? *floats_at(entry(kSinks, head)) : -kInfinity,
            .out = call.output() + batch * out_strides_[0] + head * out_strides_[1],
            .scratch = call.scratch + thread * thread_bytes_};
  }

  /// The unused rows of a KV cache are left out.
  void pack(const Head& head) const {
    for (int64_t p = 0; p < key_panels_.count() && key_panels_[p].columns.begin < head.band.length(); ++p) {
      const gemm::Panel panel = key_panels_[p];
      key_panels_.pack_floats(head.keys, panel, floats_at(head.scratch + packed_keys_) + panel.first_slot * depth_);
    }
    for (int64_t p = 0; p < value_panels_.count() && head.band.length() > 0; ++p) {
      const gemm::Panel panel = value_panels_[p];
      value_panels_.pack_floats(head.values, panel,
                                floats_at(head.scratch + packed_values_) + panel.first_slot * keys_);
    }
  }

  /// `left` times some rows of the panels that hold some columns. The columns of `left` count from the first row.
  void multiply(Source left, int64_t count, const gemm::Panels& panels, const std::byte* packed, Range rows,
                Range columns, Target out) const {
    gemm::Operands operands{.a = {left.data + rows.begin * 4, left.stride, rows.size() * 4},
                            .m = count,
                            .output_stage = simd::kPlainFloats};
    for (int64_t p = columns.begin / panels.widest(); p < panels.count() && panels[p].columns.begin < columns.end;
         ++p) {
      const gemm::Panel panel = panels[p];
      operands.n = panel.columns.size();
      operands.b = packed + (panel.first_slot * panels.padded_k() + rows.begin * panel.width) * 4;
      operands.c = {out.data + panel.columns.begin * 4, out.stride};
      dispatch_.run(operands);
    }
  }

  void multiply_by_keys(const Head& head, Range queries, Range keys, Target products) const {
    const Source rows{head.queries + queries.begin * strides_[kQueries][2], strides_[kQueries][2]};
    if (packs_) {
      multiply(rows, queries.size(), key_panels_, head.scratch + packed_keys_, {0, depth_}, keys, products);
    } else {
      gemv_.multiply(floats_at(rows.data), head.keys, keys, floats_at(products.data) + keys.begin);
    }
    if (op_.softcap == 0) return;
    const float factor = op_.scale / op_.softcap;
    const MapConstants none;
    const Target part{products.data + keys.begin * 4, products.stride};
    const Map map{
        queries.size(), keys.size(), {{part.data, part.stride, false}, {bytes_of(&factor), 0, true}}, part, &none};
    kernels_.map.multiply(map);
    kernels_.map.tanh(map);
  }

  void multiply_by_values(const Head& head, Source weights, int64_t count, Range keys, Target out) const {
    if (packs_)
      return multiply(weights, count, value_panels_, head.scratch + packed_values_, keys, {0, shape_[3]}, out);
    const gemm::FloatMatrix seen{head.values.data + keys.begin * head.values.row_stride, keys.size(),
                                 head.values.row_stride, 4};
    gemv_.multiply(floats_at(weights.data) + keys.begin, seen, {0, shape_[3]}, floats_at(out.data));
  }

  bool sees(const Head& head, int64_t query, int64_t key) const {
    return key >= head.band.begin(query) && key < head.band.end(query) &&
           (!head.visible || head.visible[query * strides_[kVisible][2] + key * strides_[kVisible][3]] != std::byte{0});
  }

  /// The rows of the masks from a query on, and from a key on. Those that are built serve only that query.
  Source bias_from(const Head& head, int64_t query, int64_t key) const {
    if (!head.bias) return {};
    const std::byte* row = head.bias + query * strides_[kBias][2];
    if (!repeats(kBias)) return {row + key * 4, strides_[kBias][2]};
    std::fill_n(floats_at(head.scratch + bias_row_), keys_, *floats_at(row));
    return {head.scratch + bias_row_};
  }

  Source visible_from(const Head& head, int64_t query, int64_t key) const {
    const std::byte* given = head.visible ? head.visible + query * strides_[kVisible][2] : nullptr;
    if (!builds_visible_rows()) return {given ? given + key : nullptr, strides_[kVisible][2]};
    std::byte* row = head.scratch + visible_row_;
    const Range band{head.band.begin(query), head.band.end(query)};
    std::fill_n(row, keys_, std::byte{0});
    if (given && !repeats(kVisible)) {
      std::copy_n(given + band.begin, band.size(), row + band.begin);
    } else {
      std::fill_n(row + band.begin, band.size(), given ? *given : std::byte{1});
    }
    return {row + key};
  }

  /// Turns the products with `keys` into weights, and gives the factors that would make each query's sum to 1.
  void weigh(const Head& head, Range queries, Range keys, Target products, float* factors) const {
    const int64_t together = op_.is_banded() || repeats(kBias) || repeats(kVisible) ? 1 : queries.size();
    for (int64_t r = 0; r < queries.size(); r += together) {
      const int64_t query = queries.begin + r;
      const Range own = weighs_outside_band() ? keys : Range{head.band.begin(query), head.band.end(query)};
      float* row = floats_at(products.data + r * products.stride);
      kernels_.row.attention_weights({.products = {bytes_of(row + own.begin), products.stride},
                                      .rows = together,
                                      .length = own.size(),
                                      .scale = op_.softcap != 0 ? op_.softcap : op_.scale,
                                      .bias = bias_from(head, query, own.begin),
                                      .visible = visible_from(head, query, own.begin),
                                      .hidden_score = op_.hidden_score,
                                      .sink = head.sink,
                                      .sums = factors + r});
      std::fill(row + keys.begin, row + own.begin, 0);
      std::fill(row + own.end, row + keys.end, 0);
    }
    for (int64_t r = 0; r < queries.size(); ++r) {
      float& sum = factors[r];
      if (op_.zero_nan_weights && std::isnan(sum)) {
        std::fill_n(floats_at(products.data + r * products.stride) + keys.begin, keys.size(), sum = 0);
      }
      const bool gives_zeros = op_.zero_masked_rows || op_.zero_nan_weights || head.band.length() == 0;
      sum = sum != 0 ? 1 / sum : gives_zeros ? 0 : NAN;
    }
  }

  /// A product multiplies hidden values by 0, which makes NaN of a NaN or an infinity. So results that are not finite
  /// are summed again without those.
  void leave_out_hidden_values(const Head& head, Range queries, Range keys, Source weights, Target out) const {
    std::array<float, kBlockQueries> totals;
    kernels_.row.fold_rows(Fold::Sum, {out.data, out.stride}, queries.size(), shape_[3], 1, totals.data());
    for (int64_t r = 0; r < queries.size(); ++r) {
      if (std::isfinite(totals[r])) continue;
      const float* weight = floats_at(weights.data + r * weights.stride);
      float* result = floats_at(out.data + r * out.stride);
      std::fill_n(result, shape_[3], 0);
      for (int64_t key = keys.begin; key < keys.end; ++key) {
        if (weight[key] == 0 && !sees(head, queries.begin + r, key)) continue;
        const float* value = floats_at(head.values.data + key * head.values.row_stride);
        for (int64_t d = 0; d < shape_[3]; ++d) result[d] += weight[key] * value[d];
      }
    }
  }

  void attend(const Head& head, Range queries) const {
    const Range in_band{head.band.begin(queries.begin), head.band.end(queries.end - 1)};
    const Range keys = weighs_outside_band() ? Range{0, head.band.length()} : in_band;
    const Target products{head.scratch, key_panels_.slots() * 4};
    const Source weights{products.data, products.stride};
    const Target out{head.out + queries.begin * out_strides_[2], out_strides_[2]};
    std::array<float, kBlockQueries> factors;
    if (in_band.size() > 0) multiply_by_keys(head, queries, in_band, products);
    weigh(head, queries, keys, products, factors.data());
    if (keys.size() > 0) {
      multiply_by_values(head, weights, queries.size(), keys, out);
    } else {
      for (int64_t r = 0; r < queries.size(); ++r) std::fill_n(floats_at(out.data + r * out.stride), shape_[3], 0);
    }
    if (head.visible || op_.is_banded()) leave_out_hidden_values(head, queries, keys, weights, out);
    // The results are shorter than the weights, so they take the factors.
    kernels_.map.multiply(
        {queries.size(), shape_[3], {{out.data, out.stride, false}, {bytes_of(factors.data()), 4, true}}, out});
  }

  const Kernels& kernels_;
  const gemm::Dispatch& dispatch_;
  gemm::Gemv gemv_;
  Attention op_;
  Positions positions_;
  /// Of the output.
  Shape shape_;
  int64_t keys_;
  int64_t depth_;
  /// For the keys and the values: how many heads share each of theirs.
  std::array<int64_t, kValues + 1> sharing_{};
  gemm::Panels key_panels_;
  gemm::Panels value_panels_;
  /// Packing does not repay for a few queries, as when a decoder adds a token.
  bool packs_;
  /// In bytes, as if each input had four axes.
  std::array<Shape, kInputCount> strides_;
  Shape out_strides_;
  int threads_;
  int64_t strips_;
  // Offsets in a thread's scratch, which starts with the scores.
  int64_t bias_row_;
  int64_t visible_row_;
  int64_t packed_keys_;
  int64_t packed_values_;
  int64_t thread_bytes_;
};

void compile(const Node& node, Draft& draft) {
  Positions positions;
  for (size_t k = 0; k < kInputCount; ++k) {
    positions[k] = draft.read(node.input(k), k == kKeys ? Layout::Strided : Layout::DenseLastAxis);
  }
  draft.write(node.output(), Layout::DenseLastAxis);
  draft.compiled.denormals = Denormals::Flush;
  draft.compiled.plan = [&node, positions, &kernels = draft.kernels](const Planning& planning) {
    const PlannedAttention attention(kernels, *node.as<Attention>(), positions, planning);
    return Step{attention, attention.scratch_bytes, attention.flops};
  };
  convert_operands_to_floats(draft);
}

std::string refusal(const Node& node) {
  const Value* sinks = node.input(kSinks);
  if (sinks && !is_like_floats(sinks->type)) return text("it has no kernel for ", sinks->type);
  return refusal_unless_like_floats(node, kVisible);
}

constexpr Operator kOperators[] = {{"Attention", refusal, compile}};

}  // namespace

Operators attention_operators() { return kOperators; }

}  // namespace ferrule::cpu
