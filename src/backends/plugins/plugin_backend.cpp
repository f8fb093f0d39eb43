#include "backends/plugins/plugin_backend.h"

#include <algorithm>
#include <atomic>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "backends/aliases.h"
#include "backends/built_in.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/plugins/registry.h"
#include "backends/reference/reference_backend.h"
#include "base/fail.h"
#include "base/mapped_file.h"
#include "base/memory.h"
#include "ferrule/ops/attention.h"
#include "ferrule/ops/movement.h"

namespace ferrule {
namespace {

using Nodes = std::vector<const Node*>;
using Known = FunctionRef<const TensorInfo&(const Value*)>;

std::atomic<uint64_t> models_loaded = 0;

constexpr auto as_stated = [](const Value* value) -> const TensorInfo& { return *value; };

/// A compiled op that lacks only its `plan`.
CompiledOp op_over(const Nodes& nodes) {
  CompiledOp compiled{.nodes = nodes};
  const std::unordered_set<const Node*> inside(nodes.begin(), nodes.end());
  std::unordered_set<const Value*> read;
  for (const Node* node : nodes) {
    for (const Value* input : node->inputs) {
      if (!input || input->data || inside.contains(input->producer)) continue;
      if (read.insert(input).second) compiled.inputs.push_back({input});
    }
    for (const Value* output : node->outputs) {
      if (std::ranges::any_of(output->uses, [&](Use use) { return !inside.contains(use.node); })) {
        compiled.outputs.push_back({output});
      }
    }
  }
  return compiled;
}

/// The compiled op's nodes as a back end sees them.
std::shared_ptr<const backend::Subgraph> show(const CompiledOp& compiled, Known known) {
  const auto shown = std::make_shared<backend::Subgraph>();
  size_t most_values = 0;
  for (const Node* node : compiled.nodes) most_values += node->inputs.size() + node->outputs.size();
  shown->values.reserve(most_values);  // So that it never moves.

  std::unordered_map<const Value*, const backend::Value*> twins{{nullptr, nullptr}};
  const auto twin = [&](const Value* value) {
    if (!twins.contains(value)) {
      const TensorInfo& info = known(value);
      twins[value] = &shown->values.emplace_back(
          backend::Value{shown->values.size(), value->type, sizes_or_free(info.shape), info.data});
    }
    return twins[value];
  };
  for (const Node* node : compiled.nodes) {
    backend::Node& added = shown->nodes.emplace_back(node->op);
    added.name = node->name;
    for (const Value* input : node->inputs) added.inputs.push_back(twin(input));
    for (const Value* output : node->outputs) added.outputs.push_back(twin(output));
  }
  for (const Operand& input : compiled.inputs) shown->inputs.push_back(twin(input.value));
  for (const Operand& output : compiled.outputs) shown->outputs.push_back(twin(output.value));
  return shown;
}

/// Cuts the nodes wherever a size depends on a result of theirs, since a compiled op is planned as a whole.
std::vector<Nodes> plannable_pieces(const Nodes& nodes) {
  std::vector<Nodes> pieces(1);
  for (const Node* node : nodes) {
    for (size_t k = 0; k < node->inputs.size(); ++k) {
      if (node->is_size_input(k) && std::ranges::count(pieces.back(), node->input(k)->producer) > 0) {
        pieces.emplace_back();
      }
    }
    pieces.back().push_back(node);
  }
  return pieces;
}

/// An empty part of a Concat or an empty cache does not count: that is how a decoder starts.
bool has_empty_work(const CompiledOp& compiled, Known known) {
  const auto is_empty = [&](const Value* value) { return value && product(known(value).shape) == 0; };
  return std::ranges::any_of(compiled.nodes, [&](const Node* node) {
    for (size_t k = 0; k < node->inputs.size(); ++k) {
      const bool may_be_empty = node->as<Concat>() || (node->as<UpdateCache>() && k == UpdateCache::kCache);
      if (is_empty(node->input(k)) && !node->is_size_input(k) && !may_be_empty) return true;
    }
    return std::ranges::any_of(node->outputs, is_empty);
  });
}

/// The back end has its own copy of the weights by now, and the file still has them if it should look again.
void release_constants(const backend::Subgraph& subgraph) {
  for (const backend::Value& value : subgraph.values) {
    const Tensor& constant = value.constant;
    if (constant && std::ranges::all_of(constant.strides(), [](int64_t stride) { return stride > 0; })) {
      release_pages(constant.data(), constant.byte_size());
    }
  }
}

std::vector<InnerStep> as_inner_steps(const std::vector<backend::Step>& steps) {
  std::vector<InnerStep> inner;
  inner.reserve(steps.size());
  for (const auto& [nodes, label, bytes, flops, seconds] : steps)
    inner.push_back({nodes, label, bytes, flops, seconds});
  return inner;
}

struct PluginStep {
  std::shared_ptr<const backend::Subgraph> sized;
  std::shared_ptr<backend::Plan> plan;
  /// A step has one caller at a time.
  mutable std::vector<backend::Memory> memory =
      std::vector<backend::Memory>(sized->inputs.size() + sized->outputs.size());

