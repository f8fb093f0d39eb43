#include <cstring>

#include "base/cache.h"
#include "gemm/gemm.h"

namespace ferrule::gemm {
namespace {

/// Packed as
///
///     | the bias of every panel | panel 0 | panel 1 | ...
class FloatGemm : public Gemm {
 public:
  FloatGemm(const Dispatch& dispatch, const Shape& shape)
      : Gemm(dispatch, shape),
        max_k_(dispatch.fastest().routines->max_k),
        // A sixth of the cache leaves room for the rows of A and C that pass, and for the next piece to arrive.
        k_block_(std::min(max_k_, core_cache_bytes() / 6 / (panels.widest() * a_size))) {}

  int64_t packed_bytes() const override { return offset_of_row(panels.slots(), 0, 0); }

  void pack(const Weights& weights, std::byte* packed) const override {
    panels.for_each(weights, 0, [&](const Panel& panel, std::byte* /*scratch*/) {
      pack_bias(weights, panel, packed);
      pack_weights(weights, panel, packed + offset_of_row(panel.first_slot, 0, 0));
    });
  }

  void multiply(const std::byte* packed, const Panel& panel, Operands& operands,
                std::byte* /*scratch*/) const override {
    sum_in_pieces(packed, panel, operands, operands.m == 1 ? max_k_ : k_block_,
                  [&](Operands& piece, int64_t first, int64_t /*count*/) {
                    piece.b = packed + offset_of_row(panel.first_slot, first, panel.width);
                  });
  }

  const Microkernel* bind(const std::byte* packed, const Panel& panel, Operands& operands) const override {
    if (panels.padded_k() > (operands.m == 1 ? max_k_ : k_block_) || scratch_bytes() > 0) return nullptr;
    operands.n = panel.columns.size();
    operands.bias = floats_at(packed) + panel.first_slot;
    operands.b = packed + offset_of_row(panel.first_slot, 0, panel.width);
    return dispatch.choose(operands);
  }

 protected:
  virtual void pack_weights(const Weights& weights, const Panel& panel, std::byte* out) const {
    panels.pack_floats(weights, panel, floats_at(out));
  }

  virtual void pack_bias(const Weights& weights, const Panel& panel, std::byte* packed) const {
    float* bias = floats_at(packed) + panel.first_slot;
    std::fill_n(bias, panel.width, 0);
    std::copy_n(&weights.real_bias[panel.columns.begin], panel.columns.size(), bias);
  }

  /// Each piece of the panel stays in the cache while all the rows pass. Later pieces add to the output.
  template <class FindWeights>
  void sum_in_pieces(const std::byte* packed, const Panel& panel, Operands& operands, int64_t most,
                     FindWeights find) const {
    operands.n = panel.columns.size();
    operands.bias = floats_at(packed) + panel.first_slot;
    if (panels.padded_k() <= most) {
      find(operands, 0, panels.padded_k());
      return dispatch.run(operands);
    }
    Operands piece = operands;
    for_each_k_block(operands.a, most, [&](const ImplicitIm2col& a, int64_t first, int64_t count) {
      piece.a = a;
      piece.output_stage = first + count == panels.padded_k() ? operands.output_stage : kPlainFloats;
      piece.output_stage.number = operands.output_stage.number;
      find(piece, first, count);
      dispatch.run(piece);
      piece.bias = nullptr;
      piece.c_is_cold = false;
      piece.addend = {operands.c.data, operands.c.stride};
    });
  }

 private:
  int64_t offset_of_row(int64_t slot, int64_t row, int64_t width) const {
    return panels.slots() * 4 + (slot * panels.padded_k() + row * width) * a_size;
  }

  int64_t max_k_;
  int64_t k_block_;
};

/// The weights are rounded to halves when they are packed, and so is A, unless it has them already.
class HalfGemm final : public FloatGemm {
 public:
  HalfGemm(const Dispatch& dispatch, const Shape& shape, const Types& types)
      : FloatGemm(dispatch, shape), narrows_a_(types.a == Number::Float), gives_float16_(types.gives_float16) {}

