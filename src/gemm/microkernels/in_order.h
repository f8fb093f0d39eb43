#pragma once

#include <type_traits>

#include "gemm/microkernels/tile_loops.h"

// The inner loop for the Cortex-A53 and A55. They issue two instructions a cycle, in order, and a load of 128 bits
// takes the vector unit for two cycles. So each vector arrives in halves, which fit in beside the multiplications:
//
//     L   ldr d0, [p]         the low half
//     X   ldr x0, [p, 8]      the high half, into a general register
//     I   ins v0.d[1], x0     and from there into the vector
//
// The loop is made of slots of three multiplications. In each, one vector starts to arrive and the one before
// completes.
//
//     Cortex-A55                           Cortex-A53
//     fmla    L of this vector             L of this vector    I of the one before
//     fmla    I of the one before          fmla                X of this vector
//     fmla    X of this vector             fmla
//                                          fmla
//
// The A53 cannot write a vector register beside a multiplication, so L and I share a cycle of their own. Nor can it
// issue a load four cycles after an fmla, which is why a slot is exactly four cycles long. That gives 4 and 3 float
// multiply-adds a cycle, where the plain loop gives 2.6 and 2.1.
//
// A chunk is 8 bytes of each row of A. Two rows share a vector, and the next chunk's arrive during this one. The
// vectors of B go round a ring of registers. Each instruction is a volatile asm, so the compiler keeps their order.
namespace ferrule::gemm::FERRULE_ISA {

enum class Pipeline : uint8_t { CortexA53, CortexA55 };

inline constexpr int kChunkBytes = 8;

/// Which vector starts to arrive in each slot of a chunk. A turn multiplies one vector of B by every row.
template <int Rows, int Vectors, int Turns>
struct ChunkSchedule {
  static constexpr int kPairs = (Rows + 1) / 2;
  static constexpr int kRing = Rows * Vectors + 2 * kPairs + 4 <= kRegisters ? 4 : 2;
  /// A vector of B starts to arrive so many turns before it is used.
  static constexpr int kLead = kRing / 2;
  static constexpr int kMultiplications = Turns * Rows;

  struct Arrival {
    enum { kNothing, kWeights, kPair } what;
    /// The turn, which may be one of the next chunk's, or the pair of rows.
    int index;
  };

  /// B comes first, as it is needed sooner. What does not fit arrives after the last multiplication.
  constexpr ChunkSchedule() {
    for (int turn = 0, pair = 0; 3 * count < kMultiplications || turn < Turns || pair < kPairs; ++count) {
      if (turn < Turns && turn * Rows <= 3 * count) {
        slots[count] = {Arrival::kWeights, turn++ + kLead};
      } else if (pair < kPairs) {
        slots[count] = {Arrival::kPair, pair++};
      }
    }
    if (slots[count - 1].what != Arrival::kNothing) ++count;
  }

  Arrival slots[kMultiplications / 3 + Turns + kPairs + 2] = {};
  int count = 0;
};

template <class Arithmetic, Pipeline Core, int Rows, int Vectors>
class ScheduledTile : public Arithmetic::template Tile<Rows, Vectors> {
  static constexpr int kSteps = kChunkBytes / Arithmetic::kStepBytes;
  static constexpr int kTurns = kSteps * Vectors;
  static constexpr int kPanelBytes = kTurns * kVectorBytes;
  using Schedule = ChunkSchedule<Rows, Vectors, kTurns>;
  using Arrival = typename Schedule::Arrival;
  static constexpr Schedule kSchedule{};
  static constexpr int kChores = 6;

 public:
  using Arithmetic::template Tile<Rows, Vectors>::Tile;

  FERRULE_INLINE void long_steps(const std::byte* const (&rows)[Rows], int64_t at, int64_t end, const std::byte*& panel,
                                 Prefetcher& prefetcher) {
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r) rows_[r] = rows[r];
    prefetcher_ = prefetcher;
    asm("" ::: "memory");  // Or the compiler would hold the outer loops' bounds in registers that this one needs.
    const int64_t left = 1 - ((end - at) >> 3);
    now_ = {left, at + (kChunkBytes & left >> 63), panel + (kPanelBytes & left >> 63)};
    panel_ = panel;
    FERRULE_UNROLL
    for (int p = 0; p < Schedule::kPairs; ++p) {
      asm("ldr %d0, [%1, %2]" : "=w"(pairs_[0][p]) : "r"(rows_[2 * p]), "r"(at));
      if (2 * p + 1 == Rows) continue;
      const auto high = load<int64_t>(rows_[2 * p + 1] + at);
      asm("ins %0.d[1], %1" : "+w"(pairs_[0][p]) : "r"(high));
    }
    FERRULE_UNROLL
    for (int turn = 0; turn < Schedule::kLead; ++turn) ring_[turn] = load<Int32s>(panel + turn * kVectorBytes);
    while (chunk<0>() && chunk<1>()) {
    }
    panel += (end - at) * (kPanelBytes / kChunkBytes);
    prefetcher = prefetcher_;
  }

