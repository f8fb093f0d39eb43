#include <atomic>
#include <cstring>

#include "backends/cpu/numbers.h"
#include "backends/cpu/product/product.h"
#include "base/cache.h"

namespace ferrule::cpu {
namespace {

/// The kernels multiply stored inputs, so the zero point times each column's sum comes out of the bias. Sums may wrap
/// round on the way, and are exact if the true result fits 32 bits. Where it might not, they are taken in pieces.
class IntegerProduct final : public Product {
 public:
  IntegerProduct(const Kernels& kernels, const ProductKind& kind, const ProductShape& shape)
      : Product(kernels, kernel_for(kernels, kind, shape.run), shape),
        short_row_by_bytes_(kernels.short_row_by_bytes),
        kind_(kind),
        stored_(coding_of(kind.input).number),
        kept_bits_(bits_to_keep()) {
    const Number staged = kernel.format.number;
    if (size_of(stored_) == staged_size && stored_ != staged) {
      shift_ = staged == Number::UInt8 ? 128 : staged == Number::Int8 ? -128 : -32768;
    }
    Regions regions;
    regions.add(sizeof(bool));
    bias_ = regions.add(panels.slots() * 4);
    multipliers_ = regions.add(panels.slots() * 4);
    column_sums_ = regions.add(panels.slots() * 4);
    wide_bias_ = regions.add(panels.slots() * 8);
    weights_ = regions.size();
  }

  int64_t packed_bytes() const override { return weights_ + panels.slots() * column_bytes(); }

  void pack(const Filters& filters, std::byte* packed) const override {
    std::memset(packed, 0, weights_);
    const int64_t depth = filters.depth();
    const IntegerRange range = range_of(kind_.input.data_type());
    std::atomic<bool> overflows = false;
    panels.for_each(filters, panels.widest() * depth * 2, [&](const Panel& panel, std::byte* scratch) {
      auto* rows = reinterpret_cast<int16_t*>(scratch);
      filters.read(panel.columns, rows);
      for (int64_t c = 0; c < panel.columns.size(); ++c) {
        const WeightSums sums{std::span(&rows[c * depth], depth)};
        const int64_t sum = sums.positive - sums.negative;
        const int64_t slot = panel.first_slot + c;
        const int64_t own_bias = filters.integer_bias[panel.columns.begin + c];
        const uint64_t bias = static_cast<uint64_t>(own_bias) - (kind_.input_zero_point + shift_) * sum;
        array<uint32_t>(packed, bias_)[slot] = bias;
        array<uint64_t>(packed, wide_bias_)[slot] = bias;
        array<uint32_t>(packed, column_sums_)[slot] = sum;
        if (kind_.arithmetic == Arithmetic::Integer) continue;
        array<float>(packed, multipliers_)[slot] = filters.multipliers[panel.columns.begin + c];
        const int64_t room =
            INT32_MAX - sums.largest(range.highest - kind_.input_zero_point, kind_.input_zero_point - range.lowest);
        if (own_bias > room || own_bias < -room) overflows = true;
      }
      pack_weights(filters, rows, panel, packed + weights_ + panel.first_slot * column_bytes());
    });
    array<bool>(packed, 0)[0] = overflows;
  }

  bool must_stage() const override {
    return stored_ != kernel.format.number || panels.padded_run() != panels.shape.run;
  }

  void stage(Source from, Target to, int64_t rows, int64_t columns) const override {
    if (size_of(stored_) < staged_size) return move_.widen_rows(from, to, rows, columns, stored_);
    move_.copy_rows(from, to, rows, columns * staged_size, shift_ == 0 ? 0 : staged_size == 1 ? 0x8080 : 0x8000);
  }

  void stage_padding(std::byte* to, int64_t count, int32_t zero_point) const override {
    if (staged_size == 1 || zero_point + shift_ == 0) {
      std::memset(to, zero_point + shift_, count * staged_size);
    } else {
      std::fill_n(reinterpret_cast<int16_t*>(to), count, zero_point + shift_);
    }
  }

  int64_t scratch_bytes() const override { return is_narrow() ? panels.widest() * nibble_depth() * staged_size : 0; }

  void multiply(const std::byte* packed, const Panel& panel, Dot& dot, std::byte* scratch) const override {
    dot.columns = panel.columns.size();
    dot.panel = packed + weights_ + panel.first_slot * column_bytes();
    dot.bias = array<const int32_t>(packed, bias_) + panel.first_slot;
    dot.multipliers = array<const float>(packed, multipliers_) + panel.first_slot;
    dot.column_sums = array<const int32_t>(packed, column_sums_) + panel.first_slot;
    const bool may_overflow = array<const bool>(packed, 0)[0];
    if (is_narrow()) {
      if (kept_bits_ == 4) {
        move_.unpack_nibbles(dot.panel, panel.width * nibble_depth(), kernel.format.number, scratch);
      } else if (dot.rows == 1 && panels.shape.taps == 1 && !may_overflow) {
        return short_row_by_bytes_(dot);  // It would use an unpacked panel only once.
      } else {
        move_.widen_rows({dot.panel}, {scratch}, 1, panel.width * panels.depth(), Number::Int8);
      }
      dot.next_weights = dot.panel + panel.width * column_bytes();
      dot.panel = scratch;
    }
    if (!may_overflow) return kernel.run(dot);
    multiply_in_64_bits(dot, panel.width, array<const uint64_t>(packed, wide_bias_) + panel.first_slot);
  }

