#pragma once

#include <string_view>

namespace ferrule::fuzz {

/// Loads a model under low limits, lists it, and runs each entry point on tame inputs and on wild ones. A hash of the
/// file chooses the back ends, the free sizes and the elements. Only a ferrule::Error is an orderly refusal.
void run_model(std::string_view file);

}  // namespace ferrule::fuzz
