#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ferrule {

/// Gathers the nodes that cannot run, so that one error lists them all.
class Unsupported {
 public:
  void add(std::string_view node, std::string_view op, std::string_view reason);
  bool empty() const { return groups_.empty(); }
  /// Throws the list, if there is anything on it. `action` is what the nodes cannot do.
  void throw_if_any(std::string_view action = "run") const;

 private:
  /// Nodes that share an operator and a reason share a line.
  struct Group {
    std::string problem;
    std::vector<std::string> nodes;
  };
  std::vector<Group> groups_;
};

}  // namespace ferrule
