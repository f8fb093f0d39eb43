#include "terminal/progress.h"

#include <cstdio>

#include "base/system/console.h"
#include "terminal/describe.h"
#include "terminal/style.h"

namespace ferrule::cli {
namespace {

constexpr size_t kBarWidth = 24;
constexpr double kSecondsBetweenDraws = 0.1;
constexpr const char* kClearLine = "\r\x1b[K";

size_t terminal_width() { return console_columns() > 0 ? console_columns() : 80; }

}  // namespace

Progress::Progress(std::string title, size_t total)
    : title_(std::move(title)), total_(total), enabled_(total > 1 && is_terminal(stderr)) {
  if (enabled_) draw({});
}

void Progress::advance(size_t count, std::string_view note) {
  done_ = std::min(done_ + count, total_);
  if (enabled_ && (!shown_ || since_drawn_.seconds() >= kSecondsBetweenDraws)) draw(note);
}

void Progress::hide() {
  if (shown_) std::fputs(kClearLine, stderr);
  shown_ = false;
}

void Progress::draw(std::string_view note) {
  const std::string filled(kBarWidth * done_ / total_, '#');
  std::string line = fmt::format("{} [{:.<{}}] {}/{}", title_, filled, kBarWidth, done_, total_);
  if (done_ > 0) {
    const auto left = static_cast<int64_t>(since_start_.seconds() * (total_ - done_) / done_);
    line += fmt::format(", {}:{:02} left", left / 60, left % 60);
  }
  line += "  " + printable(note);
  std::fflush(stdout);
  // A line that wrapped could not be cleared.
  fmt::print(stderr, "{}{}", kClearLine, line.substr(0, terminal_width() - 1));
  shown_ = true;
  since_drawn_ = {};
}

void StageProgress::operator()(std::string_view stage, size_t done, size_t total) {
  if (!bar_) bar_.emplace(std::string(stage), total);
  bar_->advance(done - shown_);
  shown_ = done == total ? 0 : done;
  if (done == total) bar_.reset();
}

}  // namespace ferrule::cli
