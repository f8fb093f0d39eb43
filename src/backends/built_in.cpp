#include "backends/built_in.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/fail.h"

namespace ferrule {

Backends find_backends(std::span<const std::string> names) {
  require(!names.empty(), "the list of back ends is empty; the choices are cpu and reference");
  Backends backends;
  for (const std::string& name : names) {
    require(name == "cpu" || name == "reference", "there is no back end '", name,
            "'; the choices are cpu and reference");
    backends.push_back(name == "cpu" ? &cpu_backend(chosen_isa()) : &reference_backend());
  }
  return backends;
}

}  // namespace ferrule
