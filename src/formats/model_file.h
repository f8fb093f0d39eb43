#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/mapped_file.h"
#include "ferrule/model.h"
#include "graph/graph.h"
#include "ops/custom.h"

namespace ferrule {

/// An entry point, as the file declares it.
struct Signature {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// A parsed and checked model file. Errors from it name the node or tensor; the runtime adds the file's name.
class ModelFile {
 public:
  virtual ~ModelFile() = default;

  /// The first is the main entry point, whose name is empty.
  virtual const std::vector<Signature>& signatures() const = 0;
  virtual Metadata metadata() const { return {}; }

  /// Lowers an entry point, given what is known of its inputs. The graph has the signature's inputs and outputs in
  /// order, then those of its states. Its constants are views that keep the file's bytes alive.
  ///
  /// Throws NeedsInputs if it takes more knowledge of the inputs; the runtime then calls again with the shapes of a
  /// run, and if need be the elements of its small inputs. Any other Error lists every node that cannot be lowered.
  virtual Graph import(size_t signature, std::span<const TensorInfo> inputs) const = 0;
};

/// Tells the format from the bytes. `path` is where they came from, for files that keep their weights beside them;
/// those are mapped or read, as `map_files` says.
std::unique_ptr<ModelFile> open_model_file(SharedBytes bytes, const std::string& path, const CustomOps& custom_ops = {},
                                           bool map_files = true);

}  // namespace ferrule
