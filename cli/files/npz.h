#pragma once

#include <optional>

#include "ferrule/tensor.h"
#include "files/zip.h"

namespace ferrule::cli {

/// What `numpy.savez` writes: a .npy file for each array.
class Npz {
 public:
  explicit Npz(std::string_view bytes) : archive_(bytes, ".npz"), entries_(archive_.names()) {}

  /// Whether it has an array for the input of that name and position: under the name, or as `arr_K` or `input_K`.
  bool has(const std::string& name, size_t position) const { return find(name, position).has_value(); }
  /// That array, or else the only one. Fails, and lists the arrays, if there are several others.
  Tensor read(const std::string& name, size_t position) const;

 private:
  std::optional<std::string> find(const std::string& name, size_t position) const;

  ZipArchive archive_;
  std::vector<std::string> entries_;
};

}  // namespace ferrule::cli
