#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/text.h"

namespace ferrule {

/// Where a format's names are only for debugging, they may be empty or repeat. Those of ports may not.
template <class Named>
std::vector<Named> with_distinct_names(std::vector<Named> ports, std::string_view stem) {
  std::set<std::string> taken;
  for (size_t k = 0; k < ports.size(); ++k) {
    if (ports[k].name.empty()) ports[k].name = text(stem, "_", k);
    while (!taken.insert(ports[k].name).second) ports[k].name += text("_", k);
  }
  return ports;
}

}  // namespace ferrule
