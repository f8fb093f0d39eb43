#pragma once

#include <functional>

#include "inputs/ports.h"
#include "terminal/progress.h"

namespace ferrule::cli {

/// One of the sets of files that folders and patterns stand for.
struct BatchItem {
  PerPort values;
  /// The file that tells it from the others, and that file's path below the folder that holds them all.
  std::string file;
  std::string name;
};

/// Expands the values that are folders or patterns, and pairs their files in order. `more` files go to the first input
/// that has no value, or else join the last one's. Empty if there is no folder, no pattern and no more.
std::vector<BatchItem> expand_batch(const PerPort& values, const std::vector<std::string>& more);

/// Works through files under a progress bar, and carries on past those that fail.
class Batch {
 public:
  Batch(std::string title, size_t count) : progress(std::move(title), count), count_(count) {}

  /// Returns the message if `work` fails, and prints it too.
  std::optional<std::string> attempt(const std::string& file, const std::function<void()>& work);
  /// Fails if any file did.
  void finish();

  Progress progress;

 private:
  size_t count_;
  size_t failures_ = 0;
};

}  // namespace ferrule::cli