 private:
  /// The last chunk has no next, and loads its own operands again, so that nothing is read beyond them.
  struct Position {
    /// Minus the count of chunks that follow.
    int64_t left;
    /// Where the next chunk is, in the rows and in the panel.
    int64_t next_at;
    const std::byte* next_panel;
  };

  /// Returns whether another follows.
  template <int Parity>
  FERRULE_INLINE bool chunk() {
    [&]<int... Slots>(LaneList<Slots...>) FERRULE_INLINED { (slot<Parity, Slots>(), ...); }
    (lane_list<kSchedule.count>());
    constexpr int kDone = chores_before(kSchedule.count);  // Clang would otherwise count them in each pass.
    FERRULE_UNROLL
    for (int k = kDone; k < kChores; ++k) do_chore(k);
    if (now_.left >= 0) return false;
    panel_ = now_.next_panel;
    now_ = next_;
    return true;
  }

  static constexpr Arrival arrival(int slot) { return slot < 0 ? Arrival{} : kSchedule.slots[slot]; }
  /// Only the odd row out has no high half.
  static constexpr bool has_high_half(Arrival x) {
    return x.what == Arrival::kWeights || (x.what == Arrival::kPair && 2 * x.index + 1 < Rows);
  }
  /// Whether the place beside multiplication `k` of a slot is free.
  static constexpr bool is_free(int slot, int k) {
    if (3 * slot + k >= Schedule::kMultiplications) return false;
    if (Core == Pipeline::CortexA53) return k > 0 || !has_high_half(arrival(slot));
    return k == 0 ? arrival(slot).what == Arrival::kNothing : !has_high_half(arrival(k == 1 ? slot - 1 : slot));
  }
  static constexpr int chores_before(int slot, int k = 0) {
    int count = 0;
    for (int place = 0; place < 3 * slot + k; ++place) count += is_free(place / 3, place % 3) ? 1 : 0;
    return count;
  }

  template <int Parity, int Slot>
  FERRULE_INLINE void slot() {
    if constexpr (Core == Pipeline::CortexA53) {
      load_low_half<Parity, Slot>();
      insert_high_half<Parity, Slot - 1>();
      multiply<Parity, Slot, 0>();
      load_high_half<Slot>();
      multiply<Parity, Slot, 1>();
      multiply<Parity, Slot, 2>();
    } else {
      multiply<Parity, Slot, 0>();
      load_low_half<Parity, Slot>();
      multiply<Parity, Slot, 1>();
      insert_high_half<Parity, Slot - 1>();
      multiply<Parity, Slot, 2>();
      load_high_half<Slot>();
    }
  }

  template <int Parity, int Slot, int K>
  FERRULE_INLINE void multiply() {
    constexpr int kTurn = (3 * Slot + K) / Rows;
    constexpr int kRow = (3 * Slot + K) % Rows;
    constexpr int kChore = chores_before(Slot, K);
    if constexpr (kTurn < kTurns) {
      auto& sum = this->accumulators[kRow][kTurn % Vectors];
      Arithmetic::multiply_lane(sum, pairs_[Parity][kRow / 2], kRow % 2 * kSteps + kTurn / Vectors,
                                ring_[(Parity * kTurns + kTurn) % Schedule::kRing]);
      settle(sum);
      if constexpr (is_free(Slot, K) && kChore < kChores) do_chore(kChore);
    }
  }

  template <int Parity, int Slot>
  FERRULE_INLINE Int32s& arriving() {
    constexpr Arrival kOwn = arrival(Slot);
    if constexpr (kOwn.what == Arrival::kPair) return pairs_[1 - Parity][kOwn.index];
    return ring_[(Parity * kTurns + kOwn.index) % Schedule::kRing];
  }
  FERRULE_INLINE const std::byte* panel_of(int turn) const { return turn < kTurns ? panel_ : now_.next_panel; }

