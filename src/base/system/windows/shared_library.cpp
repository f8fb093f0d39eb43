#include "base/system/shared_library.h"

#include <cstdlib>

#include "base/fail.h"
#include "base/system/windows/api.h"

namespace ferrule {

namespace fs = std::filesystem;

const char* const kLibrarySuffix = ".dll";
const char kFolderSeparator = ';';

SharedLibrary::SharedLibrary() : handle_(GetModuleHandleW(nullptr)) {}

// The current folder is never searched, since anybody may have put a library there.
SharedLibrary::SharedLibrary(const std::string& path) {
  fs::path file = path_of(path);
  const DWORD beside = file.has_parent_path() ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0;
  if (beside) file = fs::absolute(file).make_preferred();
  handle_ = LoadLibraryExW(file.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | beside);
  if (!handle_) fail(path, ": ", last_error());
}

void* SharedLibrary::address_of(const char* name) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

std::vector<std::string> opencl_libraries() { return {"OpenCL.dll"}; }

std::string own_binary() {
  constexpr size_t kLongestPath = 32768;
  HMODULE own = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                     reinterpret_cast<LPCWSTR>(&kLibrarySuffix), &own);
  std::wstring name(kLongestPath, L'\0');
  name.resize(GetModuleFileNameW(own, name.data(), kLongestPath));
  return utf8_of(name);
}

std::vector<std::string> names_in_folder(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (fs::directory_iterator entry(path_of(folder), unreadable); entry != end(entry); entry.increment(unreadable))
    names.push_back(utf8_of(entry->path().filename()));
  return names;
}

std::string trusted_variable(const char* name) {
  const wchar_t* value = _wgetenv(path_of(name).c_str());
  return value ? utf8_of(value) : "";
}

}  // namespace ferrule
