#include <cstring>

#include "backends/cpu/numbers.h"
#include "backends/cpu/product/product.h"
#include "base/cache.h"

namespace ferrule::cpu {
namespace {

/// Packed as the bias, then the panels.
class FloatProduct : public Product {
 public:
  FloatProduct(const Kernels& kernels, const ProductShape& shape)
      : FloatProduct(kernels, kernels.float_dot, shape, INT64_MAX) {}

  int64_t packed_bytes() const override { return offset_of_row(panels.slots(), 0, 0); }

  void pack(const Filters& filters, std::byte* packed) const override {
    panels.for_each(filters, 0, [&](const Panel& panel, std::byte* /*scratch*/) {
      pack_bias(filters, panel, packed);
      pack_weights(filters, panel, packed + offset_of_row(panel.first_slot, 0, 0));
    });
  }

  void multiply(const std::byte* packed, const Panel& panel, Dot& dot, std::byte* /*scratch*/) const override {
    sum_in_pieces(packed, panel, dot, dot.rows == 1 ? longest_sum_ : most_depth_,
                  [&](Dot& piece, int64_t first, int64_t /*count*/) {
                    piece.panel = packed + offset_of_row(panel.first_slot, first, panel.width);
                  });
  }

 protected:
  FloatProduct(const Kernels& kernels, const DotKernel& kernel, const ProductShape& shape, int64_t longest_sum)
      : Product(kernels, kernel, shape),
        longest_sum_(longest_sum),
        most_depth_(std::min(longest_sum, core_cache_bytes() / 6 / (panels.widest() * staged_size))) {}

  virtual void pack_weights(const Filters& filters, const Panel& panel, std::byte* out) const {
    panels.pack_floats(filters, panel, floats_at(out));
  }

  static void pack_bias(const Filters& filters, const Panel& panel, std::byte* packed) {
    float* bias = floats_at(packed) + panel.first_slot;
    std::fill_n(bias, panel.width, 0);
    std::copy_n(&filters.real_bias[panel.columns.begin], panel.columns.size(), bias);
  }

  /// Each piece of the panel stays in the cache while all the rows pass. Later pieces add to the output.
  template <class FindWeights>
  void sum_in_pieces(const std::byte* packed, const Panel& panel, Dot& dot, int64_t most, FindWeights find) const {
    dot.columns = panel.columns.size();
    dot.bias = floats_at(packed) + panel.first_slot;
    if (panels.depth() <= most) {
      find(dot, 0, panels.depth());
      return kernel.run(dot);
    }
    Dot piece = dot;
    for_each_depth(dot.patches, most, [&](const Patches& patches, int64_t first, int64_t count) {
      piece.patches = patches;
      piece.finish = first + count == panels.depth() ? dot.finish : Finish{Number::Float, -kInfinity, kInfinity};
      find(piece, first, count);
      kernel.run(piece);
      piece.bias = nullptr;
      piece.out_is_cold = false;
      piece.addend = {dot.out.data, dot.out.stride};
    });
  }

 private:
  int64_t offset_of_row(int64_t slot, int64_t row, int64_t width) const {
    return panels.slots() * 4 + (slot * panels.depth() + row * width) * staged_size;
  }

  int64_t longest_sum_;
  int64_t most_depth_;
};

/// The weights are rounded to halves when they are packed, and the input when it is staged.
class HalfProduct final : public FloatProduct {
 public:
  HalfProduct(const Kernels& kernels, const ProductShape& shape)
      : FloatProduct(kernels, kernels.half.dot, shape, kernels.half.most_depth), half_(kernels.half) {}

  bool must_stage() const override { return true; }
  void stage(Source from, Target to, int64_t rows, int64_t columns) const override {
    half_.narrow_rows(from, to, rows, columns);
  }

 private:
  void pack_weights(const Filters& filters, const Panel& panel, std::byte* out) const override {
    const auto floats = filters.temporary<float>(panel.columns.size() * filters.depth());
    const auto halves = filters.temporary<int16_t>(std::ssize(floats));
    filters.read(panel.columns, floats.data());
    half_.narrow_rows({bytes_of(floats.data())}, {bytes_of(halves.data())}, 1, std::ssize(floats));
    panels.pack_shorts(filters, halves.data(), panel, out);
  }

  const HalfKernels& half_;
};

/// Weights of 4 or 8 bits, which are widened a piece at a time just before they are used. Packed as the bias, then each
/// panel's parameters and weights.
class NarrowProduct final : public FloatProduct {
 public:
  NarrowProduct(const Kernels& kernels, const ProductShape& shape, int bits, int64_t block_rows)
      : FloatProduct(kernels, shape),
        bits_(bits),
        block_rows_(block_rows),
        blocks_(ceil_div(panels.depth(), block_rows)) {}

  int64_t packed_bytes() const override { return offset_of_slot(panels.slots()); }

