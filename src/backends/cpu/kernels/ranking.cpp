#include "backends/cpu/kernels/family.h"
#include "simd/narrow.h"

// Finding the best elements and boxes. Data decides which they are, so these loops select and do not branch.
namespace ferrule::cpu::FERRULE_ISA {
namespace {

FERRULE_INLINE Int32s larger(Int32s a, Int32s b) { return a > b ? a : b; }

FERRULE_INLINE int32_t largest_lane(Int32s x) {
  const auto pick = [](Floats a, Floats b) { return bits_as<Floats>(larger(bits_as<Int32s>(a), bits_as<Int32s>(b))); };
  return bits_as<int32_t>(fold_lanes(bits_as<Floats>(x), pick));
}

/// Reads elements of type `T` as the keys of a Ranking.
template <class T>
class Keys {
 public:
  FERRULE_INLINE explicit Keys(Ranking ranking)
      : flip_(splat(ranking.largest ? 0 : -1)), of_nan_(ranking.nan_wins ? splat(INT32_MAX) : INT32_MAX ^ flip_) {}

  FERRULE_INLINE Int32s operator()(const std::byte* x) const {
    if constexpr (sizeof(T) < 4) {
      return load_widened<T>(x) ^ flip_;
    } else {
      return of_bits(load<Int32s>(x));
    }
  }

  /// The same from elements that lie apart. The lanes from `count` on repeat the last.
  FERRULE_INLINE Int32s operator()(const std::byte* x, int64_t stride, int64_t count) const {
    Int32s bits;
    FERRULE_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      const std::byte* element = x + least(i, count - 1) * stride;
      bits[i] = sizeof(T) < 4 ? static_cast<int32_t>(load<T>(element)) : load<int32_t>(element);
    }
    return of_bits(bits);
  }

 private:
  FERRULE_INLINE Int32s of_bits(Int32s bits) const {
    if (T(0.5) == 0) return bits ^ flip_;
    const Int32s magnitude = bits & INT32_MAX;
    const Int32s sign = bits >> 31;
    return magnitude > 0x7F800000 ? of_nan_ : ((magnitude ^ sign) - sign) ^ flip_;
  }

  Int32s flip_;
  Int32s of_nan_;
};

/// The best key that each lane has seen, and its position.
struct Leaders {
  Int32s keys = splat(INT32_MIN);
  Int32s positions{};

