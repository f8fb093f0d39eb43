#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ferrule::cli {

struct Sound {
  /// From -1 to 1: the mean of the file's channels.
  std::vector<float> samples;
  /// In hertz.
  int64_t rate = 0;
};

bool is_wav(std::string_view bytes);
/// Of 8- to 32-bit integers, or of floats.
Sound decode_wav(std::string_view bytes);

}  // namespace ferrule::cli
