#pragma once

#include <cstdio>
#include <memory>
#include <vector>

#include "ferrule/tensor.h"

namespace ferrule::quantizer {

using Tensors = std::vector<Tensor>;

/// Lists of tensors in a temporary file, so that many of them take no memory. The file has no name, and goes with it.
class TensorStore {
 public:
  TensorStore();

  /// Returns its index.
  size_t add(const Tensors& tensors);
  Tensors operator[](size_t index) const;

 private:
  struct Record {
    std::fpos_t position;
    std::vector<std::pair<ElementType, Shape>> tensors;
  };

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::vector<Record> records_;
};

}  // namespace ferrule::quantizer