  void operator()(const Call& call) const {
    const size_t inputs = sized->inputs.size();
    for (size_t k = 0; k < memory.size(); ++k) {
      memory[k] = {k < inputs ? call.inputs[k] : call.outputs[k - inputs],
                   call.device_handles ? call.device_handles[k] : nullptr};
    }
    std::vector<backend::Step> timed;
    plan->run({std::span(memory).first(inputs), std::span(memory).subspan(inputs), call.profile ? &timed : nullptr,
               call.cache_overflowed});
    if (call.profile) *call.profile = as_inner_steps(timed);
  }
};

/// Runs a step that works in the host's memory, on copies of the operands that are in a device's.
void run_through_host(const std::function<void(const Call&)>& step, Call call, std::span<const size_t> operand_bytes,
                      size_t inputs, backend::Context* copier) {
  std::vector<void*> operands(operand_bytes.size());
  std::vector<Buffer> copies(operands.size());
  const auto handle_of = [handles = std::exchange(call.device_handles, nullptr)](size_t k) { return handles[k]; };
  for (size_t k = 0; k < operands.size(); ++k) {
    operands[k] = handle_of(k) ? copies[k].reserve(operand_bytes[k])
                  : k < inputs ? call.inputs[k]
                               : call.outputs[k - inputs];
    if (!handle_of(k) || operand_bytes[k] == 0) continue;
    require(copier != nullptr, "work on empty tensors is done on the host, so it cannot take a device tensor");
    if (k < inputs) copier->copy({.device = handle_of(k)}, 0, {operands[k]}, 0, operand_bytes[k]);
  }
  call.inputs = operands.data();
  call.outputs = operands.data() + inputs;
  step(call);
  for (size_t k = inputs; k < operands.size(); ++k) {
    if (handle_of(k) && operand_bytes[k] > 0)
      copier->copy({operands[k]}, 0, {.device = handle_of(k)}, 0, operand_bytes[k]);
  }
}

struct PluginPlanner {
  /// Null unless it can copy its device's memory. The model keeps it.
  backend::Context* copier;
  std::shared_ptr<const CompiledOp> op;
  std::shared_ptr<const backend::Subgraph> general;
  std::shared_ptr<const backend::Compiled> compiled;

  Step operator()(const Planning& planning) const {
    if (has_empty_work(*op, planning.info)) return plan_on_host(planning);
    const auto sized = show(*op, planning.info);
    PluginStep step{sized, compiled->plan(*sized)};
    require(step.plan != nullptr, "the back end gave no plan");
    return {std::move(step)};
  }

  Step plan_on_host(const Planning& planning) const {
    Step step = plan_on_reference(*op, planning, "a tensor is empty");
    std::vector<size_t> bytes;
    for (const auto& operands : {planning.inputs, planning.outputs}) {
      for (const Tensor& operand : operands) bytes.push_back(operand.byte_size());
    }
    step.run = [this, bytes, plain = std::move(step.run)](const Call& call) {
      if (!call.device_handles) return plain(call);
      run_through_host(plain, call, bytes, op->inputs.size(), copier);
    };
    return step;
  }
};

}  // namespace

PluginBackend::PluginBackend(std::string name, std::shared_ptr<backend::Context> context)
    : name_(std::move(name)),
      context_(std::move(context)),
      model_(models_loaded++),
      keeps_states_(context_->takes_device_memory() && context_->allocate(1)) {
  context_->model_loaded(model_);
}

PluginBackend::~PluginBackend() { context_->model_unloaded(model_); }

std::string PluginBackend::refusal(const Node& node) const {
  return context_->refusal(show({.nodes = {&node}}, as_stated)->nodes.front());
}

std::string PluginBackend::objection(const Subgraph& subgraph) const {
  return context_->objection(*show(op_over(subgraph.nodes), as_stated));
}

std::vector<CompiledOp> PluginBackend::compile(const Subgraph& subgraph, const CompileOptions& /*options*/) const {
  std::vector<CompiledOp> ops;
  for (const Nodes& piece : plannable_pieces(subgraph.nodes)) {
    CompiledOp& compiled = ops.emplace_back(op_over(piece));
    PluginPlanner planner{state_keeper().get(), std::make_shared<const CompiledOp>(compiled),
                          show(compiled, as_stated)};
    planner.compiled = context_->compile(*planner.general);
    require(planner.compiled != nullptr, "back end ", name_, " compiled nothing");
    compiled.weight_bytes = planner.compiled->weight_bytes();
    if (compiled.weight_bytes > 0) release_constants(*planner.general);
    compiled.inner_steps = as_inner_steps(planner.compiled->steps());
    compiled.plan = std::move(planner);
  }
  return ops;
}

const Backend& PluginBackend::host() const { return cpu_backend(chosen_isa()); }

ModelBackends::ModelBackends(const LoadOptions& given) {
  const LoadOptions options = without_aliases(given);
  require(!options.backends.empty(), "the list of back ends is empty; the usual one is cpu and reference");
  for (const auto& [name, own] : options.backend_options) {
    require_backend(name, options.plugin_folders);
    require(!is_built_in(name), "back end ", name, " takes no options");
  }
  for (const std::string& name : options.backends) {
    if (is_built_in(name)) {
      all_.push_back(find_backends({&name, 1}).front());
    } else {
      all_.push_back(plugins_.emplace_back(std::make_unique<PluginBackend>(name, open_context(name, options))).get());
    }
  }
}

}  // namespace ferrule
