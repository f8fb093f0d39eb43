#pragma once

#include "ferrule/ops/op.h"

namespace ferrule {

/// The discrete Fourier transform along `axis`, in O(n log n) for any length n. The last axis of x and of the output
/// holds the parts of each number: real and imaginary, or the real part alone.
///
/// Inputs: x, and n as one integer; x is cut or padded with zeros to that length. The inverse divides by n.
struct Dft {
  int64_t axis = 0;
  bool inverse = false;
  /// The spectrum is that of a real signal, so only its first n / 2 + 1 bins are given, or for the inverse taken. The
  /// inverse then gives real numbers.
  bool one_sided = false;
  FERRULE_OP(Dft, axis, inverse, one_sided);
};

}  // namespace ferrule
