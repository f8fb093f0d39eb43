#include "backends/cpu/ops/ranking.h"

#include <array>
#include <cstring>
#include <numeric>

#include "backends/cpu/work.h"

// A sort by comparisons spends its time on branches that are guessed wrong. So this one filters, and then counts.
namespace ferrule::cpu {
namespace {

/// Up to here, comparing every pair takes less time than a radix sort's counters do.
constexpr int64_t kFewKeys = 64;

/// How many keys are larger than `key`.
int32_t count_above(std::span<const int32_t> keys, int32_t key) {
  int32_t count = 0;
  for (const int32_t other : keys) count += other > key ? 1 : 0;
  return count;
}

void sort_few(const int32_t* keys, std::span<const int32_t> positions, int32_t* out) {
  std::array<int32_t, kFewKeys> own;
  std::array<uint8_t, kFewKeys> ties{};
  for (size_t i = 0; i < positions.size(); ++i) own[i] = keys[positions[i]];
  const size_t padded = round_up(std::ssize(positions), 4);
  std::fill(own.begin() + positions.size(), own.begin() + padded, INT32_MIN);
  for (size_t i = 0; i < positions.size(); ++i) {
    const int32_t rank = count_above({own.data(), padded}, own[i]);
    out[rank + ties[rank]++] = positions[i];
  }
}

/// A byte at a time, from the lowest. The result is in `positions` again.
void radix_sort(const int32_t* keys, std::span<int32_t> positions, int32_t* spare) {
  const auto digit = [&](int32_t position, int byte) {
    return (static_cast<uint32_t>(keys[position]) ^ INT32_MAX) >> 8 * byte & 255;
  };
  std::array<std::array<uint32_t, 256>, 4> starts{};
  for (const int32_t position : positions) {
    for (int byte = 0; byte < 4; ++byte) ++starts[byte][digit(position, byte)];
  }
  std::span other(spare, positions.size());
  for (int byte = 0; byte < 4; ++byte, std::swap(positions, other)) {
    std::exclusive_scan(starts[byte].begin(), starts[byte].end(), starts[byte].begin(), 0U);
    for (const int32_t position : positions) other[starts[byte][digit(position, byte)]++] = position;
  }
}

}  // namespace

Ranker::Ranker(const AxisKernels& kernels, Ranking ranking, int64_t length, std::byte* scratch)
    : kernels_(kernels),
      ranking_(ranking),
      length_(length),
      keys_(reinterpret_cast<int32_t*>(scratch)),
      positions_(reinterpret_cast<int32_t*>(scratch + array_bytes(length))),
      spare_(reinterpret_cast<int32_t*>(scratch + 2 * array_bytes(length))),
      dense_(scratch + 3 * array_bytes(length)) {}

std::span<const int32_t> Ranker::best(const std::byte* x, int64_t stride, int64_t k) {
  const int64_t size = size_of(ranking_.number);
  if (stride != size) {
    for (int64_t i = 0; i < length_; ++i) {
      size == 4 ? std::memcpy(dense_ + i * 4, x + i * stride, 4) : std::memcpy(dense_ + i * size, x + i * stride, size);
    }
    x = dense_;
  }
  kernels_.make_keys(ranking_, x, length_, keys_);
  return sorted_from(threshold(k));
}

std::span<const int32_t> Ranker::down_to(const float* x, float bound) {
  kernels_.make_keys(ranking_, bytes_of(&bound), 1, keys_);
  const int32_t lowest = keys_[0];
  kernels_.make_keys(ranking_, bytes_of(x), length_, keys_);
  return sorted_from(lowest);
}

/// The k-th of the winners of some groups. With twice as many groups as k, about 1.4 k elements reach that.
int32_t Ranker::threshold(int64_t k) {
  const int64_t groups = round_up(2 * k, kWidestLanes);
  if (groups > length_) return INT32_MIN;
  const std::span winners(spare_, groups);
  kernels_.largest_in_groups(keys_, length_, groups, winners.data());
  if (groups > kFewKeys) {
    std::nth_element(winners.begin(), winners.end() - k, winners.end());
    return winners[groups - k];
  }
  int32_t lowest = INT32_MAX;
  for (const int32_t key : winners) lowest = std::min(lowest, count_above(winners, key) < k ? key : INT32_MAX);
  return lowest;
}

std::span<const int32_t> Ranker::sorted_from(int32_t lowest) {
  const std::span listed(positions_, kernels_.list_from(keys_, length_, lowest, positions_));
  if (std::ssize(listed) > kFewKeys) {
    radix_sort(keys_, listed, spare_);
    return listed;
  }
  sort_few(keys_, listed, spare_);
  return {spare_, listed.size()};
}

}  // namespace ferrule::cpu
