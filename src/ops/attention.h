#pragma once

#include <algorithm>

#include "base/fail.h"
#include "ferrule/ops/attention.h"

namespace ferrule {

/// The keys of one batch entry that are in use, and those among them that each query's place lets it see.
class KeyBand {
 public:
  /// `length` and `position` are null if the inputs are absent. Fails if the length does not fit.
  KeyBand(const Attention& op, int64_t queries, int64_t keys, const int64_t* length, const int64_t* position)
      : length_(length ? *length : keys), before_(bounded(op.left_window)), after_(bounded(op.look_ahead())) {
    require(length_ >= 0 && length_ <= keys, "a length of ", length_, " does not fit ", keys, " keys");
    position_ = position ? std::clamp(*position, -kFar / 2, kFar / 2) : length_ - queries;
  }

  int64_t length() const { return length_; }
  int64_t begin(int64_t query) const { return std::clamp<int64_t>(position_ + query - before_, 0, length_); }
  int64_t end(int64_t query) const { return std::clamp<int64_t>(position_ + query + after_ + 1, 0, length_); }

 private:
  /// Past the end of any tensor, and far from overflowing.
  static constexpr int64_t kFar = int64_t{1} << 60;
  static int64_t bounded(int64_t window) { return window < 0 ? kFar : std::min(window, kFar); }

  int64_t length_;
  int64_t position_;
  int64_t before_;
  int64_t after_;
};

/// The first of UpdateCache's new rows. Fails if they do not fit.
inline int64_t checked_start(int64_t start, int64_t rows, int64_t room) {
  require(start >= 0 && rows <= room && start <= room - rows, rows, " rows from ", start, " on do not fit a cache of ",
          room);
  return start;
}

}  // namespace ferrule
