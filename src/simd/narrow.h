#pragma once

#include "simd/vectors.h"

// Loading and storing numbers of 8 and 16 bits, which are computed with in wider lanes.
namespace ferrule::simd::FERRULE_ISA {

/// The first elements of type `T` in `packed`, one for each lane of `Wide`.
template <class T, class Wide = Int32s, class Packed>
FERRULE_INLINE Wide widen(Packed packed) {
  constexpr bool kSigned = T(-1) < 0;
  constexpr int kGrowth = sizeof(Wide{}[0]) / sizeof(T);
  constexpr bool kToShorts = sizeof(Wide{}[0]) == 2;
#if defined(__AVX512F__)
  if constexpr (kGrowth == 4) {
    const auto x = load<__m128i>(&packed);
    return bits_as<Wide>(kSigned ? _mm512_cvtepi8_epi32(x) : _mm512_cvtepu8_epi32(x));
  } else {
    const auto x = load<__m256i>(&packed);
    if (kToShorts) return bits_as<Wide>(kSigned ? _mm512_cvtepi8_epi16(x) : _mm512_cvtepu8_epi16(x));
    return bits_as<Wide>(kSigned ? _mm512_cvtepi16_epi32(x) : _mm512_cvtepu16_epi32(x));
  }
#elif defined(__AVX2__)
  const auto x = load<__m128i>(&packed);
  if (kGrowth == 4) return bits_as<Wide>(kSigned ? _mm256_cvtepi8_epi32(x) : _mm256_cvtepu8_epi32(x));
  if (kToShorts) return bits_as<Wide>(kSigned ? _mm256_cvtepi8_epi16(x) : _mm256_cvtepu8_epi16(x));
  return bits_as<Wide>(kSigned ? _mm256_cvtepi16_epi32(x) : _mm256_cvtepu16_epi32(x));
#elif defined(__ARM_NEON)
  auto x = bits_as<Int16s>(packed);
  if (sizeof(T) == 1) {
    x = kSigned ? vmovl_s8(vget_low_s8(bits_as<int8x16_t>(x)))
                : bits_as<int16x8_t>(vmovl_u8(vget_low_u8(bits_as<uint8x16_t>(x))));
  }
  if (kToShorts) return bits_as<Wide>(x);
  if (kSigned || kGrowth == 4) return bits_as<Wide>(vmovl_s16(vget_low_s16(x)));
  return bits_as<Wide>(vmovl_u16(vget_low_u16(bits_as<uint16x8_t>(x))));
#else
  // Repeating an element fills its wide lane, and a shift then extends it.
  auto bytes = bits_as<UInt8s>(packed);
  if (sizeof(T) == 1) bytes = __builtin_shufflevector(bytes, bytes, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7);
  auto shorts = bits_as<UInt16s>(bytes);
  if (kToShorts) return kSigned ? bits_as<Wide>(bits_as<Int16s>(shorts) >> 8) : bits_as<Wide>(shorts >> 8);
  shorts = __builtin_shufflevector(shorts, shorts, 0, 0, 1, 1, 2, 2, 3, 3);
  constexpr int kShift = 32 - 32 / kGrowth;
  return kSigned ? bits_as<Wide>(bits_as<Int32s>(shorts) >> kShift) : bits_as<Wide>(bits_as<UInt32s>(shorts) >> kShift);
#endif
}

template <class T, class Wide = Int32s>
FERRULE_INLINE Wide load_widened(const void* from, Whole /*lanes*/ = {}) {
  constexpr int kBytes = kVectorBytes * sizeof(T) / sizeof(Wide{}[0]);
  using Words = int32_t __attribute__((vector_size(16)));
  using Longs = int64_t __attribute__((vector_size(16)));
  using MoreLongs = int64_t __attribute__((vector_size(32)));
#if defined(__aarch64__)
  // Such a load clears the rest of the register, which the compiler does not know.
  if constexpr (kBytes <= 8) return widen<T, Wide>(load_low<kBytes>(static_cast<const std::byte*>(from)));
#endif
  if constexpr (kBytes == 4) {
    return widen<T, Wide>(Words{load<int32_t>(from)});
  } else if constexpr (kBytes == 8) {
    return widen<T, Wide>(Longs{load<int64_t>(from)});
  } else if constexpr (kBytes == 16) {
    return widen<T, Wide>(load<Longs>(from));
  } else {
    return widen<T, Wide>(load<MoreLongs>(from));
  }
}

template <class T, class Wide = Int32s>
FERRULE_INLINE Wide load_widened(const void* from, Part lanes) {
  return widen<T, Wide>(load_bytes<UInt8s>(from, lanes.count * sizeof(T)));
}

/// Stored numbers of any type, as floats.
template <class T, class Lanes>
FERRULE_INLINE Floats load_floats(const void* from, Lanes lanes) {
  if constexpr (sizeof(T) < 4) {
    return to_floats(load_widened<T>(from, lanes));
  } else if constexpr (T(0.5) == 0) {
    return to_floats(load<Int32s>(from, lanes));
  } else {
    return load(from, lanes);
  }
}

/// Calls `use(T{})` with the type of a number.
template <class Use>
FERRULE_INLINE void with_type(Number number, Use use) {
  switch (number) {
    case Number::Float: return use(float{});
    case Number::Int8: return use(int8_t{});
    case Number::UInt8: return use(uint8_t{});
    case Number::Int16: return use(int16_t{});
    case Number::UInt16: return use(uint16_t{});
    default: return use(int32_t{});
  }
}

FERRULE_INLINE bool is_byte(Number number) { return number == Number::Int8 || number == Number::UInt8; }

/// Turns scaled values into 8-bit results, four vectors at a time. Saturating packs do most of the clamping.
class ByteRounder {
 public:
  FERRULE_INLINE explicit ByteRounder(const OutputStage& output_stage) {
    // Unsigned results are worked out as signed ones, and flipped at the end.
    const int32_t flip = output_stage.number == Number::UInt8 ? 128 : 0;
    const int32_t zero_point = output_stage.zero_point - flip;
    highest_ = splat(output_stage.highest);
    zero_point_ += static_cast<int16_t>(zero_point);
    lowest_ += static_cast<int8_t>(static_cast<int32_t>(output_stage.lowest) + zero_point);
    flip_ += static_cast<int8_t>(flip);
  }

