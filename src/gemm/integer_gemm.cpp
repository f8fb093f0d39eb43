#include <cmath>
#include <cstring>

#include "base/cache.h"
#include "gemm/gemm.h"
#include "gemm/paired_panels.h"

namespace ferrule::gemm {
namespace {

struct Bounds {
  int64_t lowest;
  int64_t highest;
};

Bounds bounds_of(Number number) {
  const int64_t count = int64_t{1} << (8 * size_of(number));
  const int64_t lowest = number == Number::UInt8 || number == Number::UInt16 ? 0 : -count / 2;
  return {lowest, lowest + count - 1};
}

/// What flipping the top bit adds to a number of type `from`, so that it has type `to`; 0 if their sizes differ.
int32_t shift_between(Number from, Number to) {
  return size_of(from) == size_of(to) ? static_cast<int32_t>(bounds_of(to).lowest - bounds_of(from).lowest) : 0;
}

/// The microkernels multiply A as it is stored, so its zero point times each column's sum comes out of the bias: see
/// Jacob and others, "Quantization and training of neural networks for efficient integer-arithmetic-only inference"
/// (2018). Sums may wrap round on the way, and are exact if the true result fits 32 bits. Where it might not, they are
/// taken in pieces. Packed as
///
///     | may overflow | biases | small biases | multipliers | column sums | biases in 64 bits | panel 0 | panel 1 | ...
///
/// Each has an entry for each column. A panel's first tells if any of its sums may overflow, and its first small bias
/// is 0 unless they are all small.
class IntegerGemm final : public Gemm {
 public:
  IntegerGemm(const Library& library, const Dispatch& chosen, const Types& types, const Shape& shape,
              std::optional<PairedPanels> pairs)
      : Gemm(chosen, shape),
        pairs_(std::move(pairs)),
        widening_(library.find(Number::Int16, Number::Int8)),
        types_(types),
        kept_bits_(bits_to_keep()),
        shift_(shift_between(types.a, dispatch.format().a)) {
    work::Regions regions;
    regions.add(panels.slots() * int64_t{sizeof(bool)});
    bias_ = regions.add(panels.slots() * 4);
    small_bias_ = regions.add(panels.slots() * 4);
    multipliers_ = regions.add(panels.slots() * 4);
    column_sums_ = regions.add(panels.slots() * 4);
    wide_bias_ = regions.add(panels.slots() * 8);
    weights_ = regions.size();
  }

  int64_t packed_bytes() const override { return offset_of_slot(panels.slots()); }

  void pack(const Weights& weights, std::byte* packed) const override {
    std::memset(packed, 0, weights_);
    const int64_t depth = weights.k;
    const Bounds range = bounds_of(types_.a);
    panels.for_each(weights, panels.widest() * depth * 2, [&](const Panel& panel, std::byte* scratch) {
      auto* rows = reinterpret_cast<int16_t*>(scratch);
      weights.read(panel.columns, rows);
      bool are_small = types_.arithmetic == Arithmetic::Requantized;
      for (int64_t c = 0; c < panel.columns.size(); ++c) {
        const WeightSums sums{std::span(&rows[c * depth], depth)};
        const int64_t sum = sums.positive - sums.negative;
        const int64_t slot = panel.first_slot + c;
        const int64_t own_bias = weights.integer_bias[panel.columns.begin + c];
        const uint64_t bias = static_cast<uint64_t>(own_bias) - (types_.a_zero_point + shift_) * sum;
        array<uint32_t>(packed, bias_)[slot] = bias;
        array<uint64_t>(packed, wide_bias_)[slot] = bias;
        array<uint32_t>(packed, column_sums_)[slot] = sum;
        if (types_.arithmetic == Arithmetic::Integer) continue;
        array<float>(packed, multipliers_)[slot] = weights.multipliers[panel.columns.begin + c];
        const int64_t largest = sums.largest(range.highest - types_.a_zero_point, types_.a_zero_point - range.lowest);
        const bool fits = own_bias <= INT32_MAX - largest && own_bias >= largest - INT32_MAX;
        if (!fits) array<bool>(packed, 0)[panel.first_slot] = true;
        are_small &=
            fits && simd::is_small_sum(largest + std::abs(own_bias), weights.multipliers[panel.columns.begin + c]);
        array<uint32_t>(packed, small_bias_)[slot] = bias + simd::kUnitFloatBits;
      }
      if (!are_small) array<uint32_t>(packed, small_bias_)[panel.first_slot] = 0;
      pack_weights(weights, rows, panel, packed + offset_of_slot(panel.first_slot));
    });
    if (pairs_) pairs_->forget_orders();
  }

  const char* slow_path(const std::byte* packed) const override {
    const std::span flags(array<const bool>(packed, 0), panels.slots());
    return std::ranges::count(flags, true) > 0 ? "some of its sums could overflow 32 bits, and are taken in 64"
                                               : nullptr;
  }

