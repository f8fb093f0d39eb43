#include "files/kinds.h"

#include <algorithm>

#include "files/files.h"
#include "files/text.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

using namespace std::string_view_literals;
using enum FileKind;

struct Signature {
  /// A question mark stands for any byte.
  std::string_view bytes;
  FileFormat format;
};

constexpr Signature kSignatures[] = {
    {"\x93NUMPY", {Npy, ".npy"}},        {"PK\x03\x04", {Npz, ".npz"}},      {"\x89PNG", {Picture, "PNG"}},
    {"\xFF\xD8", {Picture, "JPEG"}},     {"BM????\0\0"sv, {Picture, "BMP"}}, {"GIF8?a", {Picture, "GIF"}},
    {"RIFF????WEBP", {Picture, "WebP"}}, {"II*\0"sv, {Picture, "TIFF"}},     {"MM\0*"sv, {Picture, "TIFF"}},
    {"II+\0"sv, {Picture, "TIFF"}},      {"MM\0+"sv, {Picture, "TIFF"}},     {"RIF?????WAVE", {Sound, "WAV"}},
    {"RF64????WAVE", {Sound, "RF64"}},   {"riff.\x91", {Sound, "Wave64"}},   {"FORM????AIF", {Sound, "AIFF"}},
    {"fLaC", {Sound, "FLAC"}},           {"OggS\0"sv, {Sound, "Ogg"}},       {"ID3?\0"sv, {Sound, "MP3"}},
};

/// Eleven bits of ones, and a layer of II or III. Layer I could be UTF-16's byte-order mark.
bool starts_with_mpeg_frame(std::string_view head) {
  return head.size() > 2 && head[0] == '\xFF' && ((head[1] & 0xE6) == 0xE2 || (head[1] & 0xE6) == 0xE4);
}

}  // namespace

FileFormat format_of(std::string_view head) {
  for (const auto& [bytes, format] : kSignatures) {
    const auto agree = [](char wanted, char byte) { return wanted == '?' || wanted == byte; };
    if (std::ranges::equal(bytes, head.substr(0, bytes.size()), agree)) return format;
  }
  if (starts_with_mpeg_frame(head)) return {Sound, "MP3"};
  if (is_text(head)) return {Text};
  // Some programs put their own marks where the signature above has zeros.
  return head.starts_with("BM") ? FileFormat{Picture, "BMP"} : FileFormat{Unknown};
}

bool has_input_extension(const std::string& path) {
  constexpr std::string_view kExtensions[] = {".npy", ".npz",  ".png", ".jpg",  ".jpeg", ".bmp",
                                              ".gif", ".webp", ".tif", ".tiff", ".heic", ".avif",
                                              ".wav", ".flac", ".mp3", ".ogg",  ".opus", ".m4a"};
  return std::ranges::count(kExtensions, extension_of(path)) > 0;
}

void fail_for_lack_of(std::string_view library, std::string_view format) {
  fail("this build of ferrule has no {}, which it needs for {}", library, format);
}

}  // namespace ferrule::cli
