#include "backends/cpu/attention/heads.h"
#include "base/cache.h"
#include "gemm/gemm.h"

namespace ferrule::cpu {
namespace {

/// A thread packs the keys and values that a group of heads shares. It then takes a block of one head's queries at a
/// time, so that the scores never leave the cache.
class ManyQueries {
 public:
  ManyQueries(const Heads& heads, int threads)
      : heads_(heads),
        dispatch_(heads.kernels.gemm->floats()),
        key_panels_(dispatch_, {1, heads.keys, 1, heads.depth}),
        value_panels_(dispatch_, {1, heads.value_depth, 1, heads.keys}),
        score_stride_(skewed_stride(key_panels_.slots() * 4)),
        threads_(useful_threads(threads, heads.flops / 2 / dispatch_.macs_per_cycle())),
        groups_(heads.batch * heads.count / heads.group),
        blocks_(ceil_div(heads.queries, kBlockQueries)),
        strips_(groups_ % threads_ == 0 ? 1 : std::min<int64_t>(threads_, heads.group * blocks_)) {
    Regions regions;
    regions.add(kBlockQueries * score_stride_);
    masks_ = regions.add(heads.mask_bytes());
    packed_keys_ = regions.add(key_panels_.slots() * heads.depth * 4);
    packed_values_ = regions.add(value_panels_.slots() * heads.keys * 4);
    widened_ = regions.add(heads.cache_type == Number::Float ? 0 : key_panels_.widest() * heads.depth * 4);
    thread_bytes_ = regions.size();
  }

  size_t scratch_bytes() const { return checked_mul(thread_bytes_, threads_); }

  void operator()(const Call& call) const {
    parallel_for(threads_, groups_ * strips_, [&](int64_t item, int thread) {
      std::byte* scratch = call.scratch + thread * thread_bytes_;
      const int64_t batch = item / strips_ * heads_.group / heads_.count;
      const int64_t first_head = item / strips_ * heads_.group % heads_.count;
      pack(heads_.find(call, batch, first_head), scratch);
      // Later queries see more keys, so the strips take blocks in turn.
      for (int64_t index = item % strips_; index < heads_.group * blocks_; index += strips_) {
        const int64_t first = index % blocks_ * kBlockQueries;
        attend(heads_.find(call, batch, first_head + index / blocks_),
               {first, std::min(first + kBlockQueries, heads_.queries)}, scratch);
        call.may_stop_after(kBlockQueries * heads_.keys * (heads_.depth + heads_.value_depth));
      }
    });
  }

 private:
  /// Four tiles of the GEMM microkernel.
  static constexpr int64_t kBlockQueries = Heads::kMostQueries;

  /// The unused rows of a KV cache are left out.
  void pack(const Heads::Head& head, std::byte* scratch) const {
    const int64_t length = head.band.length();
    const int64_t depth = heads_.depth;
    const Heads::Cache& keys = head.keys;
    for (int64_t p = 0; p < key_panels_.count() && key_panels_[p].columns.begin < length; ++p) {
      gemm::Panel panel = key_panels_[p];
      panel.columns.end = std::min(panel.columns.end, length);
      float* out = floats_at(scratch + packed_keys_) + panel.first_slot * depth;
      if (heads_.cache_type == Number::Float) {
        key_panels_.pack_floats({keys.data, depth, keys.depth_stride, keys.key_stride}, panel, out);
        continue;
      }
      heads_.widen({keys.data + panel.columns.begin * keys.key_stride, keys.key_stride},
                   {scratch + widened_, depth * 4}, panel.columns.size(), depth);
      panel.columns = {0, panel.columns.size()};
      key_panels_.pack_floats({scratch + widened_, depth, 4, depth * 4}, panel, out);
    }
    for (int64_t p = 0; p < value_panels_.count() && length > 0; ++p) {
      const gemm::Panel panel = value_panels_[p];
      float* out = floats_at(scratch + packed_values_) + panel.first_slot * heads_.keys;
      if (heads_.cache_type == Number::Float) {
        value_panels_.pack_floats({head.values.data, length, head.values.key_stride, 4}, panel, out);
        continue;
      }
      if (panel.columns.size() < panel.width) std::fill_n(out, length * panel.width, 0);
      heads_.widen({head.values.data + panel.columns.begin * size_of(heads_.cache_type), head.values.key_stride},
                   {bytes_of(out), panel.width * 4}, length, panel.columns.size());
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

  void attend(const Heads::Head& head, Range queries, std::byte* scratch) const {
    const Range in_band = Heads::keys_in_band(head, queries);
    const Range keys = heads_.keys_weighed(head, queries);
    const Target products{scratch, score_stride_};
    const Source weights{scratch, score_stride_};
    std::array<float, kBlockQueries> factors;
    if (in_band.size() > 0) {
      multiply({head.queries.data + queries.begin * head.queries.stride, head.queries.stride}, queries.size(),
               key_panels_, scratch + packed_keys_, {0, heads_.depth}, in_band, products);
    }
    heads_.weigh(head, queries, keys, products, factors.data(), scratch + masks_);
    if (keys.size() > 0) {
      multiply(weights, queries.size(), value_panels_, scratch + packed_values_, keys, {0, heads_.value_depth},
               {head.out.data + queries.begin * head.out.stride, head.out.stride});
    }
    heads_.finish(head, queries, keys, weights, factors.data());
  }

  Heads heads_;
  const gemm::Dispatch& dispatch_;
  gemm::Panels key_panels_;
  gemm::Panels value_panels_;
  int64_t score_stride_;
  int threads_;
  int64_t groups_;
  int64_t blocks_;
  int64_t strips_;
  // Offsets in a thread's scratch, which starts with the scores.
  int64_t masks_;
  int64_t packed_keys_;
  int64_t packed_values_;
  int64_t widened_;
  int64_t thread_bytes_;
};

}  // namespace

Step plan_many_queries(const Heads& heads, int threads) {
  const ManyQueries attention(heads, threads);
  return {attention, attention.scratch_bytes(), heads.flops};
}

}  // namespace ferrule::cpu
