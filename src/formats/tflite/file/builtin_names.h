#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ferrule::tflite {

/// The schema's name for a built-in operator; empty for a code that is newer than this reader.
std::string_view builtin_name(int64_t code);
std::optional<int64_t> builtin_code(std::string_view name);

}  // namespace ferrule::tflite
