#pragma once

#include <cstdio>
#include <optional>

#include "inputs/image_input.h"

namespace ferrule::cli {

/// Raw frames of 8-bit RGB, one after another, as ffmpeg writes them. It reads each only when that is asked for.
class Video {
 public:
  /// The path "-" is standard input.
  Video(const std::string& path, Port port, ImageOptions image, const StreamOptions& stream);

  /// None at the end.
  std::optional<Photo> next_frame();

 private:
  std::shared_ptr<std::FILE> file_;
  Port port_;
  ImageOptions image_;
  Shape shape_;
  size_t frames_ = 0;
};

}  // namespace ferrule::cli
