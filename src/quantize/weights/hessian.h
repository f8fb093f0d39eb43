#pragma once

#include "quantize/measure/observer.h"
#include "quantize/weights/matrix.h"

namespace ferrule::quantizer {

/// If a row of weights changes by e, its results have a mean squared error of e' H e. The Hessian H is the mean of
/// x x', over the patches x that the layer reads. Only blocks on its diagonal are kept, which bounds the work.
struct Hessian {
  /// One block, with its terms in `order`, as L L'.
  struct Block {
    /// From the least mean square to the greatest.
    std::vector<int32_t> order;
    /// Lower triangular, in a row-major square.
    Floats cholesky;
  };

  /// Of each term, for all the groups.
  Floats means;
  Floats mean_squares;
  int64_t block_size = 0;
  std::vector<Block> blocks;
};

/// Calls `use(index, hessian)` for each of the products. They take as many passes as it needs to bound the memory.
void for_each_hessian(const Observer& observer, const Graph& graph, const std::vector<const Node*>& products,
                      const Samples& samples, FunctionRef<void(size_t, const Hessian&)> use);

}  // namespace ferrule::quantizer
