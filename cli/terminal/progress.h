#pragma once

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

}  // namespace ferrule::cli
