#pragma once

#include "backends/cpu/kernels/family.h"
#include "simd/neon_requantize.h"

// What NEON's integer depthwise kernels share. They take eight channels at a time, whose sums fill two vectors.
namespace ferrule::cpu::FERRULE_ISA {

/// See EightChannelWeights.
class EightChannels {
 public:
  FERRULE_INLINE EightChannels(const Slide& slide, const void* weights)
      : output_stage_(slide.output_stage), are_small_(static_cast<const Int32s*>(weights)[kSumsAreSmall][0] != 0) {
    const auto* vectors = static_cast<const Int32s*>(weights);
    FERRULE_UNROLL
    for (int half = 0; half < 2; ++half) {
      biases[half] = vectors[kBiases + half];
      multipliers_[half] = bits_as<Floats>(vectors[kMultipliers + half]);
    }
  }

  /// Stores pixel `p` at `place(p)`, from the last pixel to the first.
  template <class Element, int Count, class Place>
  FERRULE_INLINE void finish(Int32s (&sums)[Count], Place place) const {
    if constexpr (sizeof(Element) == 2) {
      Int16s shorts[Count / 2];
      requantize_to_shorts(sums, multipliers_, output_stage_, shorts);
      FERRULE_UNROLL
      for (int p = Count / 2 - 1; p >= 0; --p) store(place(p), shorts[p]);
      return;
    }
    Int8s bytes[(Count + 3) / 4];
    Requantizer(output_stage_, are_small_)(sums, multipliers_, bytes);
    FERRULE_UNROLL
    for (int p = Count / 2 - 1; p >= 0; --p)
      store(place(p), p % 2 == 0 ? vget_low_s8(bytes[p / 2]) : vget_high_s8(bytes[p / 2]));
  }

  Int32s biases[2];

 private:
  Floats multipliers_[2];
  const OutputStage& output_stage_;
  bool are_small_;
};

}  // namespace ferrule::cpu::FERRULE_ISA
