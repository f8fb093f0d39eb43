#include "files/png_reader.h"

#include <array>
#include <cstdio>

#include "files/kinds.h"
#include "files/pixels.h"
#include "terminal/describe.h"

#if FERRULE_WITH_PNG
#include <png.h>

namespace ferrule::cli {
namespace {

/// libpng's simpler interface would correct the gamma, which the pipelines that models are trained on do not.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes) : rest_(bytes) {
    png = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, leave, [](png_structp, const char*) {});
    info = png_create_info_struct(png);
    if (!info) throw std::bad_alloc();
    png_set_read_fn(png, this, read);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  /// libpng leaves a failing call by longjmp, so `calls` must own nothing that has a destructor.
  template <class Calls>
  void call(Calls calls) {
    if (setjmp(png_jmpbuf(png)) == 0) return calls();  // NOLINT(modernize-avoid-setjmp-longjmp)
    fail("cannot decode the image: {}", message_.data());
  }

  png_structp png = nullptr;
  png_infop info = nullptr;

 private:
  static void leave(png_structp png, const char* message) {
    auto& kept = static_cast<PngReader*>(png_get_error_ptr(png))->message_;
    std::snprintf(kept.data(), kept.size(), "%s", message);
    png_longjmp(png, 1);
  }
  static void read(png_structp png, uint8_t* to, size_t count) {
    std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "it is truncated");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), count));
  }

  std::string_view rest_;
  std::array<char, 200> message_{};
};

}  // namespace

Tensor decode_png(std::string_view bytes, int64_t most_pixels) {
  PngReader reader(bytes);
  png_structp png = reader.png;
  reader.call([&] {
    // Texts and profiles are not needed, and each may claim gigabytes.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png, reader.info);
    png_set_expand(png);
    png_set_swap(png);
    png_set_interlace_handling(png);
    png_read_update_info(png, reader.info);
  });
  const int64_t height = png_get_image_height(png, reader.info);
  const int64_t width = png_get_image_width(png, reader.info);
  check_pixel_count(height, width, most_pixels);
  const ElementType type = png_get_bit_depth(png, reader.info) == 16 ? kDeepPixel : DataType::UInt8;
  Tensor pixels(type, {height, width, png_get_channels(png, reader.info)});

  std::vector<uint8_t*> rows(height);
  for (int64_t y = 0; y < height; ++y) rows[y] = pixels.data<uint8_t>() + y * png_get_rowbytes(png, reader.info);
  reader.call([&] { png_read_image(png, rows.data()); });
  return pixels;
}

#else

namespace ferrule::cli {

Tensor decode_png(std::string_view /*bytes*/, int64_t /*most_pixels*/) { fail_for_lack_of("libpng", "PNG"); }

#endif

}  // namespace ferrule::cli
