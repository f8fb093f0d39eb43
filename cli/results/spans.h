#pragma once

#include "inputs/stream.h"
#include "results/classes.h"

namespace ferrule::cli {

/// Finds the stretches of a stream through which one class is the best, with a score above a threshold.
class Spans {
 public:
  explicit Spans(float threshold) : threshold_(threshold) {}

  /// For each chunk in turn.
  void add_chunk(const Scores& scores);
  void add_to(Result& result, const Stream& stream) const;

 private:
  struct Span {
    size_t first_chunk;
    size_t end_chunk;
    size_t index;
    std::string label;
    /// The highest in the span.
    float score;
  };

  float threshold_;
  size_t chunks_ = 0;
  std::vector<Span> spans_;
};

/// Such as "0.512 s to 1.024 s", from the start of one chunk to the start of another.
std::string describe_time(const Stream& stream, size_t first_chunk, size_t end_chunk);

}  // namespace ferrule::cli
