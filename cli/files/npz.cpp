#include "files/npz.h"

#include <algorithm>

#include "files/npy.h"
#include "terminal/describe.h"

namespace ferrule::cli {

std::optional<std::string> Npz::find(const std::string& name, size_t position) const {
  for (const std::string& entry :
       {name + ".npy", fmt::format("arr_{}.npy", position), fmt::format("input_{}.npy", position)}) {
    if (std::ranges::count(entries_, entry) > 0) return entry;
  }
  return std::nullopt;
}

Tensor Npz::read(const std::string& name, size_t position) const {
  const std::optional<std::string> entry = entries_.size() == 1 ? entries_[0] : find(name, position);
  if (!entry) fail("it has no array for input '{}', but only {}", name, comma_separated(entries_));
  const std::string bytes = archive_.read(*entry);
  if (!is_npy(bytes)) fail("its entry '{}' is not an array", *entry);
  return decode_npy(bytes);
}

}  // namespace ferrule::cli
