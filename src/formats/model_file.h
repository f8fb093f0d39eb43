#pragma once

#include <functional>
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
  /// Inputs for which the file has a value, and which are constants unless the caller asks for them.
  std::vector<Port> optional_inputs;
};

/// A parsed and checked model file. Errors from it name the node or tensor; the runtime adds the file's name.
class ModelFile {
 public:
  virtual ~ModelFile() = default;

  /// The first is the main entry point, whose name is empty.
  virtual const std::vector<Signature>& signatures() const = 0;
  virtual ModelInfo info() const { return {}; }

  /// Lowers an entry point, given what is known of its inputs. The graph has the signature's inputs and outputs in
  /// order, then those of its states. Its constants are views that keep the file's bytes alive.
  ///
  /// Throws NeedsInputs if it takes more knowledge of the inputs; the runtime then calls again with the shapes of a
  /// run, and if need be the elements of its small inputs. Any other Error lists every node that cannot be lowered.
  virtual Graph import(size_t signature, std::span<const TensorInfo> inputs) const = 0;
};

/// Gives the file of weights that a model names.
using ExternalData = std::function<SharedBytes(std::string_view location)>;

enum class FileFormat { Onnx, TfLite, ArmNn };
/// Protocol buffers have no signature, so any other file counts as ONNX, whose reader rejects it.
FileFormat format_of(std::span<const std::byte> bytes);

/// The optional inputs that `inputs` names follow the others.
std::unique_ptr<ModelFile> open_model_file(SharedBytes bytes, const ExternalData& external, const CustomOps& custom_ops,
                                           std::span<const std::string> inputs);

}  // namespace ferrule
