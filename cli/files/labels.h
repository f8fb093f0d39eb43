#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ferrule::cli {

/// From lines of text or from JSON, in any of the forms that docs/cli.md lists.
std::vector<std::string> decode_labels(std::string_view bytes);

}  // namespace ferrule::cli
