#pragma once

#include "files/wav.h"
#include "options.h"

namespace ferrule::cli {

/// A long tensor, which a model takes a chunk at a time.
class Stream {
 public:
  /// A sound is one chunk if the port's length is free and the options give none.
  Stream(const Sound& sound, const Port& port, const StreamOptions& options);
  /// Time is the axis along which the tensor and the port differ, or else the port's last free one.
  Stream(const Tensor& whole, const Port& port, const StreamOptions& options);

  size_t chunk_count() const { return (length() + chunk_ - 1) / chunk_; }
  /// With the context before it. Zeros stand for what lies outside the stream.
  Tensor chunk(size_t index) const;
  /// When that chunk begins, or the stream ends: in seconds for a sound, and else in elements.
  double time_of(size_t index) const;
  bool is_sound() const { return rate_ > 0; }

 private:
  int64_t length() const { return whole_.shape()[axis_]; }
  void choose_chunk(const Port& port, const StreamOptions& options);

  Tensor whole_;
  size_t axis_ = 0;
  int64_t chunk_ = 1;
  int64_t context_ = 0;
  int64_t rate_ = 0;
};

}  // namespace ferrule::cli
