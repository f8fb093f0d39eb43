#include "inputs/video.h"

#include <cerrno>
#include <cstring>

#include "files/files.h"
#include "files/pixels.h"
#include "terminal/describe.h"

namespace ferrule::cli {

Video::Video(const std::string& path, Port port, ImageOptions image, const StreamOptions& stream)
    : port_(std::move(port)), image_(std::move(image)), shape_{stream.frame_height, stream.frame_width, 3} {
  check_pixel_count(shape_[0], shape_[1], kMostPixels);
  const std::string source = path == "-" ? kStandardInput : path;
  std::FILE* file = path == "-" ? stdin : std::fopen(source.c_str(), "rb");
  if (!file) fail("cannot open it: {}", std::strerror(errno));
  file_.reset(file, std::fclose);
  protect_input(source);
}

std::optional<Photo> Video::next_frame() {
  const Tensor pixels(DataType::UInt8, shape_);
  const size_t count = std::fread(pixels.data(), 1, pixels.byte_size(), file_.get());
  if (std::ferror(file_.get())) fail("cannot read it: {}", std::strerror(errno));
  if (count == 0 && frames_ > 0) return std::nullopt;
  if (count < pixels.byte_size()) {
    fail("it ends {} bytes into frame {}, but a frame of {}x{} in rgb24 has {}", count, frames_, shape_[1], shape_[0],
         pixels.byte_size());
  }
  ++frames_;
  return image_input(with_channels(pixels, channels_of(port_)), port_, image_);
}

}  // namespace ferrule::cli
