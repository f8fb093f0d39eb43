#pragma once

#include <cstdint>
#include <string_view>

namespace ferrule::tflite {

/// The newest version of a built-in operator whose options this reader knows. A converter raises an operator's version
/// when it uses a new option, which an older reader would pass over in silence.
int64_t newest_version_of(std::string_view builtin);

}  // namespace ferrule::tflite
