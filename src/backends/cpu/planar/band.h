#pragma once

#include "backends/cpu/planar/filters.h"
#include "backends/cpu/work.h"

namespace ferrule::cpu {

/// A copy of the inputs that some steps of a planar convolution read, in which a vector is always one load.
///
/// It has the padding, and deals the inputs of each axis out to *strips* by their position modulo the stride. A tap
/// is then a strip moved on by a few places. With a stride of 2, a padding of 1 and three taps:
///
///     input      a b c d e f         strip 0    0 b d f         tap 0 reads it from 0, and tap 2 from b
///                                    strip 1    a c e           tap 1
///
/// Each channel has a plane for each combination of a strip of z, one of y and one of x.
class Band {
 public:
  /// `sizes` are the input's. Step 0 is at `origins`, which is below 0 where there is padding.
  Band(const Kernels& kernels, const ByAxis<PlanarAxis>& axes, int64_t channels, ByAxis<int64_t> sizes,
       ByAxis<int64_t> origins);

  int64_t planes() const {
    return channels_ * std::ssize(strips_[0].starts) * std::ssize(strips_[1].starts) * std::ssize(strips_[2].starts);
  }
  /// Sets the most steps along y and x that it holds. Along z it holds one.
  void reserve(int64_t lines, int64_t columns);
  int64_t bytes() const { return checked_mul(planes(), plane_bytes_); }
  int64_t line_bytes() const { return line_bytes_; }
  /// Of what the first step reads of a channel at a position.
  int64_t offset(int64_t channel, const ByAxis<int64_t>& position) const;

  /// Writes the padding, which then serves each group of channels that is copied in for the same steps.
  void pad(const ByAxis<Range>& steps, std::byte* memory) const;
  void copy(const float* first_plane, const ByAxis<Range>& steps, std::byte* memory) const;

 private:
  struct Strips {
    /// A tap that lies more than `reach` places along every strip starts its own.
    Strips(const PlanarAxis& axis, int64_t reach);
    /// The strip that has a position, and how far along.
    std::pair<int64_t, int64_t> find(int64_t position) const;

    int64_t stride;
    Ints starts;
    /// The most places that a tap lies along its strip.
    int64_t overhang = 0;
  };

  /// The input at place 0 of a strip, and the places that are inside the input.
  struct Inside {
    int64_t first_input;
    Range places;
  };
  Inside inside(size_t axis, int64_t start, Range steps) const;
  void copy_plane(Source from, Target to, int64_t rows, int64_t columns) const;

  const simd::MoveKernels& moves_;
  int64_t lanes_;
  int64_t channels_;
  ByAxis<int64_t> sizes_;
  ByAxis<int64_t> origins_;
  ByAxis<Strips> strips_;
  int64_t line_bytes_ = 0;
  int64_t plane_bytes_ = 0;
};

}  // namespace ferrule::cpu
