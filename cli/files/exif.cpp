// EXIF data is a TIFF file without pixels, in a segment of a JPEG file or a chunk of a PNG file. As in any viewer,
// damaged data counts as none.

#include "files/exif.h"

#include "files/bytes.h"

namespace ferrule::cli {
namespace {

std::string_view tiff_in_jpeg(std::string_view file) {
  constexpr uint64_t kFill = 0xFFFF;
  constexpr uint64_t kApp1 = 0xFFE1;
  constexpr uint64_t kStartOfScan = 0xFFDA;
  constexpr std::string_view kExif("Exif\0\0", 6);
  for (size_t at = 2; at + 4 <= file.size();) {
    const uint64_t marker = integer_at(file, at, 2, Endian::Big);
    const size_t length = integer_at(file, at + 2, 2, Endian::Big);
    if (marker == kStartOfScan) break;
    const std::string_view content = file.substr(at + 4, length - 2);
    if (marker == kApp1 && content.starts_with(kExif)) return content.substr(kExif.size());
    at += marker == kFill ? 1 : 2 + length;
  }
  return {};
}

std::string_view tiff_in_png(std::string_view file) {
  // After the signature, each chunk is a length, a type, the content and a checksum.
  for (uint64_t at = 8; at + 12 <= file.size();) {
    const uint64_t length = integer_at(file, at, 4, Endian::Big);
    if (file.substr(at + 4, 4) == "eXIf") return file.substr(at + 8, length);
    at += 12 + length;
  }
  return {};
}

/// From 1, which is upright, to 8.
uint64_t orientation(std::string_view tiff) {
  constexpr uint64_t kOrientationTag = 0x0112;
  constexpr size_t kEntryBytes = 12;
  const Endian endian = tiff.starts_with("MM") ? Endian::Big : Endian::Little;
  const size_t directory = integer_at(tiff, 4, 4, endian);
  for (size_t k = 0; k < integer_at(tiff, directory, 2, endian); ++k) {
    const size_t entry = directory + 2 + k * kEntryBytes;
    if (integer_at(tiff, entry, 2, endian) == kOrientationTag) return integer_at(tiff, entry + 8, 2, endian);
  }
  return 1;
}

Tensor flipped(const Tensor& pixels, size_t axis) {
  return pixels.slice(axis, pixels.shape()[axis] - 1, pixels.shape()[axis], -1);
}

}  // namespace

Tensor upright(const Tensor& pixels, std::string_view file) {
  const uint64_t turn = orientation(file.starts_with("\xFF\xD8")  ? tiff_in_jpeg(file)
                                    : file.starts_with("\x89PNG") ? tiff_in_png(file)
                                                                  : std::string_view());
  Tensor view = turn >= 5 && turn <= 8 ? pixels.permute(Shape{1, 0, 2}) : pixels;
  if (turn == 3 || turn == 4 || turn == 7 || turn == 8) view = flipped(view, 0);
  if (turn == 2 || turn == 3 || turn == 6 || turn == 7) view = flipped(view, 1);
  return view;
}

}  // namespace ferrule::cli
