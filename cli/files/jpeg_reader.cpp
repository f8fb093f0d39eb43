#include "files/jpeg_reader.h"

#include <csetjmp>
#include <cstdio>

#include "files/kinds.h"
#include "files/pixels.h"
#include "terminal/describe.h"

#if FERRULE_WITH_JPEG
#include <jerror.h>
#include <jpeglib.h>

namespace ferrule::cli {
namespace {

/// Each scan of a progressive file is a pass over the picture, and costs it only a few bytes. Encoders write ten.
constexpr int kMostScans = 500;

class Decompressor {
 public:
  Decompressor() {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = leave;
    // Other warnings are for what cameras really write, such as stray bytes between the markers.
    errors_.emit_message = [](j_common_ptr common, int /*level*/) {
      if (common->err->msg_code == JWRN_JPEG_EOF || common->err->msg_code == JWRN_HIT_MARKER) leave(common);
    };
    progress_.progress_monitor = [](j_common_ptr common) {
      if (of(common).info.input_scan_number > kMostScans) ERREXIT1(common, JERR_BAD_PROG_SCRIPT, kMostScans);
    };
    call([&] { jpeg_create_decompress(&info); });
    info.progress = &progress_;
  }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(&info); }

  /// libjpeg leaves a failing call by longjmp, so `calls` must own nothing that has a destructor.
  template <class Calls>
  void call(Calls calls) {
    if (setjmp(exit_) == 0) return calls();  // NOLINT(modernize-avoid-setjmp-longjmp)
    if (errors_.msg_code == JWRN_JPEG_EOF) fail("the image is truncated");
    char message[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info), message);
    fail("cannot decode the image: {}", message);
  }

  jpeg_decompress_struct info{};

 private:
  static Decompressor& of(j_common_ptr common) { return *static_cast<Decompressor*>(common->client_data); }
  [[noreturn]] static void leave(j_common_ptr common) {
    std::longjmp(of(common).exit_, 1);  // NOLINT(modernize-avoid-setjmp-longjmp)
  }

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf exit_{};
};

/// A file stores what is left of white by each of its four inks, so a colour is its own share times black's.
Tensor colors_of_inks(const Tensor& inks) {
  for (uint8_t *pixel = inks.data<uint8_t>(), *end = pixel + inks.size(); pixel < end; pixel += 4) {
    for (int k = 0; k < 3; ++k) pixel[k] = static_cast<uint8_t>((pixel[k] * pixel[3] + 127) / 255);
  }
  return inks.slice(2, 0, 3);
}

}  // namespace

Tensor decode_jpeg(std::string_view bytes, bool is_grey, int64_t most_pixels) {
  Decompressor jpeg;
  jpeg_decompress_struct& info = jpeg.info;
  jpeg.call([&] {
    jpeg_mem_src(&info, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    jpeg_read_header(&info, TRUE);
  });
  check_pixel_count(info.image_height, info.image_width, most_pixels);
  const bool has_inks = info.num_components == 4;
  info.out_color_space = has_inks ? JCS_CMYK : is_grey ? JCS_GRAYSCALE : JCS_RGB;
  jpeg.call([&] { jpeg_start_decompress(&info); });

  const Tensor pixels(DataType::UInt8, {info.output_height, info.output_width, info.output_components});
  const size_t row_bytes = size_t{info.output_width} * info.output_components;
  while (info.output_scanline < info.output_height) {
    uint8_t* row = pixels.data<uint8_t>() + info.output_scanline * row_bytes;
    jpeg.call([&] { jpeg_read_scanlines(&info, &row, 1); });
  }
  return has_inks ? colors_of_inks(pixels) : pixels;
}

#else

namespace ferrule::cli {

Tensor decode_jpeg(std::string_view /*bytes*/, bool /*is_grey*/, int64_t /*most_pixels*/) {
  fail_for_lack_of("libjpeg", "JPEG");
}

#endif

}  // namespace ferrule::cli
