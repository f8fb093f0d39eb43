#pragma once

#include <istream>
#include <memory>
#include <vector>

namespace ferrule::cli {

/// Decodes a sound a piece at a time, with libsndfile, and resamples it with soxr.
class SoundReader {
 public:
  /// Fails if the file is not a sound that it can read.
  explicit SoundReader(std::unique_ptr<std::istream> file);
  ~SoundReader();

  /// The file's own, in hertz.
  int rate() const;
  /// Call it before the first `read`.
  void resample_to(int rate);
  /// The next samples, from -1 to 1: the mean of the file's channels. There are fewer than `count` only at the end.
  std::vector<float> read(int64_t count);

 private:
  class Decoder;
  std::unique_ptr<Decoder> decoder_;
};

}  // namespace ferrule::cli
