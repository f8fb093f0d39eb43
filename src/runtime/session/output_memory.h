#pragma once

#include <memory>

#include "ferrule/tensor.h"

namespace ferrule {

/// Makes the tensors for one output of successive runs. When the caller drops a large one, its memory is kept for the
/// next: the heap would hand it back to the system, and each run would then pay for fresh pages.
class OutputMemory {
 public:
  Tensor make(const ElementType& type, const Shape& shape);

 private:
  struct Spare;
  /// Shared with the tensors, which any thread may drop, even after the session.
  std::shared_ptr<Spare> spare_;
};

}  // namespace ferrule
