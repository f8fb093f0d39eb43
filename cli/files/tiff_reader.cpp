#include "files/tiff_reader.h"

#include "files/kinds.h"

#if FERRULE_WITH_TIFF
#include <tiffio.h>

#include <array>
#include <cstdio>

#include "files/orientation.h"
#include "files/pixels.h"
#include "terminal/describe.h"
#endif

namespace ferrule::cli {

#if FERRULE_WITH_TIFF
namespace {

/// The bytes as libtiff reads them, and its first complaint about them.
struct Source {
  std::string_view bytes;
  uint64_t position = 0;
  std::array<char, 256> error{};

  static Source& of(thandle_t self) { return *static_cast<Source*>(self); }
  static tmsize_t read(thandle_t self, void* to, tmsize_t count) {
    Source& source = of(self);
    const size_t copied =
        source.position < source.bytes.size() ? source.bytes.copy(static_cast<char*>(to), count, source.position) : 0;
    source.position += copied;
    return static_cast<tmsize_t>(copied);
  }
  static toff_t seek(thandle_t self, toff_t offset, int whence) {
    return of(self).position = offset + (whence == SEEK_SET ? 0 : whence == SEEK_CUR ? of(self).position : size(self));
  }
  static toff_t size(thandle_t self) { return of(self).bytes.size(); }
  static int close(thandle_t /*self*/) { return 0; }
  static void note(thandle_t self, const char* /*part*/, const char* format, va_list arguments) {
    if (self && of(self).error[0] == 0) std::vsnprintf(of(self).error.data(), of(self).error.size(), format, arguments);
  }
};

template <class T>
T field(TIFF* file, ttag_t tag) {
  T value = 0;
  TIFFGetFieldDefaulted(file, tag, &value);
  return value;
}

/// Grey or RGB samples of 8 or 16 bits, in rows. No tensor if the file has another form.
Tensor room_for_plain_samples(TIFF* file, int64_t height, int64_t width) {
  const auto bits = field<uint16_t>(file, TIFFTAG_BITSPERSAMPLE);
  const auto channels = field<uint16_t>(file, TIFFTAG_SAMPLESPERPIXEL);
  const bool is_plain =
      !TIFFIsTiled(file) && (bits == 8 || bits == 16) && channels >= 1 && channels <= 4 &&
      field<uint16_t>(file, TIFFTAG_PHOTOMETRIC) == (channels < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB) &&
      TIFFScanlineSize(file) == width * channels * bits / 8;
  return is_plain ? Tensor(bits == 8 ? DataType::UInt8 : kDeepPixel, {height, width, channels}) : Tensor();
}

}  // namespace

Tensor decode_tiff(std::string_view bytes, int64_t most_pixels) {
  TIFFSetWarningHandler(nullptr);
  TIFFSetErrorHandler(nullptr);
  TIFFSetErrorHandlerExt(Source::note);
  Source source{bytes};
  const std::unique_ptr<TIFF, void (*)(TIFF*)> owner(
      TIFFClientOpen("TIFF", "rm", &source, Source::read, Source::read, Source::seek, Source::close, Source::size,
                     nullptr, nullptr),
      TIFFClose);
  const auto check = [&](bool is_fine) {
    if (!is_fine) fail("cannot decode the image: {}", source.error[0] ? source.error.data() : "it is corrupt");
  };
  TIFF* file = owner.get();
  check(file != nullptr);
  const auto width = field<uint32_t>(file, TIFFTAG_IMAGEWIDTH);
  const auto height = field<uint32_t>(file, TIFFTAG_IMAGELENGTH);
  check_pixel_count(height, width, most_pixels);
  // libtiff makes room for a whole strip or tile, whose size the file states.
  check((TIFFIsTiled(file) ? TIFFTileSize64(file) : TIFFStripSize64(file)) <= 8 * static_cast<uint64_t>(most_pixels));
  if (field<uint16_t>(file, TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT) {
    fail("the image holds floats or signed numbers, whose range it does not say: save it as a .npy file");
  }
  const auto orientation = field<uint16_t>(file, TIFFTAG_ORIENTATION);

  Tensor pixels = room_for_plain_samples(file, height, width);
  for (uint32_t row = 0; pixels && row < height; ++row)
    check(TIFFReadScanline(file, pixels.slice(0, row, 1).data(), row, 0) == 1);
  if (!pixels) {
    pixels = Tensor(DataType::UInt8, {height, width, 4});
    // Asked for the file's own orientation, libtiff leaves the pixels in their order.
    check(TIFFReadRGBAImageOriented(file, width, height, pixels.data<uint32_t>(), orientation, 1) == 1);
  }
  return upright(pixels, orientation);
}

#else

Tensor decode_tiff(std::string_view /*bytes*/, int64_t /*most_pixels*/) { fail_for_lack_of("libtiff", "TIFF"); }

#endif

}  // namespace ferrule::cli
