#include "inputs/sample.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "conversion.h"
#include "files/files.h"
#include "files/kinds.h"
#include "files/npy.h"
#include "files/npz.h"
#include "files/pixels.h"
#include "files/text_tensor.h"
#include "port_shapes.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

/// Quantises real numbers, rounds NumPy's usual float64, and narrows to the types that NumPy lacks.
/// Any other mismatch is the session's to report.
Tensor for_port(const Tensor& tensor, const ElementType& wanted) {
  const DataType stored = wanted.data_type();
  if (wanted.quantization() && is_float(tensor.data_type())) return converted(tensor, wanted);
  if (is_float(stored) && tensor.type() == DataType::Float64) return converted(tensor, stored);
  return tensor.data_type() == npy_type(stored) ? converted(tensor, stored) : tensor;
}

/// Real numbers spread over -1 to 1. Integers are 1, which is a valid token, mask, index and size.
Tensor made_up_input(const Port& port) {
  if (port.type == DataType::String) return string_tensor({}, {"text"}).broadcast(smallest_shape(port));
  if (!is_real(port.type)) return filled(port.type, smallest_shape(port), 1);
  const Tensor values(DataType::Float32, smallest_shape(port));
  std::generate_n(values.data<float>(), values.size(),
                  [angle = 0.0]() mutable { return static_cast<float>(std::sin(++angle)); });
  return converted(values, port.type);
}

Tensor repeated_number(double number, const Port& port) {
  if (port.type == DataType::String) fail("input '{}' takes strings: give a file with one on each line", port.name);
  const bool is_kept =
      is_real(port.type) || *converted(filled(port.type, {}, number), DataType::Float64).data<double>() == number;
  if (!is_kept) fail("input '{}' is {}, which cannot hold {}", port.name, describe(port), number);
  return filled(port.type, smallest_shape(port), number);
}

std::optional<double> as_number(const std::string& value) {
  double number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  if (error != std::errc{} || end != value.data() + value.size() || exists(value)) return std::nullopt;
  return number;
}

template <class Work>
auto naming(const std::string& path, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", path == "-" ? "standard input" : path, error.what());
  }
}

}  // namespace

Sample::Sample(const std::vector<Port>& ports, const PerPort& values, const ImageOptions& image,
               const StreamOptions& stream) {
  const bool has_dash = std::ranges::count(values, "-") > 0;
  for (size_t k = 0; k < ports.size(); ++k) {
    const std::optional<std::string>& value = values[k];
    if (!value) {
      tensors_.push_back(made_up_input(ports[k]));
    } else if (const std::optional<double> number = as_number(*value)) {
      tensors_.push_back(repeated_number(*number, ports[k]));
    } else if (stream.frame_width > 0 && !video_ && (*value == "-" || !has_dash)) {
      tensors_.emplace_back();
      naming(*value, [&] { video_ = {Video(*value, ports[k], image, stream), k, *value}; });
    } else {
      std::unique_ptr<std::istream> file = *value == "-" ? open_standard_input() : open_file(*value);
      naming(*value, [&] { add_file(std::move(file), *value, ports[k], image, stream); });
    }
  }
  if (streams_.empty() && (stream.chunk > 0 || stream.context > 0))
    fail("--chunk and --context need a sound or a tensor");
  if (stream.frame_width > 0 && (!video_ || !streams_.empty()))
    fail("--frames needs an input for the video, and no other stream");
}

void Sample::add_file(std::unique_ptr<std::istream> file, const std::string& path, const Port& port,
                      const ImageOptions& image, const StreamOptions& stream) {
  const size_t position = tensors_.size();
  Tensor& tensor = tensors_.emplace_back();
  const FileKind kind = format_of(head_of(*file, kHeadBytes)).kind;
  if (kind == FileKind::Unknown)
    fail("it is not an array, a picture, a sound or text, in any format that ferrule reads");
  if (kind == FileKind::Sound)
    return streams_.push_back({{std::make_shared<SoundReader>(std::move(file)), port, stream}, position, path});
  const std::string bytes = head_of(*file, SIZE_MAX);
  if (kind == FileKind::Text) {
    tensor = decode_text_tensor(bytes, port);
  } else if (kind == FileKind::Picture) {
    Photo photo = image_input(decode_pixels(bytes, channels_of(port)), port, image);
    tensor = photo.input;
    if (!photo_) photo_ = std::move(photo);
  } else {
    tensor = for_port(kind == FileKind::Npy ? decode_npy(bytes) : Npz(bytes).read(port.name, position), port.type);
    if (stream.chunk > 0 && streams_.empty()) streams_.push_back({{tensor, port, stream}, position, path});
  }
}

bool Sample::advance() {
  bool has_more = !std::exchange(has_started_, true);
  for (size_t k = 0; k < streams_.size(); ++k) {
    Feed<Stream>& feed = streams_[k];
    if (naming(feed.path, [&] { return feed.source.advance(); })) {
      longest_ = k;
      has_more = true;
    }
    tensors_[feed.input] = feed.source.chunk();
  }
  if (!video_) return has_more;
  photo_ = naming(video_->path, [&feed = *video_] { return feed.source.next_frame(); });
  if (photo_) tensors_[video_->input] = photo_->input;
  return photo_.has_value();
}

}  // namespace ferrule::cli
