#pragma once

#include "results/canvas.h"
#include "results/classes.h"

namespace ferrule::cli {

/// The class of each pixel of a photo, as uint8 [height, width]. Class 0 is the background.
class Mask {
 public:
  /// From the first output that is a map with the input's proportions: of each class's score, of one score that is
  /// held against `threshold`, or of classes.
  Mask(std::span<const Tensor> outputs, const Photo& photo, float threshold);

  const ClassCount& classes() const { return class_count_; }
  /// Each class's share of the pixels.
  void add_to(Result& result, const Labels& labels) const;
  void draw(Canvas& canvas) const;
  void save(const std::string& path) const;

 private:
  Tensor classes_;
  ClassCount class_count_;
};

}  // namespace ferrule::cli
