#pragma once

#include <functional>

#include "files/sound.h"
#include "options.h"

namespace ferrule::cli {

/// A sound or a long tensor, which a model takes a chunk at a time. It holds only the latest chunk of a sound.
class Stream {
 public:
  /// A sound is one chunk if the port's length is free and the options give none.
  Stream(const std::shared_ptr<SoundReader>& sound, const Port& port, const StreamOptions& options);
  /// Time is the axis along which the tensor and the port differ, or else the port's last free one.
  Stream(const Tensor& whole, const Port& port, const StreamOptions& options);

  /// Moves on to the next chunk, or at first to chunk 0. False if it lies past the end.
  bool advance();
  /// With the context before it. Zeros stand for what lies outside the stream.
  const Tensor& chunk() const { return window_; }

  /// When a chunk up to the next begins, or the stream ends: in seconds for a sound, and else in elements.
  double time_of(size_t index) const;
  bool is_sound() const { return rate_ > 0; }

 private:
  void choose_chunk(const Port& port, const StreamOptions& options);

  /// Gives up to that many more steps of time.
  std::function<Tensor(int64_t count)> read_;
  size_t axis_ = 0;
  /// The largest number stands for the whole stream, until that has been read.
  int64_t chunk_ = INT64_MAX;
  int64_t context_ = 0;
  int64_t rate_ = 0;
  int64_t length_so_far_ = 0;
  Tensor window_;
};

}  // namespace ferrule::cli
