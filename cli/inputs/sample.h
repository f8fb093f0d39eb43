#pragma once

#include <optional>

#include "inputs/ports.h"
#include "inputs/stream.h"
#include "inputs/video.h"

namespace ferrule::cli {

/// One run's tensors, in the model's order.
using Inputs = std::vector<Tensor>;

/// What one set of files gives a model: the inputs of one run, or of one for each chunk of a stream or frame of a
/// video.
class Sample {
 public:
  /// Each value is a file or a number, and an input with none is made up. A failure, here or later, names the file.
  Sample(const std::vector<Port>& ports, const PerPort& values, const ImageOptions& image, const StreamOptions& stream);

  /// Moves on to the next run, or at first to run 0, which there always is. False if there are no more.
  bool advance();
  const Inputs& inputs() const { return tensors_; }

  /// The one that has lasted longest; null if there is none.
  const Stream* stream() const { return streams_.empty() ? nullptr : &streams_[longest_].source; }
  bool is_video() const { return video_.has_value(); }
  /// The latest frame, or else the first photo.
  const std::optional<Photo>& photo() const { return photo_; }

 private:
  /// What changes an input from run to run.
  template <class Source>
  struct Feed {
    Source source;
    size_t input;
    std::string path;
  };

  void add_file(std::unique_ptr<std::istream> file, const std::string& path, const Port& port,
                const ImageOptions& image, const StreamOptions& stream);

  Inputs tensors_;
  std::vector<Feed<Stream>> streams_;
  size_t longest_ = 0;
  std::optional<Feed<Video>> video_;
  std::optional<Photo> photo_;
  bool has_started_ = false;
};

}  // namespace ferrule::cli
