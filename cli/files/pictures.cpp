#include "files/pictures.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "files/files.h"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

namespace ferrule::cli {
namespace {

constexpr int kJpegQuality = 92;

bool has_extension(const std::string& path, std::string_view extension) {
  return std::ranges::equal(std::filesystem::path(path).extension().string(), extension, {},
                            [](unsigned char letter) { return std::tolower(letter); });
}

bool names_jpeg(const std::string& path) { return has_extension(path, ".jpg") || has_extension(path, ".jpeg"); }

std::string encode(const Tensor& pixels, int channels, bool jpeg) {
  std::string bytes;
  const auto append = [](void* to, void* piece, int size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(piece), size);
  };
  const auto height = static_cast<int>(pixels.shape()[0]);
  const auto width = static_cast<int>(pixels.shape()[1]);
  const int done = jpeg ? stbi_write_jpg_to_func(append, &bytes, width, height, channels, pixels.data(), kJpegQuality)
                        : stbi_write_png_to_func(append, &bytes, width, height, channels, pixels.data(), 0);
  if (done == 0) throw std::bad_alloc();
  return bytes;
}

std::string big_endian(uint32_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16), static_cast<char>(number >> 8),
          static_cast<char>(number)};
}

/// From the chunk's type and content.
std::string png_chunk(std::string body) {
  const auto size = static_cast<int>(body.size());
  const uint32_t checksum = stbiw__crc32(reinterpret_cast<unsigned char*>(body.data()), size);
  return big_endian(size - 4) + body + big_endian(checksum);
}

}  // namespace

bool names_png(const std::string& path) { return has_extension(path, ".png"); }
bool names_picture(const std::string& path) { return names_png(path) || names_jpeg(path); }

void write_picture(const std::string& path, const Tensor& pixels) {
  write_file(path, {encode(pixels, 3, names_jpeg(path))});
}

void write_indexed_png(const std::string& path, const Tensor& indices, std::span<const Color> palette) {
  // stb writes no palettes, but a grey file differs only in its header's colour type and in lacking that chunk.
  constexpr size_t kSignatureBytes = 8;
  constexpr size_t kHeaderBytes = 17;
  constexpr size_t kColorType = 13;
  const std::string grey = encode(indices, 1, false);
  std::string header = grey.substr(kSignatureBytes + 4, kHeaderBytes);
  header[kColorType] = 3;
  std::string colors = "PLTE";
  for (const Color& color : palette) colors.append(color.begin(), color.end());
  write_file(path, {grey.substr(0, kSignatureBytes), png_chunk(header), png_chunk(colors),
                    grey.substr(kSignatureBytes + 8 + kHeaderBytes)});
}

}  // namespace ferrule::cli
