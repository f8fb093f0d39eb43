#pragma once

#include <optional>

#include "inputs/image_input.h"
#include "inputs/ports.h"
#include "inputs/stream.h"

namespace ferrule::cli {

/// One run's tensors, in the model's order.
using Inputs = std::vector<Tensor>;

/// What one set of files gives a model: the inputs of one run, or of one for each chunk of a stream.
class Sample {
 public:
  /// Each value is a file or a number, and an input with none is made up. A failure names the file.
  Sample(const std::vector<Port>& ports, const PerPort& values, const ImageOptions& image, const StreamOptions& stream);

  size_t run_count() const { return stream() ? stream()->chunk_count() : 1; }
  Inputs inputs(size_t run) const;

  /// The longest one; null if there is none.
  const Stream* stream() const;
  /// The first one.
  const std::optional<Photo>& photo() const { return photo_; }

 private:
  void add_file(const std::string& path, const Port& port, const ImageOptions& image, const StreamOptions& stream);

  /// Absent where there is a stream.
  Inputs tensors_;
  std::vector<Stream> streams_;
  std::optional<Photo> photo_;
};

}  // namespace ferrule::cli
