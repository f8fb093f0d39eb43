#include "subgraph.h"

#include <algorithm>
#include <cstdlib>

#include "ferrule/error.h"

namespace ferrule::delegate {

OwnedArray make_array(std::span<const int> items) {
  auto* memory = static_cast<int*>(std::malloc((items.size() + 1) * sizeof(int)));
  if (!memory) throw std::bad_alloc();
  memory[0] = static_cast<int>(items.size());
  std::ranges::copy(items, memory + 1);
  return {reinterpret_cast<litert::Array<int>*>(memory), std::free};
}

void check(litert::Status status, const std::string& action) {
  if (status != litert::Status::Ok) throw Error("LiteRT could not " + action);
}

}  // namespace ferrule::delegate
