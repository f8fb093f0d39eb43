#include "files/orientation.h"

#include "files/kinds.h"

#if FERRULE_WITH_EXIF
#include <libexif/exif-data.h>
#endif

namespace ferrule::cli {
namespace {

using namespace std::string_view_literals;

/// The EXIF data, after the word that libexif expects. Each container announces it in its own way.
std::string exif_data_in(std::string_view file) {
  constexpr size_t kMostBytes = 0xFFF0;  // As much as libexif reads.
  const bool is_webp = file.starts_with("RIFF");
  const std::string_view mark = is_webp ? "EXIF" : file.starts_with("\x89PNG") ? "eXIf" : "Exif\0\0"sv;
  for (size_t at = 0; (at = file.find(mark, at)) != std::string_view::npos;) {
    at = std::min(at + mark.size() + (is_webp ? 4 : 0), file.size());
    const std::string_view data = file.substr(at + (file.substr(at).starts_with("Exif\0\0"sv) ? 6 : 0), kMostBytes);
    if (data.starts_with("II*\0"sv) || data.starts_with("MM\0*"sv)) return std::string("Exif\0\0"sv).append(data);
  }
  return {};
}

Tensor flipped(const Tensor& pixels, size_t axis) {
  return pixels.slice(axis, pixels.shape()[axis] - 1, pixels.shape()[axis], -1);
}

}  // namespace

int exif_orientation(std::string_view file) {
  const std::string bytes = exif_data_in(file);
  if (bytes.empty()) return 1;
#if FERRULE_WITH_EXIF
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()), exif_data_unref);
  const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  return entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(data.get())) : 1;
#else
  fail_for_lack_of("libexif", "a picture with EXIF data, which may say that it is turned");
#endif
}

Tensor upright(const Tensor& pixels, int orientation) {
  const auto is_any_of = [&](auto... numbers) { return ((orientation == numbers) || ...); };
  Tensor view = is_any_of(5, 6, 7, 8) ? pixels.permute(Shape{1, 0, 2}) : pixels;
  if (is_any_of(3, 4, 7, 8)) view = flipped(view, 0);
  if (is_any_of(2, 3, 6, 7)) view = flipped(view, 1);
  return view;
}

}  // namespace ferrule::cli
