#pragma once

#include "gemm/microkernels/block_tile.h"

// The operands of a product of weights in blocks by activations that are rounded to int8.
namespace ferrule::gemm::FERRULE_ISA {

struct RoundedGroup {
  int8_t bytes[kGroup];
  float scale;
  float minus_sum;
};
static_assert(sizeof(RoundedGroup) == kRoundedGroupBytes);

FERRULE_INLINE Int32s nibbles(Int32s codes, int half) {
#if defined(__aarch64__)
  if (half == 1) return bits_as<Int32s>(bits_as<UInt8s>(codes) >> 4);
#endif
  return bits_as<Int32s>(bits_as<UInt32s>(codes) >> (4 * half)) & 0x0F0F0F0F;
}

/// The codes of four terms in each lane, which are terms `4 * quad` and on of the group.
template <int Bits>
FERRULE_INLINE Int32s load_quad(const std::byte* codes, int quad, int vector) {
  const auto stored = load<Int32s>(codes + (quad * Bits / 8 * kBlockVectors + vector) * kVectorBytes);
  return Bits == 4 ? nibbles(stored, quad % 2) : stored;
}

constexpr int kQuads = kGroup / 4;

}  // namespace ferrule::gemm::FERRULE_ISA
