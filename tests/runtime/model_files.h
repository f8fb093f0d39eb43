#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/text.h"

namespace ferrule::testing {

inline constexpr const char* kDigits = FERRULE_SOURCE_DIR "/examples/digits/digits.onnx";

/// Empty if the published models are not at hand.
inline std::string published(std::string_view name) {
  const char* folder = std::getenv("FERRULE_SHARED");
  const std::string path = text(folder ? folder : FERRULE_SOURCE_DIR "/../shared", "/models/", name);
  return std::filesystem::exists(path) ? path : "";
}

}  // namespace ferrule::testing
