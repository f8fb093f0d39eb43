#include "inputs/stream.h"

#include <algorithm>

#include "conversion.h"
#include "inputs/resample.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

constexpr float kInt16Range = 32768;

/// The one axis that is longer than 1, or else the last free one.
size_t time_axis_of_sound(const Port& port) {
  std::optional<size_t> time;
  bool is_fixed = false;
  for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
    const int64_t size = (*port.shape)[axis].size;
    if (size == 1) continue;
    if (is_fixed) {
      time.reset();
      break;
    }
    time = axis;
    is_fixed = size != Axis::kFree;
  }
  if (time) return *time;
  fail("input '{}' is {}, which is not the shape of mono samples; a model of spectra needs them as a .npy file",
       port.name, describe(port));
}

size_t time_axis_of_tensor(const Shape& shape, const Port& port) {
  std::optional<size_t> differing;
  std::optional<size_t> free;
  for (size_t axis = 0; port.shape && port.shape->size() == shape.size() && axis < shape.size(); ++axis) {
    const int64_t size = (*port.shape)[axis].size;
    if (size == Axis::kFree) free = axis;
    if (size != Axis::kFree && size != shape[axis]) differing = axis;
  }
  if (differing || free) return differing ? *differing : *free;
  fail("--chunk needs a tensor that is longer along one axis than input '{}', which is {}; this is {}", port.name,
       describe(port), describe(shape));
}

}  // namespace

Stream::Stream(const Sound& sound, const Port& port, const StreamOptions& options)
    : axis_(time_axis_of_sound(port)), rate_(options.rate) {
  if (rate_ == 0) {
    fail(
        "the sound has {0} samples a second, and the model does not say how many it takes: add --rate with the model's "
        "rate, such as --rate 16000",
        sound.rate);
  }
  std::vector<float> samples = resampled(sound, rate_).samples;
  if (port.type == DataType::Int16) {
    for (float& sample : samples) sample = std::clamp(sample * kInt16Range, -kInt16Range, kInt16Range - 1);
  } else if (!is_real(port.type)) {
    fail("input '{}' is {}, but a sound is real numbers or int16", port.name, describe(port));
  }
  Shape shape(port.shape->size(), 1);
  shape[axis_] = std::ssize(samples);
  whole_ = Tensor(port.type, shape);
  copy(Tensor(DataType::Float32, shape, samples.data()), whole_);
  choose_chunk(port, options);
}

Stream::Stream(const Tensor& whole, const Port& port, const StreamOptions& options)
    : whole_(as_port_type(whole, port.type)), axis_(time_axis_of_tensor(whole.shape(), port)) {
  if (length() == 0) fail("the tensor is empty");
  choose_chunk(port, options);
}

void Stream::choose_chunk(const Port& port, const StreamOptions& options) {
  const int64_t size = (*port.shape)[axis_].size;
  context_ = options.context;
  chunk_ = options.chunk > 0 ? options.chunk : size == Axis::kFree ? length() : size - context_;
  if (size == Axis::kFree || (chunk_ > 0 && context_ + chunk_ == size)) return;
  fail("input '{}' takes {} at a time, so --chunk and --context must add up to that", port.name, size);
}

Tensor Stream::chunk(size_t index) const {
  Shape shape = whole_.shape();
  shape[axis_] = context_ + chunk_;
  Tensor window = filled(whole_.type(), shape, 0);
  const int64_t start = static_cast<int64_t>(index) * chunk_ - context_;
  const int64_t first = std::max<int64_t>(start, 0);
  const int64_t count = std::min(start + shape[axis_], length()) - first;
  if (count > 0) copy(whole_.slice(axis_, first, count), window.slice(axis_, first - start, count));
  return window;
}

double Stream::time_of(size_t index) const {
  const int64_t start = std::min(static_cast<int64_t>(index) * chunk_, length());
  return static_cast<double>(start) / static_cast<double>(is_sound() ? rate_ : 1);
}

}  // namespace ferrule::cli
