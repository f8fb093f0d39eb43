#include "files/pixels.h"

#include <climits>

#include "conversion.h"
#include "files/jpeg_reader.h"
#include "files/kinds.h"
#include "files/orientation.h"
#include "files/png_reader.h"
#include "files/tiff_reader.h"
#include "terminal/describe.h"

#if FERRULE_WITH_WEBP
#include <webp/decode.h>
#endif

#define STB_IMAGE_IMPLEMENTATION
// On a damaged file, its JPEG decoder overruns a table, and its PNG decoder allocates whatever is claimed.
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#include <stb_image.h>

#define STB_IMAGE_RESIZE_IMPLEMENTATION
// It asserts that a filter's weights add up to about 1, which at some ratios holds only after it has normalised them.
#define STBIR_ASSERT(condition) static_cast<void>(sizeof(condition))
#include <stb_image_resize.h>

namespace ferrule::cli {
namespace {

/// stb makes up zeros for bytes that are missing, and so would decode a truncated BMP file without a word.
struct Reader {
  std::string_view rest;
  bool ran_out = false;

  static int read(void* self, char* to, int count) {
    auto& reader = *static_cast<Reader*>(self);
    reader.ran_out |= reader.rest.empty();
    const size_t copied = reader.rest.copy(to, count);
    reader.rest.remove_prefix(copied);
    return static_cast<int>(copied);
  }
  static void skip(void* self, int count) {
    std::string_view& rest = static_cast<Reader*>(self)->rest;
    rest = rest.substr(std::min(static_cast<size_t>(count), rest.size()));
  }
  static int at_end(void* self) { return static_cast<Reader*>(self)->rest.empty() ? 1 : 0; }
};

/// Of a GIF, the first frame.
Tensor decode_with_stb(std::string_view bytes, int64_t channels, int64_t most_pixels) {
  const stbi_io_callbacks callbacks{Reader::read, Reader::skip, Reader::at_end};
  Reader reader{bytes};
  int width = 0;
  int height = 0;
  if (stbi_info_from_callbacks(&callbacks, &reader, &width, &height, nullptr))
    check_pixel_count(std::abs(int64_t{height}), width, most_pixels);
  reader = {bytes};
  const std::shared_ptr<void> memory(
      stbi_load_from_callbacks(&callbacks, &reader, &width, &height, nullptr, static_cast<int>(channels)),
      stbi_image_free);
  if (reader.ran_out) fail("the image is truncated");
  if (!memory) fail("cannot decode the image: {}", stbi_failure_reason() ? stbi_failure_reason() : "it is corrupt");
  if (width <= 0 || height <= 0) fail("the image has no pixels");
  return {DataType::UInt8, {height, width, channels}, memory.get(), memory};
}

Tensor decode_webp([[maybe_unused]] std::string_view bytes, [[maybe_unused]] int64_t most_pixels) {
#if FERRULE_WITH_WEBP
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(data, bytes.size(), &features) != VP8_STATUS_OK) fail("cannot decode the image: it is corrupt");
  if (features.has_animation) fail("the image is an animation: save one of its frames");
  check_pixel_count(features.height, features.width, most_pixels);
  Tensor pixels(DataType::UInt8, {features.height, features.width, 4});
  if (!WebPDecodeRGBAInto(data, bytes.size(), pixels.data<uint8_t>(), pixels.byte_size(), features.width * 4)) {
    fail("cannot decode the image: it is truncated or corrupt");
  }
  return pixels;
#else
  fail_for_lack_of("libwebp", "WebP");
#endif
}

/// With stb's weights, so that the format does not change the grey.
template <class Sample>
void write_luma(const Tensor& colors, const Tensor& grey) {
  const Sample* rgb = colors.data<Sample>();
  for (Sample& pixel : std::span(grey.data<Sample>(), grey.size())) {
    pixel = static_cast<Sample>((rgb[0] * 77 + rgb[1] * 150 + rgb[2] * 29) >> 8);
    rgb += colors.shape()[2];
  }
}

}  // namespace

void check_pixel_count(int64_t height, int64_t width, int64_t most) {
  if (height <= 0 || width <= 0) fail("the image has no pixels");
  if (height > most / width) fail("the image is too large, at {}x{} pixels", width, height);
}

Tensor with_channels(const Tensor& pixels, int64_t channels) {
  const int64_t own = pixels.shape()[2];
  if (own == channels) return pixels;
  const Tensor result(pixels.type(), {pixels.shape()[0], pixels.shape()[1], channels});
  const Tensor colors = result.slice(2, 0, std::min<int64_t>(channels, 3));
  if (channels == 1 && own >= 3) {
    (pixels.type() == DataType::UInt8 ? write_luma<uint8_t> : write_luma<uint16_t>)(pixels.contiguous(), result);
  } else {
    copy(pixels.slice(2, 0, own < 3 ? 1 : 3).broadcast(colors.shape()), colors);
  }
  if (channels == 4) {
    const Tensor alpha = result.slice(2, 3, 1);
    copy(own == 2 ? pixels.slice(2, 1, 1) : filled(pixels.type(), {}, 255).broadcast(alpha.shape()), alpha);
  }
  return result;
}

Tensor decode_pixels(std::string_view bytes, int64_t channels, int64_t most_pixels) {
  const std::string_view format = format_of(bytes).name;
  Tensor pixels = format == "TIFF"   ? decode_tiff(bytes, most_pixels)
                  : format == "JPEG" ? decode_jpeg(bytes, channels == 1, most_pixels)
                  : format == "PNG"  ? decode_png(bytes, most_pixels)
                  : format == "WebP" ? decode_webp(bytes, most_pixels)
                                     : decode_with_stb(bytes, channels, most_pixels);
  if (format == "JPEG" || format == "PNG" || format == "WebP") pixels = upright(pixels, exif_orientation(bytes));
  pixels = with_channels(pixels, channels);
  return converted(pixels, pixels.type() == DataType::UInt8 ? DataType::UInt8 : DataType::Float32);
}

Tensor resize_pixels(const Tensor& pixels, int64_t height, int64_t width) {
  const Shape shape{height, width, pixels.shape()[2]};
  if (shape == pixels.shape()) return pixels;
  const int64_t count = element_count(shape);
  if (count == 0 || count > INT_MAX / int64_t{sizeof(float)}) fail("cannot resize an image to {}x{}", height, width);

  const Tensor source = pixels.contiguous();
  Tensor resized(pixels.type(), shape);
  const auto size = [](const Tensor& image, size_t axis) { return static_cast<int>(image.shape()[axis]); };
  // Bilinear with antialiasing, on the stored values: what training pipelines usually do.
  if (!stbir_resize(source.data(), size(source, 1), size(source, 0), 0, resized.data(), size(resized, 1),
                    size(resized, 0), 0, pixels.type() == DataType::UInt8 ? STBIR_TYPE_UINT8 : STBIR_TYPE_FLOAT,
                    size(pixels, 2), STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, STBIR_EDGE_CLAMP,
                    STBIR_FILTER_TRIANGLE, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr)) {
    throw std::bad_alloc();
  }
  return resized;
}

}  // namespace ferrule::cli