  template <bool TakesTies>
  FERRULE_INLINE void meet(Int32s other, Int32s position) {
    positions = (TakesTies ? other >= keys : other > keys) ? position : positions;
    keys = larger(other, keys);
  }
};

/// The lanes share a line.
template <bool TakesTies, class T>
FERRULE_INLINE void find_along_lines(const Winners& job, const Keys<T>& keys) {
  for (int64_t line = 0; line < job.lines; ++line) {
    const std::byte* x = job.x + line * job.line_stride;
    Leaders leaders{.positions = lane_numbers()};
    const auto meet = [&](int64_t i) FERRULE_INLINED {
      leaders.meet<TakesTies>(keys(x + i * sizeof(T)), lane_numbers() + static_cast<int32_t>(i));
    };
    for (int64_t i = 0; i + kLanes < job.length; i += kLanes) meet(i);
    meet(job.length - kLanes);
    const Int32s order = TakesTies ? leaders.positions : -leaders.positions;
    const int32_t best = largest_lane(leaders.keys == largest_lane(leaders.keys) ? order : splat(INT32_MIN));
    job.out[line] = TakesTies ? best : -best;
  }
}

/// Each lane has a line of its own. `read(first line, position)` gives their keys.
template <bool TakesTies, class Read>
FERRULE_INLINE void find_across_lines(const Winners& job, Read read) {
  // Enough that neighbouring lines are read in runs of several cache lines.
  constexpr int64_t kAtOnce = 256;
  for (int64_t first = 0; first < job.lines; first += kAtOnce) {
    const int64_t count = least(kAtOnce, job.lines - first);
    // The last vector may overlap another.
    const auto start = [&](int64_t v) {
      return job.lines < kLanes ? 0 : least(first + v * kLanes, job.lines - kLanes);
    };
    Leaders leaders[kAtOnce / kLanes];
    for (int64_t i = 0; i < job.length; ++i) {
      for (int64_t v = 0; v * kLanes < count; ++v) {
        leaders[v].template meet<TakesTies>(read(start(v), i), splat(static_cast<int32_t>(i)));
      }
    }
    for (int64_t v = 0; v * kLanes < count; ++v) {
      for (int64_t lane = 0; lane < least(kLanes, job.lines); ++lane)
        job.out[start(v) + lane] = leaders[v].positions[lane];
    }
  }
}

template <bool TakesTies, class T>
void find_winners_of(const Winners& given) {
  const Winners job = given;  // Stores cannot alias a copy.
  const Keys<T> keys(job.ranking);
  if (job.stride == sizeof(T) && job.length >= kLanes) return find_along_lines<TakesTies>(job, keys);
  if (job.line_stride == sizeof(T) && job.lines >= kLanes) {
    return find_across_lines<TakesTies>(
        job, [&](int64_t line, int64_t i) FERRULE_INLINED { return keys(job.x + line * sizeof(T) + i * job.stride); });
  }
  const int64_t count = least(job.lines, kLanes);
  find_across_lines<TakesTies>(job, [&](int64_t line, int64_t i) FERRULE_INLINED {
    return keys(job.x + line * job.line_stride + i * job.stride, job.line_stride, count);
  });
}

void find_winners(const Winners& job) {
  with_type(job.ranking.number, [&]<class T>(T /*type*/) {
    (job.last_of_ties ? find_winners_of<true, T> : find_winners_of<false, T>)(job);
  });
}

void make_keys(Ranking ranking, const std::byte* x, int64_t length, int32_t* out) {
  with_type(ranking.number, [&]<class T>(T /*type*/) {
    const Keys<T> keys(ranking);
    if (length < kLanes) return store(out, keys(x, sizeof(T), length));
    for (int64_t i = 0; i + kLanes < length; i += kLanes) store(out + i, keys(x + i * sizeof(T)));
    store(out + length - kLanes, keys(x + (length - kLanes) * sizeof(T)));
  });
}

/// Keys past the last whole vector are left out.
void largest_in_groups(const int32_t* keys, int64_t length, int64_t groups, int32_t* out) {
  for (int64_t g = 0; g < groups; g += kLanes) {
    Int32s best = splat(INT32_MIN);
    for (int64_t i = g; i + kLanes <= length; i += groups) best = larger(best, load<Int32s>(keys + i));
    store(out + g, best);
  }
}

int64_t list_from(const int32_t* keys, int64_t length, int32_t lowest, int32_t* positions) {
  int64_t count = 0;
  const auto take = [&](int64_t i) FERRULE_INLINED {
    positions[count] = static_cast<int32_t>(i);
    count += keys[i] >= lowest ? 1 : 0;
  };
  int64_t first = 0;
  for (; first + kLanes <= length; first += kLanes) {
    // Where one key in 64 or more is listed, this branch would be guessed wrong too often to repay.
    if (count * 64 <= first + 64 && length > 256 && all_lanes(load<Int32s>(keys + first) < lowest)) continue;
    FERRULE_UNROLL
    for (int i = 0; i < kLanes; ++i) take(first + i);
  }
  for (; first < length; ++first) take(first);
  return count;
}

/// The same steps as the plain evaluation's, each rounded by itself, since a box is kept or dropped by the last bit.
bool overlaps_any(const BoxRows& boxes, float limit) {
  const auto own = [&](int row) { return splat(boxes.data[row * boxes.stride + boxes.count]); };
  const Floats low[] = {own(0), own(1)};
  const Floats high[] = {own(2), own(3)};
  const Floats area = own(4);
  // The latest boxes come first, in a vector that may reach past them.
  for (int64_t i = (boxes.count - 1) & -kLanes; i >= 0; i -= kLanes) {
    const auto others = [&](int row) { return load(boxes.data + row * boxes.stride + i); };
    const auto shared_along = [&](int axis) {
      const Floats end = others(2 + axis) < high[axis] ? others(2 + axis) : high[axis];
      const Floats length = end - (low[axis] < others(axis) ? others(axis) : low[axis]);
      return length < 0 ? Floats{} : length;
    };
    Floats shared = shared_along(0) * shared_along(1);
    settle(shared);
    const Floats overlap = shared > 0 ? shared / (area + others(4) - shared) : Floats{};
    const Int32s is_real = lane_numbers() < static_cast<int32_t>(least(boxes.count - i, kLanes));
    if (!all_lanes(~((overlap > limit) & is_real))) return true;
  }
  return false;
}

}  // namespace

void add_ranking(Kernels& kernels) {
  AxisKernels& axis = kernels.axis;
  axis.find_winners = find_winners;
  axis.make_keys = make_keys;
  axis.largest_in_groups = largest_in_groups;
  axis.list_from = list_from;
  axis.overlaps_any = overlaps_any;
}

}  // namespace ferrule::cpu::FERRULE_ISA
