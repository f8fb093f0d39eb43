#include "device/loader.h"

#include "base/system/shared_library.h"
#include "basics.h"

namespace ferrule::opencl {
namespace {

SharedLibrary find_library() {
  // The program may have its own, or a tool such as Oclgrind may have been loaded ahead of it.
  if (const SharedLibrary program; program.find<void()>("clGetPlatformIDs")) return program;
  std::string reason;
  for (const std::string& name : opencl_libraries()) {
    try {
      return SharedLibrary(name);
    } catch (const Error& error) {
      if (reason.empty()) reason = error.what();
    }
  }
  fail("no OpenCL library is installed (", reason, "); the GPU's maker supplies one");
}

template <class Function>
void bind(const SharedLibrary& library, const char* name, Function*& pointer) {
  pointer = library.find<Function>(name);
  if (!pointer) fail("the OpenCL library lacks ", name);
}

}  // namespace

void load_opencl() {
  [[maybe_unused]] static const bool kIsLoaded = [] {
    const SharedLibrary library = find_library();
#define FERRULE_BIND(name) bind(library, #name, name);
    FERRULE_OPENCL_FUNCTIONS(FERRULE_BIND)
#undef FERRULE_BIND
    return true;
  }();
}

}  // namespace ferrule::opencl
