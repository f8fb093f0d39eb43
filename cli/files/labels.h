#pragma once

#include <string>
#include <vector>

namespace ferrule::cli {

std::vector<std::string> read_labels(const std::string& path);

}  // namespace ferrule::cli
