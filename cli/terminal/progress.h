#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "timing.h"

namespace ferrule::cli {

/// A progress bar on standard error, if that is a terminal. It leaves nothing behind.
class Progress {
 public:
  Progress(std::string title, size_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { hide(); }

  /// Counts items as done. The `note` follows the bar.
  void advance(size_t count = 1, std::string_view note = {});
  /// Clears the line for other output. The next `advance` draws the bar again.
  void hide();

 private:
  void draw(std::string_view note);

  std::string title_;
  size_t total_;
  size_t done_ = 0;
  bool enabled_;
  bool shown_ = false;
  Stopwatch since_start_;
  Stopwatch since_drawn_;
};

/// Shows what the library reports of its stages, with a bar for each in turn.
class StageProgress {
 public:
  void operator()(std::string_view stage, size_t done, size_t total);

 private:
  std::optional<Progress> bar_;
  size_t shown_ = 0;
};

}  // namespace ferrule::cli
