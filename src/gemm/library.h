#pragma once

#include <array>
#include <vector>

#include "base/core_traits.h"
#include "base/isa.h"
#include "gemm/microkernel.h"
#include "simd/moves.h"

// Choosing microkernels. A format is chosen when weights are packed, and one of its microkernels by the shape of each
// product, so the same packed weights serve a prompt and a single token.
namespace ferrule::gemm {

/// The microkernels of one format, with the cheapest for each M.
class Dispatch {
 public:
  Dispatch(std::span<const Microkernel* const> of_one_format, const simd::MoveKernels& moves);

  /// Null if none takes that shape.
  const Microkernel* choose(const Operands& operands) const {
    const bool is_few = operands.m <= kFewRows && operands.a.inner.count == 1 && operands.a.outer.count == 1;
    return by_rows_[is_few ? operands.m : 0];
  }
  void run(const Operands& operands) const { choose(operands)->routines->multiply(operands); }

  /// The one with the highest rate, which is the one for large products.
  const Microkernel& fastest() const { return *fastest_; }
  const Format& format() const { return fastest_->format; }
  int macs_per_cycle() const { return fastest_->macs_per_cycle; }
  /// For packing.
  const simd::MoveKernels& moves() const { return *moves_; }

 private:
  /// Beyond this, rounding M up to whole tiles no longer decides.
  static constexpr int64_t kFewRows = 16;

  /// The first is for any shape.
  std::array<const Microkernel*, kFewRows + 1> by_rows_{};
  const Microkernel* fastest_;
  const simd::MoveKernels* moves_;
};

/// The microkernels that one instruction set and kind of core can use.
class Library {
 public:
  Library(Isa isa, CoreKind core, std::span<const Microkernel> all = microkernels());

  /// The fastest format of those types, with B packed or else as `layout` says; null if there is none.
  const Dispatch* find(Number a, Number b, Layout layout = Layout::Panels) const;
  const Dispatch& floats() const { return *find(Number::Float, Number::Float); }

 private:
  std::vector<Dispatch> formats_;
};

/// For this processor's cores.
const Library& library_for(Isa isa);

}  // namespace ferrule::gemm
