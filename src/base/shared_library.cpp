#include "base/shared_library.h"

#include <dirent.h>
#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>
#include <memory>

#include "base/fail.h"

namespace ferrule {

SharedLibrary::SharedLibrary(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (!handle_) fail(dlerror());
}

void* SharedLibrary::address_of(const char* name) const { return dlsym(handle_, name); }

std::string own_binary() {
  Dl_info symbol;
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_binary), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  // The program itself has no name in the linker's list.
  const bool is_library = object && object->l_name[0] != '\0';
  std::error_code ignored;
  return std::filesystem::canonical(is_library ? object->l_name : "/proc/self/exe", ignored);
}

// The directory_iterator of libstdc++ ends the process if an allocation fails.
std::vector<std::string> names_in_folder(const std::string& folder) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
  while (const dirent* entry = entries ? readdir(entries.get()) : nullptr) names.emplace_back(entry->d_name);
  return names;
}

std::string trusted_variable(const char* name) {
  const char* value = secure_getenv(name);
  return value ? value : "";
}

}  // namespace ferrule
