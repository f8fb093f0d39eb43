#include "backends/cpu/attention/heads.h"
#include "base/cache.h"
#include "gemm/gemm.h"

namespace ferrule::cpu {
namespace {

/// Reading the cache is most of the work, so the queries of all the heads of a group are the rows of one product, which
/// reads it once. Threads take whole groups as far as those go round, and share the keys of each that is left, as in
/// Dao and others, "Flash-Decoding" (2023).
///
/// The values are summed in chunks that start at fixed keys. So a query gets the same bits whatever the threads and the
/// other queries are.
class FewQueries {
 public:
  FewQueries(const Heads& heads, int threads)
      : heads_(heads),
        by_keys_(*heads.kernels.gemm->find(Number::Float, heads.cache_type, gemm::Layout::ColumnMajor)),
        by_values_(*heads.kernels.gemm->find(Number::Float, heads.cache_type, gemm::Layout::RowMajor)),
        rows_(heads.group * heads.queries),
        groups_(heads.batch * heads.count / heads.group),
        score_stride_(skewed_stride(round_up(heads.keys * 4, kAlignment))),
        chunk_bytes_(rows_ * heads.value_depth * 4),
        threads_(useful_threads(threads, cycles(heads.keys) * static_cast<double>(groups_))) {
    Regions regions;
    regions.add(checked_mul(rows_, score_stride_));
    queries_ = regions.add(rows_ * heads.depth * 4);
    factors_ = regions.add(rows_ * 4);
    masks_ = regions.add(heads.group * heads.mask_bytes());
    sums_ = regions.add(checked_mul(ceil_div(heads.keys, kChunkKeys), chunk_bytes_));
    thread_bytes_ = regions.size();
  }

  size_t scratch_bytes() const { return checked_mul(thread_bytes_, threads_); }

  void operator()(const Call& call) const {
    // A cache may be far from full, so only the run knows how much work there is.
    const double each = cycles(heads_.keys_weighed(heads_.find(call, 0, 0), {0, heads_.queries}).size());
    const int threads = useful_threads(threads_, each * static_cast<double>(groups_));
    // Sharing a group takes three rounds of the threads.
    const int sharers = useful_threads(threads, each / 3);
    const int64_t whole = sharers == 1 ? groups_ : groups_ / threads * threads;
    parallel_for(threads, whole,
                 [&](int64_t group, int thread) { attend(call, group, call.scratch + thread * thread_bytes_, 1); });
    for (int64_t group = whole; group < groups_; ++group) attend(call, group, call.scratch, sharers);
  }

 private:
  /// They stay in the cache while the tiles of rows pass.
  static constexpr int64_t kChunkKeys = 4 * gemm::kSummedRows;

  /// For one group: its multiply-adds, and the wait for memory at about 8 bytes a cycle.
  double cycles(int64_t keys) const {
    return static_cast<double>(keys * (heads_.depth + heads_.value_depth)) *
           (static_cast<double>(rows_) / by_keys_.macs_per_cycle() +
            static_cast<double>(size_of(heads_.cache_type)) / 8);
  }

  /// Calls `visit(chunk, its keys)` for the chunks that `keys` reaches into.
  static void for_each_chunk(Range keys, int threads, FunctionRef<void(int64_t, Range)> visit) {
    const int64_t first = keys.begin / kChunkKeys;
    const int64_t count = keys.size() == 0 ? 0 : ceil_div(keys.end, kChunkKeys) - first;
    parallel_for(threads, count, [&](int64_t index, int /*thread*/) {
      const int64_t start = (first + index) * kChunkKeys;
      visit(index, {std::max(start, keys.begin), std::min(start + kChunkKeys, keys.end)});
    });
  }

  void attend(const Call& call, int64_t group, std::byte* scratch, int threads) const {
    const int64_t batch = group * heads_.group / heads_.count;
    const int64_t first_head = group * heads_.group % heads_.count;
    const auto head_at = [&](int64_t index) { return heads_.find(call, batch, first_head + index); };
    const Heads::Head shared = head_at(0);
    const Range queries{0, heads_.queries};
    const int64_t query_bytes = heads_.depth * 4;
    for (int64_t h = 0; h < heads_.group; ++h) {
      heads_.kernels.move.copy_rows(head_at(h).queries,
                                    {scratch + queries_ + h * queries.end * query_bytes, query_bytes}, queries.end,
                                    query_bytes, 0);
    }
    for_each_chunk(Heads::keys_in_band(shared, queries), threads, [&](int64_t /*chunk*/, Range own) {
      by_keys_.run({.a = {scratch + queries_, query_bytes, query_bytes},
                    .m = rows_,
                    .n = own.size(),
                    .b = shared.keys.data + own.begin * shared.keys.key_stride,
                    .b_stride = shared.keys.key_stride,
                    .c = {scratch + own.begin * 4, score_stride_}});
    });

    Range keys = heads_.keys_weighed(shared, queries);
    if (keys.size() > 0) keys.begin -= keys.begin % gemm::kSummedRows;
    const auto scores = [&](int64_t h) { return scratch + h * queries.end * score_stride_; };
    const auto factors = [&](int64_t h) { return floats_at(scratch + factors_) + h * queries.end; };
    parallel_for(threads, heads_.group, [&](int64_t h, int /*thread*/) {
      heads_.weigh(head_at(h), queries, keys, {scores(h), score_stride_}, factors(h),
                   scratch + masks_ + h * heads_.mask_bytes());
    });

    const int64_t value_bytes = heads_.value_depth * 4;
    for_each_chunk(keys, threads, [&](int64_t chunk, Range own) {
      by_values_.run({.a = {scratch + own.begin * 4, score_stride_, own.size() * 4},
                      .m = rows_,
                      .n = heads_.value_depth,
                      .b = shared.values.data + own.begin * shared.values.key_stride,
                      .b_stride = shared.values.key_stride,
                      .c = {scratch + sums_ + chunk * chunk_bytes_, value_bytes}});
    });
    std::byte* sums = scratch + sums_;
    for_each_chunk(keys, 1, [&](int64_t chunk, Range /*own*/) {
      if (chunk == 0) return;
      heads_.kernels.map.add(
          {1, chunk_bytes_ / 4, {{sums, 0, false}, {sums + chunk * chunk_bytes_, 0, false}}, {sums, 0}});
    });
    for (int64_t h = 0; h < heads_.group; ++h) {
      const Heads::Head head = head_at(h);
      heads_.kernels.move.copy_rows({sums + h * queries.end * value_bytes, value_bytes}, head.out, queries.end,
                                    value_bytes, 0);
      heads_.finish(head, queries, keys, {scores(h), score_stride_}, factors(h));
    }
    call.may_stop_after(rows_ * keys.size() * (heads_.depth + heads_.value_depth));
  }

  Heads heads_;
  const gemm::Dispatch& by_keys_;
  const gemm::Dispatch& by_values_;
  int64_t rows_;
  int64_t groups_;
  int64_t score_stride_;
  int64_t chunk_bytes_;
  int threads_;
  // Offsets in a thread's scratch, which starts with the scores.
  int64_t queries_;
  int64_t factors_;
  int64_t masks_;
  int64_t sums_;
  int64_t thread_bytes_;
};

}  // namespace

Step plan_few_queries(const Heads& heads, int threads) {
  const FewQueries attention(heads, threads);
  return {attention, attention.scratch_bytes(), heads.flops};
}

}  // namespace ferrule::cpu