  template <int Parity, int Slot>
  FERRULE_INLINE void load_low_half() {
    constexpr Arrival kOwn = arrival(Slot);
    if constexpr (kOwn.what == Arrival::kWeights) {
      asm volatile("ldr %d0, [%1, %2]"
                   : "=w"(arriving<Parity, Slot>())
                   : "r"(panel_of(kOwn.index)), "i"(kOwn.index % kTurns * kVectorBytes));
    } else if constexpr (kOwn.what == Arrival::kPair) {
      asm volatile("ldr %d0, [%1, %2]"
                   : "=w"(arriving<Parity, Slot>())
                   : "r"(rows_[2 * kOwn.index]), "r"(now_.next_at));
    }
  }

  template <int Slot>
  FERRULE_INLINE void load_high_half() {
    constexpr Arrival kOwn = arrival(Slot);
    if constexpr (kOwn.what == Arrival::kWeights) {
      asm volatile("ldr %0, [%1, %2]"
                   : "=r"(high_)
                   : "r"(panel_of(kOwn.index)), "i"(kOwn.index % kTurns * kVectorBytes + 8));
    } else if constexpr (has_high_half(kOwn)) {
      asm volatile("ldr %0, [%1, %2]" : "=r"(high_) : "r"(rows_[2 * kOwn.index + 1]), "r"(now_.next_at));
    }
  }

  template <int Parity, int Slot>
  FERRULE_INLINE void insert_high_half() {
    if constexpr (has_high_half(arrival(Slot)))
      asm volatile("ins %0.d[1], %1" : "+w"(arriving<Parity, Slot>()) : "r"(high_));
  }

  /// Works out the next Position, and prefetches. Each chore is one instruction, so that it fits a free place.
  FERRULE_INLINE void do_chore(int k) {
    if (k == 0) asm volatile("add %0, %1, 1" : "=r"(next_.left) : "r"(now_.left));
    if (k == 1) asm volatile("prfm pldl2keep, [%0]" : : "r"(prefetcher_.next));
    if (k == 2) asm volatile("lsr %0, %1, 63" : "=r"(follows_) : "r"(next_.left));
    if (k == 3) asm volatile("add %0, %0, %1" : "+r"(prefetcher_.next) : "r"(prefetcher_.step));
    if (k == 4) asm volatile("add %0, %1, %2, lsl 3" : "=r"(next_.next_at) : "r"(now_.next_at), "r"(follows_));
    if (k == 5)
      asm volatile("madd %0, %2, %3, %1"
                   : "=r"(next_.next_panel)
                   : "r"(now_.next_panel), "r"(follows_), "r"(int64_t{kPanelBytes}));
  }

  const std::byte* rows_[Rows] = {};
  Prefetcher prefetcher_{};
  const std::byte* panel_ = nullptr;
  Position now_{};
  Position next_{};
  int64_t follows_ = 0;
  int64_t high_ = 0;
  Int32s pairs_[2][Schedule::kPairs] = {};
  Int32s ring_[Schedule::kRing] = {};
};

/// `Plain` with that loop.
template <class Plain, Pipeline Core>
struct InOrder : Plain {
  static constexpr int long_step_bytes(int /*vectors*/) { return kChunkBytes; }
  static constexpr bool kHasOnePrefetch = true;
  /// A product by a float16 lane reaches only half of the registers, and GCC cannot arrange that with none to spare.
  static constexpr int kMostAccumulators = Plain::kStepBytes == 2 ? 20 : 24;

  template <int Rows, int Vectors>
  struct ShortTile : Plain::template Tile<Rows, Vectors> {
    using Plain::template Tile<Rows, Vectors>::Tile;

    FERRULE_INLINE void long_step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      steps_by_lanes<Plain, kChunkBytes>(this->accumulators, rows, at, panel);
    }
  };

  /// With fewer than three rows, a vector of B would not arrive in time.
  template <int Rows, int Vectors>
  using Tile = std::conditional_t<(Rows < 3), ShortTile<Rows, Vectors>, ScheduledTile<Plain, Core, Rows, Vectors>>;
};

}  // namespace ferrule::gemm::FERRULE_ISA
