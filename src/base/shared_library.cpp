#include "base/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>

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

std::string trusted_variable(const char* name) {
  const char* value = secure_getenv(name);
  return value ? value : "";
}

}  // namespace ferrule