 private:
  template <class T, class Byte>
  static T* array(Byte* packed, int64_t offset) {
    return reinterpret_cast<T*>(packed + offset);
  }

  /// Weights with fewer bits than the kernel takes stay that narrow in memory, and are unpacked a panel at a time.
  int64_t bits_to_keep() const {
    const ElementType& weights = kind_.weights;
    if (!kind_.weights_are_bytes) return 8 * staged_size;
    const auto is_middle = [&](int32_t zero_point) { return zero_point == (is_unsigned(weights.data_type()) ? 8 : 0); };
    if (bit_width(weights.data_type()) == 4 && is_quantized(weights) &&
        std::ranges::all_of(weights.quantization()->zero_points, is_middle))
      return 4;
    // Unpacking repays itself by halving what is read from memory, and weights that are few may not be.
    const int64_t cache = core_cache_bytes();
    return panels.slots() * panels.depth() > cache / 8 && panels.widest() * panels.depth() <= cache / 4
               ? 8
               : 8 * staged_size;
  }

  bool is_narrow() const { return kept_bits_ < 8 * staged_size; }
  /// With enough padding that every panel is whole runs of nibbles.
  int64_t nibble_depth() const { return round_up(panels.depth(), 2 * kNibbleRun / 4); }
  int64_t column_bytes() const { return kept_bits_ == 4 ? nibble_depth() / 2 : panels.depth() * kept_bits_ / 8; }

  void pack_weights(const Filters& filters, const int16_t* rows, const Panel& panel, std::byte* out) const {
    if (!is_narrow()) return panels.pack_shorts(filters, rows, panel, out);
    const auto unpacked = filters.temporary<int16_t>(scratch_bytes() / 2);
    std::ranges::fill(unpacked, 0);
    panels.pack_shorts(filters, rows, panel, bytes_of(unpacked.data()));
    if (kept_bits_ == 4) return pack_nibbles(bytes_of(unpacked.data()), panel.width * nibble_depth(), out);
    std::copy_n(unpacked.data(), panel.width * panels.depth(), reinterpret_cast<int8_t*>(out));
  }

  void pack_nibbles(const std::byte* from, int64_t count, std::byte* to) const {
    const auto nibble = [&](int64_t i) { return from[i * staged_size] & std::byte{15}; };
    for (int64_t i = 0; i < count / 2; ++i) {
      const int64_t low = i / kNibbleRun * 2 * kNibbleRun + i % kNibbleRun;
      to[i] = nibble(low) | nibble(low + kNibbleRun) << 4;
    }
  }

  void multiply_in_64_bits(const Dot& whole, int64_t width, const uint64_t* bias) const {
    constexpr int64_t kRows = 24;
    constexpr int64_t kWidest = 64;
    constexpr int64_t kSafeDepth = 256;  // 256 * 2^15 * 255 < 2^31
    std::array<int32_t, kRows * kWidest> piece;
    std::array<uint64_t, kRows * kWidest> sums;
    Dot dot = whole;
    dot.bias = nullptr;
    dot.finish = {Number::Int32};
    dot.out = {bytes_of(piece.data()), width * 4};
    const Finish& finish = whole.finish;
    const IntegerRange range{static_cast<int64_t>(finish.lowest) + finish.zero_point,
                             static_cast<int64_t>(finish.highest) + finish.zero_point};
    const int64_t out_size = size_of(finish.number);
    for (int64_t first_row = 0; first_row < whole.rows; first_row += kRows) {
      dot.rows = std::min(kRows, whole.rows - first_row);
      Patches rows = whole.patches;
      rows.data += first_row / rows.rows_per_line * rows.line_stride;
      rows.first_row = first_row % rows.rows_per_line;
      sums.fill(0);
      piece.fill(0);
      for_each_depth(rows, kSafeDepth, [&](const Patches& patches, int64_t first, int64_t /*count*/) {
        dot.patches = patches;
        dot.panel = whole.panel + first * width * staged_size;
        kernel.run(dot);
        for (int64_t i = 0; i < dot.rows * width; ++i) sums[i] += piece[i];
      });
      for (int64_t r = 0; r < dot.rows; ++r) {
        for (int64_t c = 0; c < whole.columns; ++c) {
          const int64_t stored = requantize(static_cast<int64_t>(sums[r * width + c] + bias[c]), whole.multipliers[c],
                                            finish.zero_point, range);
          std::memcpy(whole.out.data + (first_row + r) * whole.out.stride + c * out_size, &stored, out_size);
        }
      }
    }
  }

  void (*short_row_by_bytes_)(const Dot&);
  ProductKind kind_;
  Number stored_;
  int64_t kept_bits_;
  /// What staging adds to a stored input, by flipping its top bit.
  int32_t shift_ = 0;
  // Offsets in the packed memory, which starts with whether sums can overflow.
  int64_t bias_;
  int64_t multipliers_;
  int64_t column_sums_;
  int64_t wide_bias_;
  int64_t weights_;
};

}  // namespace

std::unique_ptr<const Product> make_integer_product(const Kernels& kernels, const ProductKind& kind,
                                                    const ProductShape& shape) {
  return std::make_unique<IntegerProduct>(kernels, kind, shape);
}

}  // namespace ferrule::cpu
