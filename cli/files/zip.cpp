#include "files/zip.h"

#include "files/kinds.h"
#include "terminal/describe.h"

#if FERRULE_WITH_ZIP
#include <zip.h>

#include <array>
#endif

namespace ferrule::cli {

#if FERRULE_WITH_ZIP

ZipArchive::ZipArchive(std::string_view bytes, std::string_view format) {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> finisher(&error, zip_error_fini);
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  zip_t* archive = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr;
  if (!archive) {
    zip_source_free(source);
    fail("cannot open it as {}: {}", format, zip_error_strerror(&error));
  }
  archive_.reset(archive, zip_discard);
}

std::vector<std::string> ZipArchive::names() const {
  std::vector<std::string> all;
  for (int64_t k = 0; k < zip_get_num_entries(archive_.get(), 0); ++k) {
    if (const char* name = zip_get_name(archive_.get(), k, 0)) all.emplace_back(name);
  }
  return all;
}

std::string ZipArchive::read(const std::string& name) const {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen(archive_.get(), name.c_str(), 0), zip_fclose);
  if (!file) fail("cannot read '{}': {}", name, zip_strerror(archive_.get()));
  // In pieces, since the archive can claim any size.
  std::string bytes;
  std::array<char, 1 << 16> piece;
  while (const int64_t count = zip_fread(file.get(), piece.data(), piece.size())) {
    if (count < 0) fail("cannot read '{}': {}", name, zip_file_strerror(file.get()));
    bytes.append(piece.data(), count);
  }
  return bytes;
}

#else

ZipArchive::ZipArchive(std::string_view /*bytes*/, std::string_view format) { fail_for_lack_of("libzip", format); }
std::vector<std::string> ZipArchive::names() const { return {}; }
std::string ZipArchive::read(const std::string& /*name*/) const { return {}; }

#endif

}  // namespace ferrule::cli
