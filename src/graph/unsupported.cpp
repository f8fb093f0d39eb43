#include "graph/unsupported.h"

#include <algorithm>

#include "base/fail.h"

namespace ferrule {

void Unsupported::add(std::string_view node, std::string_view op, std::string_view reason) {
  constexpr size_t kMostLines = 256;  // More would help nobody, and searching them would not be linear.
  const std::string problem = text(op, ": ", reason);
  auto group = std::ranges::find(groups_, problem, &Group::problem);
  if (group == groups_.end()) {
    if (groups_.size() <= kMostLines) groups_.push_back({groups_.size() < kMostLines ? problem : "other problems", {}});
    group = std::prev(groups_.end());
  }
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
