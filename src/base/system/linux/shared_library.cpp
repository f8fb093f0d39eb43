#include "base/system/shared_library.h"

#include <link.h>
#include <sys/auxv.h>

#include <cstdlib>
#include <filesystem>
#include <span>

#include "base/text.h"

namespace ferrule {
namespace {

/// Stops at the library that holds this code, and gives its name. The program itself may have none.
int find_own_object(dl_phdr_info* object, size_t /*size*/, void* name) {
  const uintptr_t own = reinterpret_cast<uintptr_t>(&own_binary) - object->dlpi_addr;
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || own - segment.p_vaddr >= segment.p_memsz) continue;
    const bool is_program = reinterpret_cast<uintptr_t>(object->dlpi_phdr) == getauxval(AT_PHDR);
    if (!is_program) *static_cast<const char**>(name) = object->dlpi_name;
    return 1;
  }
  return 0;
}

}  // namespace

std::vector<std::string> opencl_libraries() {
  std::vector<std::string> names{"libOpenCL.so.1", "libOpenCL.so"};
#ifdef __ANDROID__
  // Android has no loader, and each vendor ships its own library. Mali's may be the one for graphics.
  for (const char* root : {"/vendor", "/system/vendor", "/system"}) {
    for (const char* file : {"libOpenCL.so", "egl/libGLES_mali.so", "libPVROCL.so"})
      names.push_back(text(root, sizeof(void*) == 8 ? "/lib64/" : "/lib/", file));
  }
#endif
  return names;
}

std::string own_binary() {
  const char* name = "/proc/self/exe";
  dl_iterate_phdr(find_own_object, static_cast<void*>(&name));
  std::error_code ignored;
  return std::filesystem::canonical(name, ignored);
}

std::string trusted_variable(const char* name) {
  const char* value = getauxval(AT_SECURE) ? nullptr : std::getenv(name);
  return value ? value : "";
}

}  // namespace ferrule
