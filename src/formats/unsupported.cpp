#include "formats/unsupported.h"

#include <algorithm>

#include "base/fail.h"

namespace ferrule {

void Unsupported::add(std::string_view node, std::string_view op, std::string_view reason) {
  const std::string problem = text(op, ": ", reason);
  auto group =
      std::find_if(groups_.begin(), groups_.end(), [&](const Group& other) { return other.problem == problem; });
  if (group == groups_.end()) group = groups_.insert(group, {problem, {}});
  group->nodes.push_back(text("'", node, "'"));
}

void Unsupported::throw_if_any(std::string_view action) const {
  if (empty()) return;
  size_t count = 0;
  std::string lines;
  for (const Group& group : groups_) {
    count += group.nodes.size();
    lines += text("\n  ", group.problem, ", at ", group.nodes);
  }
  fail(count, count == 1 ? " node" : " nodes", " cannot ", action, ":", lines);
}

}  // namespace ferrule
