#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "backends/undo_log.h"
#include "backends/weight_slabs.h"
#include "base/cancellation.h"
#include "base/float_mode.h"
#include "base/function_ref.h"
#include "partition/partition.h"

// A back end works in three phases: it compiles nodes into compiled ops once for a model, a compiled op plans a step
// once for each set of sizes, and a step runs every time.
namespace ferrule {

namespace backend {
class Context;
}

/// The strides that a compiled op can work with, from the strictest to the freest.
enum class Layout : uint8_t {
  /// Row-major, with no gaps.
  Dense,
  /// A dense last axis, and one distance from each such row to the next: a slice of a concatenation's channels.
  Rows,
  /// A dense last axis.
  DenseLastAxis,
  /// Any strides. The elements of a constant may also be unaligned.
  Strided,
  /// Outside that order: dense, but with the last axis stored second. So an NHWC tensor lies in memory as NCHW.
  Planes,
};

/// The view that is dense if `tensor` has the layout `Planes`.
Tensor channels_first(const Tensor& tensor);
Tensor channels_last(const Tensor& tensor);

bool has_layout(const Tensor& tensor, Layout layout);
/// In elements, of a tensor that has the layout `Rows`.
int64_t row_stride(const Tensor& tensor);

/// A part of a compiled op that its back end lists and times by itself, such as one launch on a GPU.
struct InnerStep {
  /// Positions in CompiledOp::nodes.
  std::vector<size_t> nodes;
  /// For work that has no nodes: what it is, such as "Upload", and how much it moves.
  std::string label;
  size_t bytes = 0;
  double flops = 0;
  double seconds = 0;
};

/// Where a step's operands are in this run: the first element of each, in the compiled op's order.
struct Call {
  void* const* inputs;
  void* const* outputs;
  std::byte* scratch;
  /// Null if nothing can cancel the run.
  Cancellation* cancellation = nullptr;
  /// For each input and then each output, its handle if it is in a device's memory. Null if none is.
  void* const* device_handles = nullptr;
  /// If not null, a step that has inner steps adds them, with their times.
  std::vector<InnerStep>* profile = nullptr;
  /// If not null, a step that updates its input in place first saves what it overwrites.
  UndoLog* undo = nullptr;
  /// For the runtime's own steps on strings and sequences.
  RunObjects* objects = nullptr;
  /// See backend::Call.
  bool* cache_overflowed = nullptr;

  /// For a step that may take long: see Cancellation::check_after.
  void may_stop_after(int64_t work) const {
    if (cancellation) cancellation->check_after(work);
  }
  template <class T = std::byte>
  const T* input(size_t index = 0) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <class T = std::byte>
  T* output(size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
};

struct Step {
  std::function<void(const Call&)> run;
  /// Aligned working memory, whose contents last for one call.
  size_t scratch_bytes = 0;
  double flops = 0;
  /// If not null, the step is the reference's plain evaluation, and this is why its compiled op left these sizes to
  /// that.
  const char* fallback = nullptr;
  /// The most that it saves in Call::undo.
  size_t undo_bytes = 0;
};

/// What a compiled op knows when it plans. At least one output has elements.
struct Planning {
  /// Types, shapes and strides. Only those that are constant for this plan have storage.
  std::span<const Tensor> inputs;
  std::span<const Tensor> outputs;
  /// For any value of the compiled op's nodes: its sizes, and its elements if they decide a size.
  FunctionRef<const TensorInfo&(const Value*)> info;
  int threads;
};

struct Operand {
  const Value* value;
  Layout layout = Layout::Dense;
  /// For an input: the compiled op reads each element before it writes the same one of output 0, so the two may be one.
  bool may_overwrite = false;
  /// The compiled op works on a little of many rows at once, so it is faster if they lie a `skewed_stride` apart.
  bool prefers_skew = false;
};

/// One node, or several that are fused.
struct CompiledOp {
  std::vector<const Node*> nodes;
  /// What the step reads, which leaves out packed weights.
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::function<Step(const Planning&)> plan;
  /// Quantised constants of its nodes of which it never again reads the elements or the scales.
  std::vector<const Value*> absorbed;
  /// The memory of the packed weights.
  size_t weight_bytes = 0;
  /// If set, it gives that of the weights which plans have packed since.
  std::function<size_t()> later_weight_bytes;
  /// Why it is slower than its operators usually are; empty if it is not.
  std::string slow_path;
  Denormals denormals = Denormals::Keep;
  /// Output 0 is input 0 with a few elements replaced. If the two are one memory, it writes only those.
  bool updates_in_place = false;
  /// Empty if it is listed as one step.
  std::vector<InnerStep> inner_steps;
};

struct CompileOptions {
  /// See Precision::Fast.
  bool allows_16_bit_floats = false;
  int threads = 1;
  /// If set, it is told of each constant that a compiled op has packed, and will not read again.
  std::function<void(const Tensor&)> on_packed;
  /// For the packed weights of one program, bodies included.
  std::shared_ptr<WeightSlabs> slabs = std::make_shared<WeightSlabs>();
  /// By node: packed weights that a back end shares among the subgraphs of one graph, as with a tied embedding.
  using SharedWeights = std::unordered_map<const Node*, std::shared_ptr<void>>;
  std::shared_ptr<SharedWeights> shared_weights = std::make_shared<SharedWeights>();
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  /// Why the node is not supported; empty if it is. The answer never depends on a size that is a symbol.
  virtual std::string refusal(const Node& node) const = 0;
  /// Compiled ops that cover the subgraph's nodes, in running order.
  virtual std::vector<CompiledOp> compile(const Subgraph& subgraph, const CompileOptions& options) const = 0;
  /// A step that moves elements between two layouts of one type and shape.
  virtual Step plan_copy(const Tensor& from, const Tensor& to, int threads) const = 0;

  /// At fast precision: gives float16 to the values of a canonical graph that it would compute in that type. It is
  /// asked only if it is the first back end.
  virtual void narrow_activations(Graph& /*graph*/) const {}

  // For a back end whose tensors are on a device, and so have to be copied there and back.

  /// Whether it is also to be offered the views and concatenations next to its nodes.
  virtual bool takes_views() const { return false; }
  /// Why a subgraph of nodes that it supports is not worth taking; empty if it is.
  virtual std::string objection(const Subgraph& /*subgraph*/) const { return {}; }
  /// Whether its steps can work on Call::device_handles.
  virtual bool takes_device_memory() const { return false; }
  /// What can allocate and copy the memory of states that stay on the device; null if they cannot.
  virtual std::shared_ptr<backend::Context> state_keeper() const { return {}; }
  /// The one that makes the runtime's own copies, in the host's memory.
  virtual const Backend& host() const { return *this; }
};

/// In order of preference.
using Backends = std::vector<const Backend*>;

}  // namespace ferrule
