#include "ops/gguf.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/half.h"
#include "graph/define_op.h"

// The layouts are those of ONNX's "DequantizePacked decoding specification". Offsets are in bytes.
namespace ferrule {
namespace {

struct Block {
  const uint8_t* bytes;

  template <class T>
  T at(int offset) const {
    T value;
    std::memcpy(&value, bytes + offset, sizeof(T));
    return value;
  }
  float half(int offset) const { return float16_to_float(at<uint16_t>(offset)); }
  /// Field `i` of an array that is stored in planes: each `run` bytes hold `run` fields in their lowest `bits` bits,
  /// the next `run` fields in the bits above those, and so on.
  int field(int offset, int bits, int run, int i) const {
    const int in_a_run = run * 8 / bits;
    return bytes[offset + i / in_a_run * run + i % run] >> (i % in_a_run / run * bits) & ((1 << bits) - 1);
  }
  int five_bits(int offset, int i) const { return field(offset + 4, 4, 16, i) | field(offset, 1, 1, i) << 4; }
};

float times(float scale, int number) { return scale * static_cast<float>(number); }

/// q4_k and q5_k have a scale and a minimum of 6 bits for each 32 elements, in the 12 bytes from offset 4.
float with_six_bit_scales(Block b, int i, int code) {
  const int part = i / 32;
  const auto six_bits = [&](int which) {
    const int own = b.bytes[4 + 4 * which + part % 4];
    return part < 4 ? own & 63 : b.field(12, 4, 4, 4 * which + part % 4) | own >> 6 << 4;
  };
  return times(times(b.half(0), six_bits(0)), code) - times(b.half(2), six_bits(1));
}

/// A byte holds up to five digits of base 3, as a fraction of 256.
int ternary_digit(Block b, int i) {
  const auto [first, offset, run] = i < 160   ? std::array{0, 0, 32}
                                    : i < 240 ? std::array{160, 32, 16}
                                              : std::array{240, 48, 4};
  uint8_t fraction = b.bytes[offset + (i - first) % run];
  for (int digit = 0; digit < (i - first) / run; ++digit) fraction *= 3;
  return fraction * 3 / 256;
}

constexpr int kNonLinearLevels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

/// Twice the value of a 4-bit float with two bits of exponent.
int doubled_float4(int code) {
  constexpr int kMagnitudes[] = {0, 1, 2, 3, 4, 6, 8, 12};
  return code < 8 ? kMagnitudes[code] : -kMagnitudes[code - 8];
}

/// Half the value of an unsigned 8-bit float with four bits of exponent, whose NaN counts as 0.
float halved_float8(int code) {
  const int exponent = code >> 3 & 15;
  if (code == 127) return 0;
  return std::ldexp(static_cast<float>((code & 7) + (exponent > 0 ? 8 : 0)), std::max(exponent, 1) - 11);
}

struct Format {
  std::string_view name;
  int elements;
  int bytes;
  float (*element)(Block b, int i);
};

constexpr Format kFormats[] = {
    {"q1_0", 128, 18, [](Block b, int i) { return times(b.half(0), b.field(2, 1, 1, i) * 2 - 1); }},
    {"q2_0", 64, 18, [](Block b, int i) { return times(b.half(0), b.field(2, 2, 1, i) - 1); }},
    {"q4_0", 32, 18, [](Block b, int i) { return times(b.half(0), b.field(2, 4, 16, i) - 8); }},
    {"q4_1", 32, 20, [](Block b, int i) { return times(b.half(0), b.field(4, 4, 16, i)) + b.half(2); }},
    {"q5_0", 32, 22, [](Block b, int i) { return times(b.half(0), b.five_bits(2, i) - 16); }},
    {"q5_1", 32, 24, [](Block b, int i) { return times(b.half(0), b.five_bits(4, i)) + b.half(2); }},
    {"q8_0", 32, 34, [](Block b, int i) { return times(b.half(0), b.at<int8_t>(2 + i)); }},
    {"q8_1", 32, 36, [](Block b, int i) { return times(b.half(0), b.at<int8_t>(4 + i)); }},
    {"q2_k", 256, 84,
     [](Block b, int i) {
       const int scales = b.bytes[i / 16];
       return times(times(b.half(80), scales & 15), b.field(16, 2, 32, i)) - times(b.half(82), scales >> 4);
     }},
    {"q3_k", 256, 110,
     [](Block b, int i) {
       const int scale = b.field(96, 4, 8, i / 16) | b.field(104, 2, 4, i / 16) << 4;
       return times(times(b.half(108), scale - 32), (b.field(32, 2, 32, i) | b.field(0, 1, 32, i) << 2) - 4);
     }},
    {"q4_k", 256, 144, [](Block b, int i) { return with_six_bit_scales(b, i, b.field(16, 4, 32, i)); }},
    {"q5_k", 256, 176,
     [](Block b, int i) { return with_six_bit_scales(b, i, b.field(48, 4, 32, i) | b.field(16, 1, 32, i) << 4); }},
    {"q6_k", 256, 210,
     [](Block b, int i) {
       const int code = b.field(0, 4, 64, i) | b.field(128, 2, 32, i) << 4;
       return times(times(b.half(208), b.at<int8_t>(192 + i / 16)), code - 32);
     }},
    {"q8_k", 256, 292, [](Block b, int i) { return times(b.at<float>(0), b.at<int8_t>(4 + i)); }},
    {"iq4_nl", 32, 18, [](Block b, int i) { return times(b.half(0), kNonLinearLevels[b.field(2, 4, 16, i)]); }},
    {"iq4_xs", 256, 136,
     [](Block b, int i) {
       const int scale = b.field(4, 4, 1, i / 32) | b.field(2, 2, 1, i / 32) << 4;
       return times(times(b.half(0), scale - 32), kNonLinearLevels[b.field(8, 4, 16, i)]);
     }},
    {"tq1_0", 256, 54, [](Block b, int i) { return times(b.half(52), ternary_digit(b, i) - 1); }},
    {"tq2_0", 256, 66, [](Block b, int i) { return times(b.half(64), b.field(0, 2, 32, i) - 1); }},
    {"mxfp4", 32, 17,
     [](Block b, int i) { return times(std::ldexp(1.0F, b.bytes[0] - 128), doubled_float4(b.field(1, 4, 16, i))); }},
    {"nvfp4", 64, 36,
     [](Block b, int i) { return times(halved_float8(b.bytes[i / 16]), doubled_float4(b.field(4, 4, 8, i))); }},
};

const Format* find_format(std::string_view name) {
  const Format* found = std::ranges::find(kFormats, name, &Format::name);
  return found == std::end(kFormats) ? nullptr : found;
}

}  // namespace

int64_t gguf_block_elements(std::string_view format) { return find_format(format) ? find_format(format)->elements : 0; }

void DecodeGguf::infer(Inference& in) const {
  const Format* known = find_format(format);
  require(known, "the format '", format, "' is not supported");
  const TensorInfo& x = in.input(0);
  require(x.type == DataType::UInt8 && x.rank() == 1, "the blocks must be a vector of uint8");
  const Dim blocks = x.shape[0] / known->bytes;
  require(!conflict(blocks * known->bytes, x.shape[0]), x.shape[0], " bytes are not whole blocks of ", known->bytes);
  in.output(DataType::Float32, {blocks * known->elements});
}

void DecodeGguf::evaluate(const Evaluation& io) const {
  const Format& known = *find_format(format);
  const Tensor x = io.input(0).contiguous();
  auto* out = io.output().data<float>();
  for (int64_t offset = 0; offset < x.size(); offset += known.bytes) {
    for (int i = 0; i < known.elements; ++i) *out++ = known.element({x.data<const uint8_t>() + offset}, i);
  }
}

FERRULE_DEFINE_OP(DecodeGguf);

}  // namespace ferrule
