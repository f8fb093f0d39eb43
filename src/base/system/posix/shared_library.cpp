#include "base/system/shared_library.h"

#include <dirent.h>
#include <dlfcn.h>

#include <memory>

#include "base/fail.h"

namespace ferrule {

const char* const kLibrarySuffix = ".so";
const char kFolderSeparator = ':';

SharedLibrary::SharedLibrary() : handle_(RTLD_DEFAULT) {}

SharedLibrary::SharedLibrary(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (!handle_) fail(dlerror());
}

void* SharedLibrary::address_of(const char* name) const { return dlsym(handle_, name); }

// The directory_iterator of libstdc++ ends the process if an allocation fails.
std::vector<std::string> names_in_folder(const std::string& folder) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
  while (const dirent* entry = entries ? readdir(entries.get()) : nullptr) names.emplace_back(entry->d_name);
  return names;
}

}  // namespace ferrule
