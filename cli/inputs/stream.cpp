#include "inputs/stream.h"

#include <algorithm>
#include <utility>

#include "conversion.h"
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

Stream::Stream(const std::shared_ptr<SoundReader>& sound, const Port& port, const StreamOptions& options)
    : axis_(time_axis_of_sound(port)), rate_(options.rate) {
  if (rate_ == 0) {
    fail(
        "the sound has {0} samples a second, and the model does not say how many it takes: add --rate with the model's "
        "rate, such as --rate 16000",
        sound->rate());
  }
  if (port.type != DataType::Int16 && !is_real(port.type)) {
    fail("input '{}' is {}, but a sound is real numbers or int16", port.name, describe(port));
  }
  sound->resample_to(options.rate);
  read_ = [sound, type = port.type, shape = Shape(port.shape->size(), 1), axis = axis_](int64_t count) mutable {
    std::vector<float> samples = sound->read(count);
    if (type == DataType::Int16) {
      for (float& sample : samples) sample = std::clamp(sample * kInt16Range, -kInt16Range, kInt16Range - 1);
    }
    shape[axis] = std::ssize(samples);
    Tensor piece(type, shape);
    copy(Tensor(DataType::Float32, shape, samples.data()), piece);
    return piece;
  };
  choose_chunk(port, options);
}

Stream::Stream(const Tensor& whole, const Port& port, const StreamOptions& options)
    : axis_(time_axis_of_tensor(whole.shape(), port)) {
  read_ = [rest = as_port_type(whole, port.type), axis = axis_](int64_t count) mutable {
    count = std::min(count, rest.shape()[axis]);
    return std::exchange(rest, rest.slice(axis, count, rest.shape()[axis] - count)).slice(axis, 0, count);
  };
  choose_chunk(port, options);
}

void Stream::choose_chunk(const Port& port, const StreamOptions& options) {
  const int64_t size = (*port.shape)[axis_].size;
  context_ = options.context;
  if (size != Axis::kFree) chunk_ = size - context_;
  if (options.chunk > 0) chunk_ = options.chunk;
  if (size == Axis::kFree || (chunk_ > 0 && context_ + chunk_ == size)) return;
  fail("input '{}' takes {} at a time, so --chunk and --context must add up to that", port.name, size);
}

bool Stream::advance() {
  const Tensor piece = read_(chunk_);
  const int64_t count = piece.shape()[axis_];
  length_so_far_ += count;
  if (length_so_far_ == 0) fail("it is empty");
  if (chunk_ == INT64_MAX) chunk_ = count;

  Shape shape = piece.shape();
  shape[axis_] = context_ + chunk_;
  const Tensor window = filled(piece.type(), shape, 0);
  if (window_) copy(window_.slice(axis_, chunk_, context_), window.slice(axis_, 0, context_));
  copy(piece, window.slice(axis_, context_, count));
  window_ = window;
  return count > 0;
}

double Stream::time_of(size_t index) const {
  const int64_t start = std::min(static_cast<int64_t>(index) * chunk_, length_so_far_);
  return static_cast<double>(start) / static_cast<double>(is_sound() ? rate_ : 1);
}

}  // namespace ferrule::cli
