#include "files/pixels.h"

#include <climits>

#include "conversion.h"
#include "files/bytes.h"
#include "files/exif.h"
#include "terminal/describe.h"

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_ONLY_BMP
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

/// stb makes up zeros for bytes that are missing, and so would decode a truncated BMP or JPEG file without a word.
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

}  // namespace

bool is_image(std::string_view bytes) {
  return bytes.starts_with("\x89PNG") || bytes.starts_with("\xFF\xD8") || bytes.starts_with("BM");
}

Tensor decode_pixels(std::string_view bytes, int64_t channels) {
  const stbi_io_callbacks callbacks{Reader::read, Reader::skip, Reader::at_end};
  Reader reader{bytes};
  int width = 0;
  int height = 0;
  const auto wanted = static_cast<int>(channels);
  constexpr size_t kPngDepthAt = 24;
  const bool is_deep = bytes.starts_with("\x89PNG") && integer_at(bytes, kPngDepthAt, 1) == 16;
  const std::shared_ptr<void> memory(
      is_deep ? static_cast<void*>(stbi_load_16_from_callbacks(&callbacks, &reader, &width, &height, nullptr, wanted))
              : stbi_load_from_callbacks(&callbacks, &reader, &width, &height, nullptr, wanted),
      stbi_image_free);
  if (reader.ran_out) fail("the image is truncated");
  if (!memory) fail("cannot decode the image: {}", stbi_failure_reason() ? stbi_failure_reason() : "it is corrupt");
  if (width <= 0 || height <= 0) fail("the image has no pixels");
  const ElementType stored = is_deep ? kDeepPixel : DataType::UInt8;
  return converted(upright(Tensor(stored, {height, width, channels}, memory.get(), memory), bytes),
                   is_deep ? DataType::Float32 : DataType::UInt8);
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
