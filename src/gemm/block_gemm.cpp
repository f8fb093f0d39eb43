#include "gemm/block_gemm.h"

#include <bit>
#include <cstring>

#include "base/half.h"

namespace ferrule::gemm {
namespace {

/// The narrowest type that holds every scale exactly. Most models were trained in one of 16 bits.
Number type_for(std::span<const float> scales) {
  const auto is_bfloat16 = [](float x) { return (std::bit_cast<uint32_t>(x) & 0xFFFF) == 0; };
  const auto is_float16 = [](float x) { return float16_to_float(to_float16(x)) == x; };
  if (std::ranges::all_of(scales, is_bfloat16)) return Number::BFloat16;
  return std::ranges::all_of(scales, is_float16) ? Number::Float16 : Number::Float;
}

void write_scale(float scale, Number type, std::byte* to) {
  const uint16_t half = type == Number::Float16 ? to_float16(scale) : to_bfloat16(scale);
  if (type == Number::Float) {
    std::memcpy(to, &scale, 4);
  } else {
    std::memcpy(to, &half, 2);
  }
}

float read_scale(const std::byte* from, Number type) {
  if (type == Number::Float) return *floats_at(from);
  const uint16_t half = *reinterpret_cast<const uint16_t*>(from);
  return type == Number::Float16 ? float16_to_float(half) : bfloat16_to_float(half);
}

BlockFormat format_for(const Blocks& blocks, int64_t groups) {
  const int32_t first = blocks.zero_points[0];
  return {.bits = blocks.bits,
          .groups_in_block = std::min(ceil_div(blocks.rows, kGroup), groups),
          .scales = type_for(blocks.scales),
          .has_zero_points = std::ranges::count(blocks.zero_points, first) != std::ssize(blocks.zero_points),
          .zero_point = static_cast<uint8_t>(first - blocks.lowest)};
}

}  // namespace

BlockGemm::BlockGemm(const Dispatch& dispatch, int64_t n, const Weights& weights)
    : dispatch(dispatch),
      panels(dispatch, {1, n, 1, weights.k}),
      groups_(ceil_div(weights.k, kGroup)),
      format_(format_for(weights.blocks().value(), groups_)),
      blocks_(ceil_div(groups_, format_.groups_in_block)),
      panel_bytes_(blocks_ * header_bytes() + groups_ * group_bytes()) {}

void BlockGemm::pack(const Weights& weights, std::byte* packed) const {
  const Blocks blocks = weights.blocks().value();
  std::memset(packed, 0, offset_of_panel(0));
  std::ranges::copy(weights.real_bias, floats_at(packed));
  // The last group of a column reads on into the next column's codes, which meet zeros in A.
  const int64_t code_bytes = width() * weights.k + kGroup;
  panels.for_each(weights, code_bytes, [&](const Panel& panel, std::byte* scratch) {
    auto* codes = reinterpret_cast<uint8_t*>(scratch);
    weights.read_codes(panel.columns, codes);
    std::fill_n(codes + panel.columns.size() * weights.k, kGroup, 0);
    std::byte* out = packed + offset_of_panel(panel.columns.begin / width());
    if (panel.columns.size() < width()) std::memset(out, 0, panel_bytes_);
    for (int64_t c = panel.columns.begin; c < panel.columns.end; ++c, codes += weights.k) {
      pack_column(blocks, c, codes, out);
    }
  });
}

void BlockGemm::pack_column(const Blocks& blocks, int64_t column, const uint8_t* codes, std::byte* panel) const {
  const int64_t lane = column % width();
  const int64_t scale_size = size_of(format_.scales);
  const int64_t word_stride = width() * 4;
  const bool are_nibbles = format_.bits == 4;
  size_t index = blocks.index(column, 0, panels.shape.run);
  for (int64_t block = 0; block < blocks_; ++block, ++index) {
    std::byte* out = panel + offset_of_block(block);
    write_scale(blocks.scales[index], format_.scales, out + lane * scale_size);
    if (format_.has_zero_points) {
      out[width() * scale_size + lane] = static_cast<std::byte>(blocks.zero_points[index] - blocks.lowest);
    }
    out += header_bytes() + lane * 4;
    const int64_t groups = std::min(format_.groups_in_block, groups_ - block * format_.groups_in_block);
    for (const uint8_t* end = codes + groups * kGroup; codes != end; codes += are_nibbles ? 8 : 4, out += word_stride) {
      std::array<uint32_t, 2> quads{};
      std::memcpy(&quads[0], codes, 4);
      if (are_nibbles) std::memcpy(&quads[1], codes + 4, 4);
      const uint32_t word = quads[0] | quads[1] << 4;
      std::memcpy(out, &word, 4);
    }
  }
}

void BlockGemm::read_column(const std::byte* packed, int64_t column, float* out) const {
  const std::byte* panel = packed + offset_of_panel(column / width());
  const int64_t lane = column % width();
  const int64_t scale_size = size_of(format_.scales);
  const int64_t rows = format_.groups_in_block * kGroup;
  for (int64_t block = 0; block < blocks_; ++block) {
    const std::byte* header = panel + offset_of_block(block);
    const float scale = read_scale(header + lane * scale_size, format_.scales);
    const int zero_point =
        format_.has_zero_points ? static_cast<int>(header[width() * scale_size + lane]) : format_.zero_point;
    const std::byte* codes = header + header_bytes() + lane * 4;
    for (int64_t k = 0, count = std::min(rows, panels.shape.run - block * rows); k < count; ++k) {
      const auto byte = static_cast<int>(codes[k * format_.bits / 32 * width() * 4 + k % 4]);
      const int code = format_.bits == 4 ? byte >> (k & 4) & 15 : byte;
      *out++ = static_cast<float>(code - zero_point) * scale;
    }
  }
}

void BlockGemm::pack_a(Source from, int64_t rows, std::byte* to) const {
  dispatch.fastest().routines->narrow(from, {to, a_row_bytes()}, rows, panels.shape.run);
}

void BlockGemm::multiply(const std::byte* packed, Range some, const std::byte* a, int64_t m, Source addend,
                         const OutputStage& output_stage, Target c) const {
  Operands operands{.a = {a, a_row_bytes(), a_run_bytes()},
                    .m = m,
                    .addend = addend,
                    .output_stage = output_stage,
                    .c = c,
                    .blocks = &format_};
  for (int64_t p = some.begin; p < some.end; ++p) {
    operands.n = columns_of({p, p + 1}).size();
    operands.b = packed + offset_of_panel(p);
    operands.bias = floats_at(packed) + p * width();
    dispatch.run(operands);
    operands.c.data += width() * 4;
    if (addend.data) operands.addend.data += width() * 4;
  }
}

}  // namespace ferrule::gemm