  bool packs_a() const override { return types_.a != dispatch.format().a || panels.padded_run() != panels.shape.run; }

  void pack_a(Source from, Target to, int64_t rows, int64_t columns) const override {
    if (size_of(types_.a) < a_size) return dispatch.moves().widen_rows(from, to, rows, columns, types_.a);
    const uint16_t top_bits = a_size == 1 ? 0x8080 : 0x8000;
    dispatch.moves().copy_rows(from, to, rows, columns * a_size, shift_ == 0 ? 0 : top_bits);
  }

  void pad_a(std::byte* to, int64_t count, int32_t zero_point) const override {
    if (a_size == 1 || zero_point + shift_ == 0) {
      std::memset(to, zero_point + shift_, count * a_size);
    } else {
      std::fill_n(reinterpret_cast<int16_t*>(to), count, zero_point + shift_);
    }
  }

  int64_t scratch_bytes() const override { return is_narrow() ? panels.widest() * nibble_depth() * a_size : 0; }

  const Microkernel* bind(const std::byte* packed, const Panel& panel, Operands& operands) const override {
    operands.n = panel.columns.size();
    operands.b = packed + offset_of_slot(panel.first_slot);
    if (pairs_) operands.next_b = packed + offset_of_slot(panel.first_slot + panel.width);
    operands.bias = array<const int32_t>(packed, bias_) + panel.first_slot;
    const int32_t* small_bias = array<const int32_t>(packed, small_bias_) + panel.first_slot;
    operands.small_bias = *small_bias != 0 && size_of(operands.output_stage.number) == 1 ? small_bias : nullptr;
    operands.multipliers = array<const float>(packed, multipliers_) + panel.first_slot;
    operands.column_sums = array<const int32_t>(packed, column_sums_) + panel.first_slot;
    if (may_overflow(packed, panel)) return nullptr;
    if (!is_narrow()) return dispatch.choose(operands);
    // So few rows as that takes would not repay unpacking the panel.
    return kept_bits_ == 8 && widening_ ? widening_->choose(operands) : nullptr;
  }

  void multiply(const std::byte* packed, const Panel& panel, Operands& operands, std::byte* scratch) const override {
    if (const Microkernel* kernel = bind(packed, panel, operands)) return kernel->routines->multiply(operands);
    if (is_narrow()) {
      if (kept_bits_ == 4) {
        dispatch.moves().unpack_nibbles(operands.b, panel.width * nibble_depth(), dispatch.format().a, scratch);
      } else {
        dispatch.moves().widen_rows({operands.b}, {scratch}, 1, panel.width * panels.padded_k(), Number::Int8);
      }
      operands.next_b = operands.b + panel.width * column_bytes();
      operands.b = scratch;
    }
    if (!may_overflow(packed, panel)) return dispatch.run(operands);
    multiply_in_64_bits(operands, panel.width, array<const uint64_t>(packed, wide_bias_) + panel.first_slot);
  }

 private:
  template <class T, class Byte>
  static T* array(Byte* packed, int64_t offset) {
    return reinterpret_cast<T*>(packed + offset);
  }

  /// Weights with fewer bits than the kernel takes stay that narrow in memory, and are unpacked a panel at a time.
  int64_t bits_to_keep() const {
    if (types_.b_bits != 8) return types_.b_bits == 4 ? 4 : 8 * a_size;
    // Unpacking repays itself by halving what is read from memory, and weights that are few may not be.
    const int64_t cache = core_cache_bytes();
    const bool are_many = panels.slots() * panels.padded_k() > cache / 8;
    const bool panel_fits = panels.widest() * panels.padded_k() <= cache / 4;
    return are_many && panel_fits ? 8 : 8 * a_size;
  }

  static bool may_overflow(const std::byte* packed, const Panel& panel) {
    return array<const bool>(packed, 0)[panel.first_slot];
  }
  int64_t offset_of_slot(int64_t slot) const {
    return weights_ + (pairs_ ? pairs_->offset(slot) : slot * column_bytes());
  }
  bool is_narrow() const { return kept_bits_ < 8 * a_size; }
  /// With enough padding that every panel is whole runs of nibbles.
  int64_t nibble_depth() const { return round_up(panels.padded_k(), 2 * simd::kNibbleRun / 4); }
  int64_t column_bytes() const { return kept_bits_ == 4 ? nibble_depth() / 2 : panels.padded_k() * kept_bits_ / 8; }

