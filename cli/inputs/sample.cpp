#include "inputs/sample.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "conversion.h"
#include "files/files.h"
#include "files/npy.h"
#include "files/pixels.h"
#include "files/text.h"
#include "files/text_tensor.h"
#include "port_shapes.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

/// Quantises real numbers, and narrows to the types that NumPy lacks. Any other mismatch is the session's to report.
Tensor for_port(const Tensor& tensor, const ElementType& wanted) {
  const DataType stored = wanted.data_type();
  if (wanted.quantization() && is_float(tensor.data_type())) return converted(tensor, wanted);
  return tensor.data_type() == npy_type(stored) ? converted(tensor, stored) : tensor;
}

/// Real numbers spread over -1 to 1. Integers are 1, which is a valid token, mask, index and size.
Tensor made_up_input(const Port& port) {
  if (!is_real(port.type)) return filled(port.type, smallest_shape(port), 1);
  const Tensor values(DataType::Float32, smallest_shape(port));
  std::generate_n(values.data<float>(), values.size(),
                  [angle = 0.0]() mutable { return static_cast<float>(std::sin(++angle)); });
  return converted(values, port.type);
}

Tensor repeated_number(double number, const Port& port) {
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

}  // namespace

Sample::Sample(const std::vector<Port>& ports, const PerPort& values, const ImageOptions& image,
               const StreamOptions& stream) {
  for (size_t k = 0; k < ports.size(); ++k) {
    if (!values[k]) {
      tensors_.push_back(made_up_input(ports[k]));
    } else if (const std::optional<double> number = as_number(*values[k])) {
      tensors_.push_back(repeated_number(*number, ports[k]));
    } else {
      add_file(*values[k], ports[k], image, stream);
    }
  }
  const bool has_stream = !streams_.empty();
  if (!has_stream && (stream.chunk > 0 || stream.context > 0)) fail("--chunk and --context need a sound or a tensor");
}

void Sample::add_file(const std::string& path, const Port& port, const ImageOptions& image,
                      const StreamOptions& stream) {
  const std::string bytes = read_file(path);
  Tensor& tensor = tensors_.emplace_back();
  try {
    if (is_npy(bytes)) {
      tensor = for_port(decode_npy(bytes), port.type);
      if (stream.chunk > 0 && streams_.empty()) streams_.emplace_back(std::exchange(tensor, {}), port, stream);
    } else if (is_wav(bytes)) {
      streams_.emplace_back(decode_wav(bytes), port, stream);
    } else if (is_image(bytes)) {
      Photo photo = image_input(bytes, port, image);
      tensor = photo.input;
      if (!photo_) photo_ = std::move(photo);
    } else if (is_text(bytes)) {
      tensor = decode_text_tensor(bytes, port);
    } else {
      fail("it is not a .npy, PNG, JPEG, BMP, WAV or text file");
    }
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

Inputs Sample::inputs(size_t run) const {
  Inputs inputs = tensors_;
  auto stream = streams_.begin();
  for (Tensor& input : inputs) {
    if (!input) input = stream++->chunk(run);
  }
  return inputs;
}

const Stream* Sample::stream() const {
  return streams_.empty() ? nullptr : &*std::ranges::max_element(streams_, {}, &Stream::chunk_count);
}

}  // namespace ferrule::cli