  bool packs_a() const override { return narrows_a_; }
  void pack_a(Source from, Target to, int64_t rows, int64_t columns) const override {
    if (!narrows_a_) return Gemm::pack_a(from, to, rows, columns);
    dispatch.fastest().routines->narrow(from, to, rows, columns);
  }

 private:
  void narrow(const float* from, int64_t count, void* to) const {
    dispatch.fastest().routines->narrow({bytes_of(from)}, {static_cast<std::byte*>(to)}, 1, count);
  }

  void pack_weights(const Weights& weights, const Panel& panel, std::byte* out) const override {
    const auto floats = weights.temporary<float>(panel.width * weights.k);
    if (panels.format.kr == 1) {
      panels.pack_floats(weights, panel, floats.data());
      return narrow(floats.data(), std::ssize(floats), out);
    }
    const auto halves = weights.temporary<int16_t>(panel.columns.size() * weights.k);
    weights.read(panel.columns, floats.data());
    narrow(floats.data(), std::ssize(halves), halves.data());
    panels.pack_shorts(weights, halves.data(), panel, out);
  }

  void pack_bias(const Weights& weights, const Panel& panel, std::byte* packed) const override {
    if (!gives_float16_) return FloatGemm::pack_bias(weights, panel, packed);
    float* bias = floats_at(packed) + panel.first_slot;
    std::fill_n(bias, panel.width, 0);
    narrow(&weights.real_bias[panel.columns.begin], panel.columns.size(), bias);
  }

  bool narrows_a_;
  bool gives_float16_;
};

/// Weights of float16 or bfloat16 stay so, and A stays float32. One row widens them in registers, and more rows a piece
/// at a time. Packed as for floats.
class NarrowWeightsGemm final : public FloatGemm {
 public:
  NarrowWeightsGemm(const Dispatch& floats, const Dispatch& widening, const Shape& shape)
      : FloatGemm(floats, shape), widening_(widening) {}

  int64_t packed_bytes() const override { return offset_of_slot(panels.slots()); }

  void pack(const Weights& weights, std::byte* packed) const override {
    panels.for_each(weights, 0, [&](const Panel& panel, std::byte* /*scratch*/) {
      pack_bias(weights, panel, packed);
      panels.pack_narrow_floats(weights, panel, widening_.format().b, packed + offset_of_slot(panel.first_slot));
    });
  }

  int64_t scratch_bytes() const override { return kPieceBytes; }

  const Microkernel* bind(const std::byte* packed, const Panel& panel, Operands& operands) const override {
    operands.n = panel.columns.size();
    operands.bias = floats_at(packed) + panel.first_slot;
    operands.b = packed + offset_of_slot(panel.first_slot);
    return widening_.choose(operands);
  }

  void multiply(const std::byte* packed, const Panel& panel, Operands& operands, std::byte* scratch) const override {
    if (const Microkernel* kernel = bind(packed, panel, operands)) return kernel->routines->multiply(operands);
    const std::byte* narrow = operands.b;
    sum_in_pieces(packed, panel, operands, kPieceBytes / 4 / panel.width,
                  [&](Operands& piece, int64_t first, int64_t count) {
                    dispatch.moves().widen_halves(narrow + first * panel.width * 2, count * panel.width,
                                                  widening_.format().b, floats_at(scratch));
                    piece.b = scratch;
                    piece.next_b = narrow + (first + count) * panel.width * 2;
                  });
  }

 private:
  /// Half of the smallest first-level cache.
  static constexpr int64_t kPieceBytes = 16 << 10;

  int64_t offset_of_slot(int64_t slot) const { return panels.slots() * 4 + slot * panels.padded_k() * 2; }

