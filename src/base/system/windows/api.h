#pragma once

#define NOMINMAX
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <memory>
#include <system_error>

#include "base/system/paths.h"

namespace ferrule {

/// Why the thread's last call failed, in the words that the other systems use where they have some.
inline std::string last_error() {
  return std::system_category().default_error_condition(static_cast<int>(GetLastError())).message();
}

struct HandleCloser {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, HandleCloser>;

/// Null if it fails. As on the other systems, others may meanwhile read, write, rename or delete the file.
inline Handle open_handle(const std::filesystem::path& path, DWORD access, DWORD creation, DWORD flags) {
  constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  const HANDLE handle = CreateFileW(path.c_str(), access, kShareAll, nullptr, creation, flags, nullptr);
  return Handle(handle == INVALID_HANDLE_VALUE ? nullptr : handle);
}

/// One call reads or writes no more than this.
inline constexpr size_t kLargestTransfer = 1 << 30;

}  // namespace ferrule
