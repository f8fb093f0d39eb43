#pragma once

#include "inputs/batch.h"
#include "inputs/sample.h"

namespace ferrule::cli {

/// The inputs of one run after another, from all the files that `--data` stands for. Each chunk of a stream is a run.
class CalibrationData {
 public:
  CalibrationData(const Model& model, const Options& options, const std::vector<std::string>& arguments);

  /// None at the end.
  std::optional<Inputs> next();
  /// A message that starts with the number of a sample, from 1, gets its file's name in place of that.
  std::string with_file_named(const std::string& message) const;

 private:
  std::vector<Port> ports_;
  const ImageOptions& image_;
  StreamOptions stream_;
  std::vector<BatchItem> items_;
  std::optional<Sample> sample_;
  /// For each file that has been opened: how many samples came before it.
  std::vector<size_t> starts_;
  size_t given_ = 0;
  std::optional<Progress> progress_;
};

}  // namespace ferrule::cli