  const Dispatch& widening_;
};

/// For what BlockGemm does not take, such as convolutions and blocks of 16: weights of 4 or 8 bits, which are widened
/// to floats a piece at a time just before they are used. Packed as
///
///     | the bias of every panel | panel 0: scales, offsets, scales, offsets ... then its rows of codes | panel 1 ...
class WeightOnlyGemm final : public FloatGemm {
 public:
  WeightOnlyGemm(const Dispatch& dispatch, const Shape& shape, const Blocks& blocks)
      : FloatGemm(dispatch, shape),
        bits_(blocks.bits),
        block_rows_(blocks.rows),
        blocks_(ceil_div(panels.padded_k(), blocks.rows)) {}

  int64_t packed_bytes() const override { return offset_of_slot(panels.slots()); }

  void pack(const Weights& weights, std::byte* packed) const override {
    const Blocks blocks = weights.blocks().value();
    const int64_t depth = panels.padded_k();
    std::memset(packed, 0, packed_bytes());
    panels.for_each(weights, 0, [&](const Panel& panel, std::byte* /*scratch*/) {
      pack_bias(weights, panel, packed);
      float* parameters = floats_at(packed + offset_of_slot(panel.first_slot));
      auto* out = reinterpret_cast<uint8_t*>(parameters + 2 * blocks_ * panel.width);
      const auto codes = weights.temporary<uint8_t>(panel.columns.size() * depth);
      weights.read_codes(panel.columns, codes.data());
      for (int64_t c = 0; c < panel.columns.size(); ++c) {
        for (int64_t block = 0; block < blocks_; ++block) {
          const size_t index = blocks.index(panel.columns.begin + c, block, depth);
          const float scale = parameters[2 * block * panel.width + c] = blocks.scales[index];
          parameters[(2 * block + 1) * panel.width + c] =
              static_cast<float>(blocks.lowest - blocks.zero_points[index]) * scale;
        }
        for (int64_t k = 0; k < depth; ++k) {
          const int64_t value = codes[c * depth + k];
          out[(bits_ == 4 ? k / 2 : k) * panel.width + c] |= bits_ == 4 ? value << (k % 2 * 4) : value;
        }
      }
    });
  }

  int64_t scratch_bytes() const override { return kRowsAtOnce * panels.widest() * 4; }

  void multiply(const std::byte* packed, const Panel& panel, Operands& operands, std::byte* scratch) const override {
    const float* parameters = floats_at(packed + offset_of_slot(panel.first_slot));
    const simd::NarrowPanel narrow{reinterpret_cast<const uint8_t*>(parameters + 2 * blocks_ * panel.width), bits_,
                                   panel.width, parameters, block_rows_};
    sum_in_pieces(packed, panel, operands, kRowsAtOnce, [&](Operands& piece, int64_t first, int64_t count) {
      dispatch.moves().widen_panel(narrow, first, count, floats_at(scratch));
      piece.b = scratch;
      piece.b_end = nullptr;
    });
  }

 private:
  /// As many as the first-level cache holds with room to spare.
  static constexpr int64_t kRowsAtOnce = 64;

  int64_t offset_of_slot(int64_t slot) const {
    return panels.slots() * 4 + slot * (blocks_ * 8 + ceil_div(panels.padded_k() * bits_, 8));
  }

  int bits_;
  int64_t block_rows_;
  int64_t blocks_;
};

}  // namespace

std::unique_ptr<const Gemm> make_float_gemm(const Library& library, const Types& types, const Shape& shape,
                                            const Weights* weights) {
  if (const std::optional<Blocks> blocks = weights ? weights->blocks() : std::nullopt) {
    return std::make_unique<WeightOnlyGemm>(library.floats(), shape, *blocks);
  }
  const Dispatch& dispatch = Gemm::dispatch_for(library, types, shape.run);
  if (dispatch.format().a != Number::Float) return std::make_unique<HalfGemm>(dispatch, shape, types);
  if (const Number stored = weights ? weights->float_type() : Number::Float; stored != Number::Float) {
    return std::make_unique<NarrowWeightsGemm>(dispatch, *library.find(Number::Float, stored), shape);
  }
  return std::make_unique<FloatGemm>(dispatch, shape);
}

}  // namespace ferrule::gemm
