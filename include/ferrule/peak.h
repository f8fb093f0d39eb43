#pragma once

#include "ferrule/model.h"

namespace ferrule {

/// The most that the processor can do in a second, with all the threads that it was measured on.
struct Peak {
  /// Float32 operations; a multiply-add is two.
  double flops = 0;
  /// Bytes read from the cores' own caches, which hold `cache_bytes` together, and from memory.
  double cache_bandwidth = 0;
  double memory_bandwidth = 0;
  double cache_bytes = 0;

  /// How long a profiled step would take at the peak: its arithmetic or its traffic, whichever is longer. Winograd's
  /// algorithm, 8-bit instructions and a shared cache can all beat that.
  double seconds_for(const StepInfo& step) const {
    const double arithmetic = step.flops / flops;
    const double traffic = step.bytes / (step.bytes <= cache_bytes ? cache_bandwidth : memory_bandwidth);
    return arithmetic > traffic ? arithmetic : traffic;
  }
};

/// Takes about a tenth of a second, and 128 MiB meanwhile. `threads` is as in SessionOptions.
FERRULE_API Peak measure_peak(int threads = 0);

}  // namespace ferrule
