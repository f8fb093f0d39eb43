#include "base/system/shared_library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

namespace ferrule {

std::vector<std::string> opencl_libraries() { return {"/System/Library/Frameworks/OpenCL.framework/OpenCL"}; }

std::string own_binary() {
  Dl_info symbol;
  if (dladdr(reinterpret_cast<void*>(&own_binary), &symbol) == 0) return "";
  std::error_code ignored;
  return std::filesystem::canonical(symbol.dli_fname, ignored);
}

std::string trusted_variable(const char* name) {
  const char* value = issetugid() ? nullptr : std::getenv(name);
  return value ? value : "";
}

}  // namespace ferrule
