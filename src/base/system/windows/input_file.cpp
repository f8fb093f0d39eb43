#include "base/system/input_file.h"

#include <algorithm>

#include "base/fail.h"
#include "base/system/windows/api.h"

namespace ferrule {
namespace {

[[noreturn]] void fail_to(std::string_view action) { fail("cannot ", action, " the file: ", last_error()); }

}  // namespace

struct InputFile::Open {
  Handle handle;
};

InputFile::InputFile(const std::string& path) {
  // With this flag a folder opens too, and so can be named as one.
  Handle handle = open_handle(path_of(path), GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
  if (!handle) fail_to("open");
  require(GetFileType(handle.get()) == FILE_TYPE_DISK, "it is not a regular file");
  BY_HANDLE_FILE_INFORMATION facts;
  if (!GetFileInformationByHandle(handle.get(), &facts)) fail_to("read");
  require((facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0, "it is a folder, not a file");
  file_ = std::make_unique<Open>(Open{std::move(handle)});
}

InputFile::~InputFile() = default;

size_t InputFile::size() const {
  LARGE_INTEGER size;
  if (!GetFileSizeEx(file_->handle.get(), &size)) fail_to("read");
  return static_cast<size_t>(size.QuadPart);
}

void InputFile::read(size_t offset, std::span<std::byte> into) const {
  for (size_t done = 0; done < into.size();) {
    OVERLAPPED place{};
    place.Offset = static_cast<DWORD>(offset + done);
    place.OffsetHigh = static_cast<DWORD>(uint64_t{offset + done} >> 32);
    const auto wanted = static_cast<DWORD>(std::min(into.size() - done, kLargestTransfer));
    DWORD count = 0;
    if (!ReadFile(file_->handle.get(), &into[done], wanted, &count, &place) && GetLastError() != ERROR_HANDLE_EOF)
      fail_to("read");
    require(count != 0, "the file grew shorter while it was read");
    done += count;
  }
}

const std::byte* InputFile::map(size_t size) const {
  const Handle section(CreateFileMappingW(file_->handle.get(), nullptr, PAGE_READONLY, 0, 0, nullptr));
  const void* address = section ? MapViewOfFile(section.get(), FILE_MAP_READ, 0, 0, size) : nullptr;
  if (!address && GetLastError() == ERROR_NOT_ENOUGH_MEMORY) throw std::bad_alloc();
  if (!address) fail_to("map");
  return static_cast<const std::byte*>(address);
}

void unmap_file(std::span<const std::byte> mapping) { UnmapViewOfFile(mapping.data()); }

// Unlocking pages that are not locked takes them out of the working set.
void evict_mapped(std::span<const std::byte> pages) {
  VirtualUnlock(const_cast<std::byte*>(pages.data()), pages.size());
}

}  // namespace ferrule
