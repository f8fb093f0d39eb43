#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ferrule/devices.h"
#include "ferrule/model.h"
#include "ferrule/ops/op.h"

namespace ferrule {

/// The descriptor, whatever its type.
template <>
inline const void* Op::as<void>() const {
  return descriptor_.get();
}

}  // namespace ferrule

// What a back end implements; docs/backends.md is the guide. It reports a failure by throwing an Error.
namespace ferrule::backend {

/// Changes whenever this interface does, or a type or descriptor that it shows. A plug-in must match it exactly.
inline constexpr int kVersion = 2;

/// A tensor that a node reads or makes.
struct Value {
  /// Its position in Subgraph::values.
  size_t id = 0;
  ElementType type;
  /// With Axis::kFree for the sizes that a run decides.
  Shape shape;
  /// The elements, if they are known. They may have any strides and alignment, which `copy` copes with.
  Tensor constant;
};

class FERRULE_API Node {
 public:
  explicit Node(Op op) : op_(std::move(op)) {}

  std::string name;
  /// Null for an optional input that is left out.
  std::vector<const Value*> inputs;
  std::vector<const Value*> outputs;

  /// Null if the input is left out.
  const Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  const Value& output(size_t index = 0) const { return *outputs[index]; }

  std::string_view operator_name() const { return op_.name(); }
  /// The descriptor; null if this is another operator. It goes by name, since a plug-in has its own copy of the
  /// library.
  template <class Descriptor>
  const Descriptor* as() const {
    return operator_name() == Descriptor::kName ? static_cast<const Descriptor*>(op_.as<void>()) : nullptr;
  }

  /// Whether the result is input 0 with other strides: a reshape, a transpose, a slice or the like.
  bool is_view() const;
  /// That view of `x`, which needs no storage, once the sizes are known. No tensor if a reshape would take a copy.
  Tensor view(const Tensor& x) const;
  /// Does what the reference back end does. The outputs must be contiguous.
  void evaluate(std::span<const Tensor> given, std::span<const Tensor> results) const;

 private:
  Op op_;
};

/// Nodes that one back end runs together.
struct Subgraph {
  Subgraph() = default;
  Subgraph(const Subgraph&) = delete;
  Subgraph& operator=(const Subgraph&) = delete;

  std::vector<Value> values;
  /// In running order.
  std::vector<Node> nodes;
  /// What each run brings, which leaves out the model's constants, and what it takes away.
  std::vector<const Value*> inputs;
  std::vector<const Value*> outputs;
};

/// A line of `ferrule inspect` or `ferrule profile`: nodes that were fused, or other work.
struct Step {
  /// Positions in Subgraph::nodes.
  std::vector<size_t> nodes;
  /// For work that has no nodes: what it is, such as "Upload", and how much it moves. With nodes, a label may say
  /// which kernel ran.
  std::string label;
  size_t bytes = 0;
  double flops = 0;
  double seconds = 0;
};

/// The contiguous elements of one of a subgraph's inputs or outputs.
struct Memory {
  void* host = nullptr;
  /// The handle that the caller gave to `device_tensor`, or one from Context::allocate. If there is one, `host` is not
  /// to be used. The cache of an UpdateCache and its result may have the same.
  void* device = nullptr;
};

struct Call {
  std::span<const Memory> inputs;
  std::span<const Memory> outputs;
  /// If set, the run may add its steps, with their times.
  std::vector<Step>* profile = nullptr;
  /// If set, the run must make it true if an UpdateCache stores a float16 that is not finite in a device's memory.
  bool* cache_overflowed = nullptr;
};

/// A subgraph for one set of sizes. It belongs to one session, so it has one caller at a time.
class Plan {
 public:
  virtual ~Plan() = default;
  /// The outputs are complete when it returns.
  virtual void run(const Call& call) = 0;
};

/// A subgraph with its weights packed or uploaded. All of a model's sessions share it, on any threads.
class Compiled {
 public:
  virtual ~Compiled() = default;
  /// `sized` is the subgraph again, and outlives the plan. All its sizes are numbers, and the inputs that decide them
  /// are constants. No tensor is empty but those, and perhaps a part of a Concat or the cache of an UpdateCache.
  virtual std::unique_ptr<Plan> plan(const Subgraph& sized) const = 0;
  /// How the nodes are fused. Without this, they are shown as one step.
  virtual std::vector<Step> steps() const { return {}; }
  virtual size_t weight_bytes() const { return 0; }
};

/// An open device. The models that are loaded with the same options share it, on any threads, and it outlives them.
class Context {
 public:
  virtual ~Context() = default;

  /// Why the node is not supported; empty if it is. The answer must hold for any free sizes.
  virtual std::string refusal(const Node& node) const = 0;
  /// Why supported nodes are better left to later back ends, as when the copies would cost more than the work; empty
  /// if they are not. They come here all the same if no later one can run them.
  virtual std::string objection(const Subgraph& /*subgraph*/) const { return {}; }
  /// `subgraph` outlives the result.
  virtual std::unique_ptr<Compiled> compile(const Subgraph& subgraph) = 0;

  /// Whether its plans heed Memory::device.
  virtual bool takes_device_memory() const { return false; }
  /// Memory in which a state can stay on the device from run to run, as a handle for Memory::device. A back end that
  /// gives none has its states copied to and from the host.
  virtual std::shared_ptr<void> allocate(size_t /*bytes*/) { return {}; }
  /// Between such memory and the host's, or more of it. The bytes have arrived when it returns.
  virtual void copy(const Memory& /*from*/, size_t /*from_offset*/, const Memory& /*to*/, size_t /*to_offset*/,
                    size_t /*bytes*/) {}
  /// Called before a model's first subgraph is compiled, and after its last is destroyed. No two have the same number.
  virtual void model_loaded(uint64_t /*model*/) {}
  virtual void model_unloaded(uint64_t /*model*/) noexcept {}
};

/// Lasts as long as the process.
class Backend {
 public:
  virtual ~Backend() = default;
  /// A line about each device. Like `open`, it throws an Error that says what is missing if there is none.
  virtual std::vector<std::string> devices() const = 0;
  /// It should refuse a setting that it does not know.
  virtual std::unique_ptr<Context> open(const BackendOptions& options, Precision precision) const = 0;
};

/// Adds a back end that is part of the program, and so needs no plug-in. Throws if the name is taken.
FERRULE_API void register_backend(const std::string& name, std::shared_ptr<const Backend> backend);

}  // namespace ferrule::backend

/// Makes a shared library, whose file must be called ferrule-NAME.so, the plug-in for a class derived from Backend.
#define FERRULE_PLUGIN(Class)                                                                                   \
  extern "C" [[gnu::visibility("default")]] int ferrule_plugin_version() { return ferrule::backend::kVersion; } \
  extern "C" [[gnu::visibility("default")]] const ferrule::backend::Backend* ferrule_plugin() {                 \
    static const Class backend;                                                                                 \
    return &backend;                                                                                            \
  }
