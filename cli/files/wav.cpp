// A WAV file is a 12-byte header and then chunks, each with a 4-letter name, a length, and its content padded to an
// even length. "fmt " describes the samples in "data".

#include "files/wav.h"

#include <bit>
#include <cmath>

#include "files/bytes.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

constexpr uint64_t kIntegers = 1;
constexpr uint64_t kFloats = 3;
constexpr uint64_t kExtensible = 0xFFFE;
/// What programs state as the length when they write to a pipe: about 2 or 4 GiB.
constexpr uint64_t kUnknownLength = 0x7FFF0000;

struct Format {
  uint64_t encoding;
  size_t channels;
  int64_t rate;
  size_t sample_bytes;
};

std::string_view find_chunk(std::string_view bytes, std::string_view name) {
  for (uint64_t at = 12; at + 8 <= bytes.size();) {
    const uint64_t length = integer_at(bytes, at + 4, 4);
    if (bytes.substr(at, 4) == name) {
      const std::string_view content = bytes.substr(at + 8, length);
      if (content.size() < length && length < kUnknownLength) fail("the sound is truncated");
      return content;
    }
    at += 8 + length + length % 2;
  }
  fail("the sound has no '{}' chunk", name);
}

Format parse_format(std::string_view chunk) {
  const uint64_t tag = integer_at(chunk, 0, 2);
  const Format format{.encoding = tag == kExtensible ? integer_at(chunk, 24, 2) : tag,
                      .channels = static_cast<size_t>(integer_at(chunk, 2, 2)),
                      .rate = static_cast<int64_t>(integer_at(chunk, 4, 4)),
                      .sample_bytes = static_cast<size_t>(integer_at(chunk, 14, 2) + 7) / 8};
  if (format.encoding != kIntegers && format.encoding != kFloats) {
    fail("the sound is compressed, with encoding {}; save it as PCM", format.encoding);
  }
  const size_t width = format.sample_bytes;
  const bool known_width = format.encoding == kFloats ? width == 4 || width == 8 : width >= 1 && width <= 4;
  if (!known_width || format.channels == 0 || format.rate == 0 || integer_at(chunk, 12, 2) != width * format.channels) {
    fail("the sound's format makes no sense: {} channel(s) of {} bits at {} Hz", format.channels, 8 * width,
         format.rate);
  }
  return format;
}

double sample_of(uint64_t bits, const Format& format) {
  if (format.encoding == kFloats) {
    return format.sample_bytes == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : std::bit_cast<double>(bits);
  }
  // Only 8-bit samples are unsigned.
  if (format.sample_bytes == 1) return (static_cast<double>(bits) - 128) / 128;
  return std::ldexp(static_cast<int32_t>(bits << (32 - 8 * format.sample_bytes)), -31);
}

}  // namespace

bool is_wav(std::string_view bytes) {
  return bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WAVE";
}

Sound decode_wav(std::string_view bytes) {
  const Format format = parse_format(find_chunk(bytes, "fmt "));
  const std::string_view data = find_chunk(bytes, "data");
  Sound sound{std::vector<float>(data.size() / format.sample_bytes / format.channels), format.rate};
  if (sound.samples.empty()) fail("the sound has no samples");
  size_t at = 0;
  for (float& sample : sound.samples) {
    double sum = 0;
    for (size_t channel = 0; channel < format.channels; ++channel, at += format.sample_bytes) {
      sum += sample_of(integer_at(data, at, format.sample_bytes), format);
    }
    sample = static_cast<float>(sum / static_cast<double>(format.channels));
  }
  return sound;
}

}  // namespace ferrule::cli
