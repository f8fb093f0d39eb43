#pragma once

#include <map>

#include "formats/model_files.h"
#include "graph/graph.h"

namespace ferrule {

/// Frees the part of a file that holds a constant once a compiled op has packed it, so that a weight is resident once.
class PackedConstants {
 public:
  /// `graph` is about to be compiled, and is the only reader of `copies`.
  PackedConstants(const Graph& graph, const ModelFiles::OwnCopies& copies);

  /// Frees all that no constant lies in, such as scales that the importer has copied. The file cannot be read after.
  void release_the_rest() const;
  /// For CompileOptions::on_packed.
  void release(const Tensor& constant);

 private:
  void add_uses(const Graph& graph);
  void add_use(const Tensor& constant);

  const ModelFiles::OwnCopies& copies_;
  /// Of the memory that each use of a constant reads. Each list is sorted on its own.
  std::vector<const std::byte*> begins_;
  std::vector<const std::byte*> ends_;
  /// How many uses are done with each extent that several have.
  std::map<std::pair<const std::byte*, size_t>, ptrdiff_t> releases_;
};

}  // namespace ferrule
