#pragma once

#include <algorithm>
#include <functional>

#include "ops/pooling.h"

// The two gradients that no forward operator computes well. Only the gradient rules make these nodes.
namespace ferrule {

/// Of a Conv's weights, [out, kernel..., in / groups]. Inputs: the Conv's input, and the gradient of its output, which
/// may leave out the last places of the window.
struct WeightGradient {
  Ints kernel;
  Window window;
  int64_t groups = 1;
  FERRULE_OP(WeightGradient, kernel, window, groups);

  WindowAxes axes(const Shape& input, const Shape& output) const;
};

/// Of a Pool's input. Inputs: the Pool's input, its output, and the gradient of that. Of equal maxima, the first takes
/// all.
struct PoolGradient {
  Pool pool;
  FERRULE_OP(PoolGradient, pool);

  /// For one image. `share` is room for a pixel.
  template <class T>
  void spread(const WindowAxes& axes, int64_t channels, const T* x, const T* y, const T* dy, T* share, T* dx) const {
    for_each_place(axes, [&](const Shape& place) {
      const auto divisor =
          static_cast<T>(pool.kind == PoolKind::Max ? 1 : counted_taps(axes, place, pool.count_padding));
      std::transform(dy, dy + channels, share, [=](T whole) { return whole / divisor; });
      for_each_tap(axes, place, [&](int64_t /*tap*/, int64_t pixel) {
        T* sums = dx + pixel * channels;
        if (pool.kind == PoolKind::Max) return give_to_maxima(channels, x + pixel * channels, y, share, sums);
        std::transform(sums, sums + channels, share, sums, std::plus{});
      });
      y += channels;
      dy += channels;
    });
  }

 private:
  template <class T>
  static void give_to_maxima(int64_t channels, const T* x, const T* maxima, T* __restrict share, T* __restrict sums) {
    for (int64_t c = 0; c < channels; ++c) {
      const T left = share[c];
      const bool wins = x[c] == maxima[c];
      const T taken = wins ? left : 0;
      share[c] = left - taken;
      sums[c] += taken;
    }
  }
};

}  // namespace ferrule