  void pack(const Filters& filters, std::byte* packed) const override {
    const Tensor& weights = filters.weights();
    const Quantization& quantization = *weights.type().quantization();
    const int64_t lowest = range_of(weights.data_type()).lowest;
    const int64_t depth = panels.depth();
    std::memset(packed, 0, packed_bytes());
    panels.for_each(filters, 0, [&](const Panel& panel, std::byte* /*scratch*/) {
      pack_bias(filters, panel, packed);
      float* parameters = floats_at(packed + offset_of_slot(panel.first_slot));
      auto* out = reinterpret_cast<uint8_t*>(parameters + 2 * blocks_ * panel.width);
      const Ints stored =
          integers(weights.reinterpret(weights.data_type()).slice(0, panel.columns.begin, panel.columns.size()));
      for (int64_t c = 0; c < panel.columns.size(); ++c) {
        for (int64_t block = 0; block < blocks_; ++block) {
          const size_t index = quantization.per_tensor() ? 0 : (panel.columns.begin + c) * blocks_ + block;
          const float scale = parameters[2 * block * panel.width + c] = quantization.scales[index];
          parameters[(2 * block + 1) * panel.width + c] =
              static_cast<float>(lowest - quantization.zero_points[index]) * scale;
        }
        for (int64_t k = 0; k < depth; ++k) {
          const int64_t value = stored[c * depth + k] - lowest;
          out[(bits_ == 4 ? k / 2 : k) * panel.width + c] |= bits_ == 4 ? value << (k % 2 * 4) : value;
        }
      }
    });
  }

  int64_t scratch_bytes() const override { return kRowsAtOnce * panels.widest() * 4; }

  void multiply(const std::byte* packed, const Panel& panel, Dot& dot, std::byte* scratch) const override {
    const float* parameters = floats_at(packed + offset_of_slot(panel.first_slot));
    const NarrowPanel narrow{reinterpret_cast<const uint8_t*>(parameters + 2 * blocks_ * panel.width), bits_,
                             panel.width, parameters, block_rows_};
    sum_in_pieces(packed, panel, dot, kRowsAtOnce, [&](Dot& piece, int64_t first, int64_t count) {
      move_.widen_panel(narrow, first, count, floats_at(scratch));
      piece.panel = scratch;
      piece.weights_end = nullptr;
    });
  }

 private:
  /// As many as the first-level cache holds with room to spare.
  static constexpr int64_t kRowsAtOnce = 64;

  int64_t offset_of_slot(int64_t slot) const {
    return panels.slots() * 4 + slot * (blocks_ * 8 + ceil_div(panels.depth() * bits_, 8));
  }

  int bits_;
  int64_t block_rows_;
  int64_t blocks_;
};

/// How many rows in turn share a column's scale; 0 if the weights are better kept as floats.
int64_t narrow_block_rows(const Filters& filters) {
  const Tensor& weights = filters.weights();
  const int bits = bit_width(weights.data_type());
  // A matrix product is often bound by reading its weights. A convolution reuses them, and would widen them again.
  if (!is_quantized(weights.type()) || bits > (weights.rank() == 2 ? 8 : 4)) return 0;
  const Quantization& scales = *weights.type().quantization();
  if (scales.per_tensor() || (scales.block_size == 0 && scales.axis == 0)) return filters.depth();
  const bool blocks_follow_on =
      weights.rank() == 2 || (scales.block_size > 0 && weights.shape().back() % scales.block_size == 0);
  return scales.axis + size_t{1} == weights.rank() && blocks_follow_on ? scales.block_size : 0;
}

}  // namespace

std::unique_ptr<const Product> make_float_product(const Kernels& kernels, const ProductKind& kind,
                                                  const ProductShape& shape, const Filters* filters) {
  if (const int64_t block_rows = filters ? narrow_block_rows(*filters) : 0) {
    return std::make_unique<NarrowProduct>(kernels, shape, bit_width(filters->weights().data_type()), block_rows);
  }
  if (&Product::kernel_for(kernels, kind, shape.run) == &kernels.half.dot)
    return std::make_unique<HalfProduct>(kernels, shape);
  return std::make_unique<FloatProduct>(kernels, shape);
}

void scale_float_panel(const Product& product, MapKernel multiply, const Panel& panel, const std::byte* packed,
                       const float* scales, std::byte* out) {
  const Panels& panels = product.panels;
  const int64_t row_bytes = panel.width * 4;
  const int64_t first = (panels.slots() + panel.first_slot * panels.depth()) * 4;
  std::memcpy(out + panel.first_slot * 4, packed + panel.first_slot * 4, row_bytes);
  multiply({panels.depth(),
            panel.width,
            {{packed + first, row_bytes, false}, {bytes_of(scales), 4, true}},
            {out + first, row_bytes}});
}

}  // namespace ferrule::cpu
