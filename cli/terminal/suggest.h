#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ferrule::cli {

/// "; did you mean 'CHOICE'?" if `word` looks like a slip for one of the choices, and else empty.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& choices);

}  // namespace ferrule::cli
