#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferrule/custom_op.h"
#include "ferrule/element_type.h"
#include "ferrule/list_view.h"
#include "ferrule/model_limits.h"
#include "ferrule/objects.h"

namespace ferrule {

/// One axis of a model's input or output.
struct Axis {
  static constexpr int64_t kFree = -1;
  /// `kFree` if each run decides.
  int64_t size = kFree;
  /// What the model calls a free axis; may be empty.
  std::string name;
};

/// An input or output of a model.
struct Port {
  std::string name;
  ElementType type;
  /// None if not even the rank is known before a run.
  std::optional<std::vector<Axis>> shape;
  /// For an output of DataType::Sequence: the type of its tensors.
  std::optional<DataType> item_type;
  /// Set for an output that is a list of maps, such as a classifier's from labels to probabilities. A run gives that as
  /// a matrix with a row for each map, and these are the keys of its columns: strings or int64.
  Tensor keys;
};

/// Feeds an output of each run to an input of the next. Both then belong to the session, and are no longer ports.
struct StateTie {
  std::string output;
  std::string input;
};

enum class Precision : uint8_t {
  /// Float32 work is done in float32.
  Exact,
  /// A back end may compute, and keep inner tensors, in a 16-bit float type, where its device is faster at that.
  Fast,
};

class Allocator;

/// For a back end that is a plug-in.
struct BackendOptions {
  /// Each back end has its own, such as "device" for opencl.
  std::map<std::string, std::string> settings;
  /// If set, the back end takes its memory from here.
  std::shared_ptr<Allocator> allocator;
  /// The caller's own queue to work in, such as a `cl_command_queue`.
  void* queue = nullptr;
  /// If set, the first run of each set of sizes tries ways to run the kernels, keeps the fastest for later loads too,
  /// and reports here how far it is.
  std::function<void(size_t done, size_t total)> tune;
};

struct LoadOptions {
  /// In order of preference: each node goes to the first that supports it.
  std::vector<std::string> backends = {"cpu", "reference"};
  std::vector<StateTie> states;
  std::vector<CustomOp> custom_ops;
  /// For a model in memory: the file that it came from, which messages name and beside which its external data lies.
  std::string origin;
  Precision precision = Precision::Exact;
  /// The most threads that pack the weights. 0 is all the cores that the process may use.
  int threads = 0;
  /// Where to look for plug-ins, before the folders in FERRULE_PLUGINS and the one that comes with ferrule.
  std::vector<std::string> plugin_folders;
  /// By a back end's name.
  std::map<std::string, BackendOptions> backend_options;
  /// If there are any, the main entry point gives these tensors in place of its own outputs, and computes only what
  /// they need. Model::nodes() has the names.
  std::vector<std::string> outputs;
  Limits limits;
  /// Unset, the model's files are read, and only what a run needs stays in memory. The few calls that need a whole file
  /// read it again, and fail if it has been overwritten. If false, all of it stays, and no call needs the file.
  /// If true, the files are mapped, which suits huge tables, and must not be written to while the model lives.
  std::optional<bool> map_files;
  /// Those of Model::optional_inputs() that every run gives. They follow the other inputs, in the file's order.
  std::vector<std::string> inputs;
  /// Fixes free sizes of the main entry point's inputs, by their names. The empty name is the first input, and
  /// Axis::kFree leaves a size as it is. In the other inputs, an axis with the name of a fixed one gets its size.
  std::map<std::string, std::vector<int64_t>> shapes;
  /// Ignores the shapes that the file declares for inputs, so that a model with a fixed batch may take another. Its
  /// layers must suit the new sizes.
  bool free_inputs = false;
};

using Metadata = std::map<std::string, std::string>;

/// What a file says about its model. A field is empty or 0 if it says nothing.
struct ModelInfo {
  std::string producer;
  std::string description;
  std::string domain;
  int64_t version = 0;
  std::string graph_name;
  std::string graph_description;
  /// Only the file's own.
  Metadata entries;
};

/// A node of the model, before any is optimised away or fused.
struct NodeInfo {
  std::string name;
  /// In ferrule's terms, such as "Conv + Clamp".
  std::string operators;
  /// The names of the tensors that it reads, bar constants.
  std::vector<std::string> inputs;
  std::vector<Port> outputs;
};

/// One step of a run: a kernel, and the nodes that were fused into it.
struct StepInfo {
  /// The model's name for the first node.
  std::string name;
  /// Such as "Conv + Add + Clamp".
  std::string operators;
  std::string backend;
  /// The type and shape of the first output, with "?" for a size that is not known.
  std::string output;
  /// Arithmetic operations, the size of the operands and weights, and time, from Session::profile only.
  double flops = 0;
  double bytes = 0;
  double seconds = 0;
  /// Why the back ends that were preferred did not take it; empty if none was.
  std::string fallback;
  /// The same in Model::steps() and in a profile. A copy has that of the step which it serves, if any.
  std::optional<size_t> id;
  /// From Session::profile only: how much of the arena is in use.
  size_t arena_bytes = 0;
  /// From Model::steps() only: the tensors that it reads and writes, bar constants. The model's inputs and outputs
  /// have their own names, and the others are numbered, as "%7".
  std::vector<std::string> reads;
  std::vector<std::string> writes;
  /// Why its back end runs it more slowly than such operators usually run; empty if it does not.
  std::string slow_path;
  /// Whether it works out sizes, which a plan does once, so that it takes no time in a run.
  bool is_shape_arithmetic = false;
};

/// A model that is ready to run. It is immutable: copies share it, and any number of threads may use it.
///
/// A `signature` names one of a model's entry points. The empty name is the main one.
class FERRULE_API Model {
 public:
  /// Throws an Error that lists every unsupported node, if the model cannot run. If only some of its entry points
  /// cannot, it loads, and their runs throw.
  static Model load(const std::string& path, const LoadOptions& options = {});
  /// The same for a file's contents. They are copied, unless there is an `owner`, which is then kept while in use.
  static Model from_bytes(std::span<const std::byte> bytes, const LoadOptions& options = {},
                          std::shared_ptr<const void> owner = {});

  const std::vector<Port>& inputs(std::string_view signature = {}) const;
  const std::vector<Port>& outputs(std::string_view signature = {}) const;
  /// The outputs for inputs of these shapes. A size that depends on their elements stays free.
  std::vector<Port> outputs_for(ListView<Shape> inputs, std::string_view signature = {}) const;
  /// Inputs of the main entry point for which the file has a value. Session::run_named can override them.
  const std::vector<Port>& optional_inputs() const;
  /// The names of the entry points besides the main one.
  std::vector<std::string> signatures() const;
  /// The file's own entries, whose values may be binary, and its "description" and "producer" if it states them.
  const Metadata& metadata() const;
  /// The same with its parts apart, and some more.
  const ModelInfo& info() const;
  /// The file's contents as they were loaded, which stay in memory from then on; empty for a Builder's model.
  std::span<const std::byte> bytes() const;
  /// The files that the model was read from, with those of its external data.
  std::vector<std::string> paths() const;
  /// A hash of the contents and of the external data, which is the same in every release. It is no signature.
  uint64_t fingerprint() const;

  /// The nodes and the steps of the main entry point, each after those that it reads. The few models that can be
  /// compiled only once a run gives inputs have none until then.
  std::vector<NodeInfo> nodes() const;
  std::vector<StepInfo> steps() const;
  /// The memory that the main entry point's packed weights take. With free sizes, some are packed by the first run.
  size_t weight_bytes() const;

  class Impl;

 private:
  friend class Builder;
  friend class Session;
  explicit Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace ferrule