  /// The bytes of `a`, then those of `b`, and so on.
  FERRULE_INLINE Int8s operator()(Floats a, Floats b, Floats c, Floats d) const {
    const Int8s bytes = pack(pack(round(a), round(b)), pack(round(c), round(d)));
    return in_order((bytes > lowest_ ? bytes : lowest_) ^ flip_);
  }

 private:
#if defined(__AVX512F__)
  FERRULE_INLINE __m512i round(Floats x) const { return _mm512_cvtps_epi32(min(x, highest_)); }
  FERRULE_INLINE Int16s pack(__m512i a, __m512i b) const {
    return bits_as<Int16s>(_mm512_adds_epi16(_mm512_packs_epi32(a, b), bits_as<__m512i>(zero_point_)));
  }
  FERRULE_INLINE static Int8s pack(Int16s a, Int16s b) {
    return bits_as<Int8s>(_mm512_packs_epi16(bits_as<__m512i>(a), bits_as<__m512i>(b)));
  }
#elif defined(__AVX2__)
  FERRULE_INLINE __m256i round(Floats x) const { return _mm256_cvtps_epi32(min(x, highest_)); }
  FERRULE_INLINE Int16s pack(__m256i a, __m256i b) const {
    return bits_as<Int16s>(_mm256_adds_epi16(_mm256_packs_epi32(a, b), bits_as<__m256i>(zero_point_)));
  }
  FERRULE_INLINE static Int8s pack(Int16s a, Int16s b) {
    return bits_as<Int8s>(_mm256_packs_epi16(bits_as<__m256i>(a), bits_as<__m256i>(b)));
  }
#elif defined(__aarch64__)
  FERRULE_INLINE Int32s round(Floats x) const { return round_to_int(min(x, highest_)); }
  FERRULE_INLINE Int16s pack(Int32s a, Int32s b) const {
    return vqaddq_s16(vqmovn_high_s32(vqmovn_s32(a), b), zero_point_);
  }
  FERRULE_INLINE static Int8s pack(Int16s a, Int16s b) { return vqmovn_high_s16(vqmovn_s16(a), b); }
#else
  using Pair = int32_t __attribute__((vector_size(2 * kVectorBytes)));
  using ShortPair = int16_t __attribute__((vector_size(2 * kVectorBytes)));
  FERRULE_INLINE Int32s round(Floats x) const { return round_to_int(clamp(x, splat(-256.0F), highest_)); }
  FERRULE_INLINE Int16s pack(Int32s a, Int32s b) const {
    const Pair both = __builtin_shufflevector(a, b, 0, 1, 2, 3, 4, 5, 6, 7);
    const Int16s shorts = __builtin_convertvector(both, Int16s) + zero_point_;
    return shorts < -128 ? -128 : shorts;
  }
  FERRULE_INLINE static Int8s pack(Int16s a, Int16s b) {
    const ShortPair both = __builtin_shufflevector(a, b, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    return __builtin_convertvector(both, Int8s);
  }
#endif

  /// x86 packs within each 16 bytes, which leaves the four vectors interleaved in runs of four.
  struct Deinterleave {
    static constexpr int from(int lane) { return lane % (kLanes / 4) * 4 + lane / (kLanes / 4); }
  };
  FERRULE_INLINE static Int8s in_order(Int8s bytes) {
    return bits_as<Int8s>(shuffle<Deinterleave>(bits_as<Floats>(bytes), Floats{}));
  }

  Floats highest_;
  Int16s zero_point_{};
  Int8s lowest_{};
  Int8s flip_{};
};

/// Stores one of the four vectors that a ByteRounder has packed.
FERRULE_INLINE void store_quarter(void* to, Int8s bytes, int quarter, Whole /*lanes*/) {
#if defined(__AVX512F__)
  const auto all = bits_as<__m512i>(bytes);
  store(to, quarter == 0   ? _mm512_castsi512_si128(all)
            : quarter == 1 ? _mm512_extracti32x4_epi32(all, 1)
            : quarter == 2 ? _mm512_extracti32x4_epi32(all, 2)
                           : _mm512_extracti32x4_epi32(all, 3));
#elif defined(__AVX2__)
  store(to, bits_as<__m256i>(bytes)[quarter]);
#else
  store(to, bits_as<Int32s>(bytes)[quarter]);
#endif
}

FERRULE_INLINE void store_quarter(void* to, Int8s bytes, int quarter, Part lanes) {
  copy_few<kLanes>(to, reinterpret_cast<const char*>(&bytes) + quarter * kLanes, lanes.count);
}

/// Stores one vector of scaled values as 8-bit or 16-bit results.
template <class Lanes>
FERRULE_INLINE void store_rounded(void* to, Floats scaled, const OutputStage& output_stage, Lanes lanes) {
  if (is_byte(output_stage.number))
    return store_quarter(to, ByteRounder(output_stage)(scaled, scaled, scaled, scaled), 0, lanes);
  using HalfShorts = int16_t __attribute__((vector_size(kVectorBytes / 2)));
  const Int32s stored =
      round_to_int(clamp(scaled, splat(output_stage.lowest), splat(output_stage.highest))) + output_stage.zero_point;
  const HalfShorts shorts = __builtin_convertvector(stored, HalfShorts);
  if (lanes.count == kLanes) return store(to, shorts);
  copy_few<2 * kLanes>(to, &shorts, 2 * lanes.count);
}

}  // namespace ferrule::simd::FERRULE_ISA