  void pack_weights(const Weights& weights, const int16_t* rows, const Panel& panel, std::byte* out) const {
    if (pairs_) return pairs_->pack(panels, rows, panel, out);
    if (!is_narrow()) return panels.pack_shorts(weights, rows, panel, out);
    const auto unpacked = weights.temporary<int16_t>(scratch_bytes() / 2);
    std::ranges::fill(unpacked, 0);
    panels.pack_shorts(weights, rows, panel, bytes_of(unpacked.data()));
    if (kept_bits_ == 4) return pack_nibbles(bytes_of(unpacked.data()), panel.width * nibble_depth(), out);
    std::copy_n(unpacked.data(), panel.width * panels.padded_k(), reinterpret_cast<int8_t*>(out));
  }

  void pack_nibbles(const std::byte* from, int64_t count, std::byte* to) const {
    const auto nibble = [&](int64_t i) { return from[i * a_size] & std::byte{15}; };
    for (int64_t i = 0; i < count / 2; ++i) {
      const int64_t low = i / simd::kNibbleRun * 2 * simd::kNibbleRun + i % simd::kNibbleRun;
      to[i] = nibble(low) | nibble(low + simd::kNibbleRun) << 4;
    }
  }

  void multiply_in_64_bits(const Operands& whole, int64_t width, const uint64_t* bias) const {
    constexpr int64_t kAccumulators = 1536;
    const int64_t most_rows = kAccumulators / width;
    constexpr int64_t kSafeDepth = 256;  // 256 * 2^15 * 255 < 2^31
    std::array<int32_t, kAccumulators> piece;
    std::array<uint64_t, kAccumulators> sums;
    Operands operands = whole;
    operands.bias = operands.small_bias = nullptr;
    operands.output_stage = {Number::Int32};
    operands.c = {bytes_of(piece.data()), width * 4};
    const OutputStage& output_stage = whole.output_stage;
    const int64_t out_size = size_of(output_stage.number);
    for (int64_t first_row = 0; first_row < whole.m; first_row += most_rows) {
      operands.m = std::min(most_rows, whole.m - first_row);
      ImplicitIm2col rows = whole.a;
      rows.data += first_row / rows.rows_per_line * rows.line_stride;
      rows.first_row = first_row % rows.rows_per_line;
      sums.fill(0);
      piece.fill(0);
      for_each_k_block(rows, kSafeDepth, [&](const ImplicitIm2col& a, int64_t first, int64_t /*count*/) {
        operands.a = a;
        operands.b = whole.b + first * width * a_size;
        dispatch.run(operands);
        for (int64_t i = 0; i < operands.m * width; ++i) sums[i] += piece[i];
      });
      for (int64_t r = 0; r < operands.m; ++r) {
        for (int64_t c = 0; c < whole.n; ++c) {
          const float scaled =
              static_cast<float>(static_cast<int64_t>(sums[r * width + c] + bias[c])) * whole.multipliers[c];
          const float bounded = std::isnan(scaled) ? 0 : std::clamp(scaled, output_stage.lowest, output_stage.highest);
          const int64_t stored = std::lrint(bounded) + output_stage.zero_point;
          std::memcpy(whole.c.data + (first_row + r) * whole.c.stride + c * out_size, &stored, out_size);
        }
      }
    }
  }

  /// For the layout Pairs. Packing uses it up.
  mutable std::optional<PairedPanels> pairs_;
  /// For a few rows by weights that are kept as int8, where the format has int16.
  const Dispatch* widening_;
  Types types_;
  int64_t kept_bits_;
  /// What packing adds to A.
  int32_t shift_;
  // Offsets in the packed memory.
  int64_t bias_;
  int64_t small_bias_;
  int64_t multipliers_;
  int64_t column_sums_;
  int64_t wide_bias_;
  int64_t weights_;
};

/// Whatever the weights and the inputs are, if both are bytes.
bool surely_fit_32_bits(const Weights& weights) {
  const int64_t room = INT32_MAX - weights.k * 255 * 128;
  return std::ranges::all_of(weights.integer_bias, [&](int64_t bias) { return bias <= room && bias >= -room; });
}

}  // namespace

std::unique_ptr<const Gemm> make_integer_gemm(const Library& library, const Types& types, const Shape& shape,
                                              const Weights* weights) {
  const Dispatch& usual = Gemm::dispatch_for(library, types, shape.run);
  const Dispatch* paired = library.find(Number::UInt8, Number::Int8, Layout::Pairs);
  if (paired && weights && size_of(types.a) == 1 && types.b_bits == 8 && usual.format().nr == paired->format().nr &&
      surely_fit_32_bits(*weights)) {
    // A near tie is not worth the longer load.
    const double gain = 0.96 * paired->macs_per_cycle() / usual.macs_per_cycle();
    if (std::optional<PairedPanels> pairs = PairedPanels::find({*paired, shape}, *weights, gain)) {
      return std::make_unique<IntegerGemm>(library, *paired, types, shape, std::move(pairs));
    }
  }
  return std::make_unique<IntegerGemm>(library, usual, types, shape, std::nullopt);
}

}  // namespace ferrule::gemm
