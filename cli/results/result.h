#pragma once

#include <string>
#include <vector>

#include "terminal/json.h"

namespace ferrule::cli {

/// What a run came to, in both the forms that it may be printed in.
struct Result {
  std::vector<std::string> lines;
  Json json = Json::object();
};

using Labels = std::vector<std::string>;

/// The class's number, if it has no label.
inline std::string label_of(const Labels& labels, size_t index) {
  return index < labels.size() && !labels[index].empty() ? labels[index] : std::to_string(index);
}

}  // namespace ferrule::cli
