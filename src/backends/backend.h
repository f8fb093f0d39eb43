#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/cancellation.h"
#include "base/float_mode.h"
#include "base/function_ref.h"
#include "partition/partition.h"

// A back end works in three phases: it compiles nodes into kernels once for a model, a kernel plans a step once for
// each set of sizes, and a step runs every time.
namespace ferrule {

/// The strides that a kernel can work with, from the strictest to the freest.
enum class Layout : uint8_t {
  /// Row-major, with no gaps.
  Dense,
  /// A dense last axis, and one distance from each such row to the next: a slice of a concatenation's channels.
  Rows,
  /// A dense last axis.
  DenseLastAxis,
  /// Any strides. The elements of a constant may also be unaligned.
  Strided,
};

bool has_layout(const Tensor& tensor, Layout layout);
/// In elements, of a tensor that has the layout `Rows`.
int64_t row_stride(const Tensor& tensor);

/// Where a step's operands are in this run: the first element of each, in the kernel's order.
struct Call {
  void* const* inputs;
  void* const* outputs;
  std::byte* scratch;
  /// Null if nothing can cancel the run.
  Cancellation* cancellation = nullptr;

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
  /// If not null, the step is the reference's plain evaluation, and this is why its kernel left these sizes to that.
  const char* fallback = nullptr;
};

/// What a kernel knows when it plans. At least one output has elements.
struct Planning {
  /// Types, shapes and strides. Only those that are constant for this plan have storage.
  std::span<const Tensor> inputs;
  std::span<const Tensor> outputs;
  /// For any value of the kernel's nodes: its sizes, and its elements if they decide a size.
  FunctionRef<const TensorInfo&(const Value*)> info;
  int threads;
};

struct Operand {
  const Value* value;
  Layout layout = Layout::Dense;
  /// For an input: the kernel reads each element before it writes the same one of output 0, so the two may be one.
  bool may_overwrite = false;
  /// The kernel works on a little of many rows at once, so it is faster if they lie a `skewed_stride` apart.
  bool prefers_skew = false;
};

/// One node, or several that are fused.
struct Kernel {
  std::vector<const Node*> nodes;
  /// What the step reads, which leaves out packed weights.
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::function<Step(const Planning&)> plan;
  /// The memory of the packed weights.
  size_t weight_bytes = 0;
  Denormals denormals = Denormals::Keep;
};

struct CompileOptions {
  /// See Precision::Fast.
  bool may_halve_floats = false;
  int threads = 1;
  /// If set, it is told of each constant that a kernel has packed, and will not read again.
  std::function<void(const Tensor&)> on_packed;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  /// Why the node is not supported; empty if it is. The answer never depends on a size that is a symbol.
  virtual std::string refusal(const Node& node) const = 0;
  /// Kernels that cover the subgraph's nodes, in running order.
  virtual std::vector<Kernel> compile(const Subgraph& subgraph, const CompileOptions& options) const = 0;
  /// A step that moves elements between two layouts of one type and shape.
  virtual Step plan_copy(const Tensor& from, const Tensor& to, int threads) const = 0;
};

/// In order of preference.
using Backends = std::vector<const Backend*>;

/// Fails, and lists the choices, if a name is unknown.
Backends find_backends(std::span<const std::string> names);

}  // namespace ferrule
