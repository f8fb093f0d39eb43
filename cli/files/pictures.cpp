#include "files/pictures.h"

#include "files/files.h"
#include "files/kinds.h"
#include "terminal/describe.h"

#if FERRULE_WITH_PNG
#include <png.h>
#endif

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

namespace ferrule::cli {
namespace {

constexpr int kJpegQuality = 92;

bool names_jpeg(const std::string& path) { return extension_of(path) == ".jpg" || extension_of(path) == ".jpeg"; }

std::string encode(const Tensor& pixels, bool jpeg) {
  std::string bytes;
  const auto append = [](void* to, void* piece, int size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(piece), size);
  };
  const auto height = static_cast<int>(pixels.shape()[0]);
  const auto width = static_cast<int>(pixels.shape()[1]);
  const int done = jpeg ? stbi_write_jpg_to_func(append, &bytes, width, height, 3, pixels.data(), kJpegQuality)
                        : stbi_write_png_to_func(append, &bytes, width, height, 3, pixels.data(), 0);
  if (done == 0) throw std::bad_alloc();
  return bytes;
}

}  // namespace

bool names_png(const std::string& path) { return extension_of(path) == ".png"; }
bool names_picture(const std::string& path) { return names_png(path) || names_jpeg(path); }

void write_picture(const std::string& path, const Tensor& pixels) {
  write_file(path, {encode(pixels, names_jpeg(path))});
}

#if FERRULE_WITH_PNG
void write_indexed_png(const std::string& path, const Tensor& indices, std::span<const Color> palette) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(indices.shape()[1]),
                  .height = static_cast<png_uint_32>(indices.shape()[0]),
                  .format = PNG_FORMAT_RGB_COLORMAP,
                  .colormap_entries = static_cast<png_uint_32>(palette.size())};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (!png_image_write_to_memory(&image, bytes.data(), &size, 0, indices.data(), 0, palette.data())) {
    fail("cannot encode {}: {}", path, image.message);
  }
  write_file(path, {std::string_view(bytes).substr(0, size)});
}
#else
void write_indexed_png(const std::string& /*path*/, const Tensor& /*indices*/, std::span<const Color> /*palette*/) {
  fail_for_lack_of("libpng", "a PNG file with a palette");
}
#endif

}  // namespace ferrule::cli
