#include "base/system/output_file.h"

#include <algorithm>
#include <atomic>

#include "base/fail.h"
#include "base/system/windows/api.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;

bool write_all(const Handle& file, std::initializer_list<std::string_view> parts) {
  for (std::string_view rest : parts) {
    for (DWORD count = 0; !rest.empty(); rest.remove_prefix(count)) {
      const auto wanted = static_cast<DWORD>(std::min(rest.size(), kLargestTransfer));
      if (!WriteFile(file.get(), rest.data(), wanted, &count, nullptr)) return false;
    }
  }
  return true;
}

/// A name in the folder that no other writer has.
fs::path draft_in(const fs::path& folder) {
  static std::atomic<int> drafts = 0;
  return folder / text(".ferrule-", GetCurrentProcessId(), "-", drafts++, "-", GetTickCount64(), ".part");
}

/// Whether it is a pipe or a device, such as NUL.
bool is_stream(const fs::path& path) {
  if (path.native().starts_with(LR"(\\.\)")) return true;  // Opening a pipe to ask would use it up.
  const Handle file = open_handle(path, 0, OPEN_EXISTING, 0);
  return file && GetFileType(file.get()) != FILE_TYPE_DISK;
}

}  // namespace

void write_atomically(const std::string& path, std::initializer_list<std::string_view> parts, Survives survives) {
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail("cannot write ", path, ": ", last_error());
  };
  fs::path target = path_of(path);
  if (is_stream(target)) {
    const Handle stream = open_handle(target, GENERIC_WRITE, OPEN_EXISTING, 0);
    return check(stream && write_all(stream, parts));
  }
  std::error_code missing;
  if (fs::path real = fs::canonical(target, missing); !missing) target = std::move(real);
  const fs::path draft = draft_in(target.parent_path());
  try {
    Handle file = open_handle(draft, GENERIC_WRITE, CREATE_NEW, FILE_ATTRIBUTE_NORMAL);
    check(file && write_all(file, parts) && (survives == Survives::Kill || FlushFileBuffers(file.get())));
    check(CloseHandle(file.release()));
    const DWORD waits = survives == Survives::PowerCut ? MOVEFILE_WRITE_THROUGH : 0;
    check(MoveFileExW(draft.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING | waits));
  } catch (const std::exception&) {
    DeleteFileW(draft.c_str());
    throw;
  }
}

// tmpfile would want to write to the root of the disk. The letter D deletes the file when it closes.
std::FILE* open_temporary_file() {
  std::error_code ignored;
  return _wfopen(draft_in(fs::temp_directory_path(ignored)).c_str(), L"w+bD");
}

std::optional<FileIdentity> identity_of(const std::string& path) {
  const fs::path wide = path_of(path);
  const Handle file = is_stream(wide) ? nullptr : open_handle(wide, 0, OPEN_EXISTING, 0);
  BY_HANDLE_FILE_INFORMATION facts;
  if (!file || !GetFileInformationByHandle(file.get(), &facts) || facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
    return std::nullopt;
  return FileIdentity(facts.dwVolumeSerialNumber, uint64_t{facts.nFileIndexHigh} << 32 | facts.nFileIndexLow);
}

}  // namespace ferrule
