#pragma once

#include <array>
#include <cstdint>
#include <iterator>
#include <limits>
#include <random>

namespace ferrule::fuzz {

/// Seeded choices, which favour the numbers at which code breaks.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed % std::minstd_rand::modulus) { engine_.discard(2); }

  size_t below(size_t count) { return std::uniform_int_distribution<size_t>(0, count - 1)(engine_); }
  bool one_in(size_t count) { return below(count) == 0; }
  template <class Range>
  auto& pick(Range& items) {
    return *std::next(std::begin(items), static_cast<ptrdiff_t>(below(std::size(items))));
  }

  /// Small, near `old`, or at the edge of some integer type. It is to be cut to `bits` bits.
  int64_t integer(int64_t old, size_t bits = 64) {
    const uint64_t nudge = below(3) - 1;
    switch (below(8)) {
      case 0: return static_cast<int64_t>(static_cast<uint64_t>(old) + nudge);
      case 1: return static_cast<int64_t>(below(256));
      case 2: return static_cast<int64_t>(((one_in(4) ? UINT64_MAX : 1) << below(bits)) + nudge);
      case 3: return static_cast<int64_t>((uint64_t{1} << (one_in(4) ? 31 : bits - 1)) + nudge);
      case 4: return -static_cast<int64_t>(below(6));
      case 5: return static_cast<int64_t>(below(20));
      default: return static_cast<int64_t>(below(5));
    }
  }

  float real() {
    using Float = std::numeric_limits<float>;
    static constexpr std::array kEdges{0.0F,
                                       1e-3F,
                                       0.5F,
                                       1.0F,
                                       2.5F,
                                       300.0F,
                                       0x1p31F,
                                       0x1p63F,
                                       1e-20F,
                                       Float::min(),
                                       Float::max(),
                                       Float::denorm_min(),
                                       Float::infinity(),
                                       Float::quiet_NaN()};
    return one_in(3) ? -pick(kEdges) : pick(kEdges);
  }

 private:
  std::minstd_rand engine_;
};

}  // namespace ferrule::fuzz
