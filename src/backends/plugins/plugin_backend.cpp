#include "backends/plugins/plugin_backend.h"

#include <algorithm>
#include <atomic>
#include <unordered_map>
#include <unordered_set>

#include "backends/aliases.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/plugins/device_tensors.h"
#include "backends/plugins/registry.h"
#include "backends/reference/reference_backend.h"
#include "base/fail.h"
#include "base/mapped_file.h"
#include "ferrule/ops/movement.h"

namespace ferrule {
namespace {

using Nodes = std::vector<const Node*>;
using Known = FunctionRef<const TensorInfo&(const Value*)>;

std::atomic<uint64_t> models_loaded = 0;

constexpr auto as_stated = [](const Value* value) -> const TensorInfo& { return *value; };

/// A kernel that lacks only its `plan`.
Kernel kernel_over(const Nodes& nodes) {
  Kernel kernel{.nodes = nodes};
  const std::unordered_set<const Node*> inside(nodes.begin(), nodes.end());
  std::unordered_set<const Value*> read;
  for (const Node* node : nodes) {
    for (const Value* input : node->inputs) {
      if (!input || input->data || inside.contains(input->producer)) continue;
      if (read.insert(input).second) kernel.inputs.push_back({input});
    }
    for (const Value* output : node->outputs) {
      if (std::ranges::any_of(output->uses, [&](Use use) { return !inside.contains(use.node); })) {
        kernel.outputs.push_back({output});
      }
    }
  }
  return kernel;
}

/// The kernel's nodes as a back end sees them.
std::shared_ptr<const backend::Subgraph> show(const Kernel& kernel, Known known) {
  const auto shown = std::make_shared<backend::Subgraph>();
  size_t most_values = 0;
  for (const Node* node : kernel.nodes) most_values += node->inputs.size() + node->outputs.size();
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
  for (const Node* node : kernel.nodes) {
    backend::Node& added = shown->nodes.emplace_back(node->op);
    added.name = node->name;
    for (const Value* input : node->inputs) added.inputs.push_back(twin(input));
    for (const Value* output : node->outputs) added.outputs.push_back(twin(output));
  }
  for (const Operand& input : kernel.inputs) shown->inputs.push_back(twin(input.value));
  for (const Operand& output : kernel.outputs) shown->outputs.push_back(twin(output.value));
  return shown;
}

/// Cuts the nodes wherever a size depends on a result of theirs, since a kernel is planned as a whole.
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

/// An empty part of a Concat does not count: that is how the cache of a decoder starts.
bool has_empty_work(const Kernel& kernel, Known known) {
  const auto is_empty = [&](const Value* value) { return value && product(known(value).shape) == 0; };
  return std::ranges::any_of(kernel.nodes, [&](const Node* node) {
    for (size_t k = 0; k < node->inputs.size(); ++k) {
      if (is_empty(node->input(k)) && !node->is_size_input(k) && !node->as<Concat>()) return true;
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

struct PluginStep {
  std::shared_ptr<const backend::Subgraph> sized;
  std::shared_ptr<backend::Plan> plan;
  /// A step has one caller at a time.
  mutable std::vector<backend::Memory> memory =
      std::vector<backend::Memory>(sized->inputs.size() + sized->outputs.size());

  void operator()(const Call& call, std::vector<backend::Step>* profile = nullptr) const {
    const size_t inputs = sized->inputs.size();
    for (size_t k = 0; k < memory.size(); ++k) {
      void* address = k < inputs ? call.inputs[k] : call.outputs[k - inputs];
      memory[k] = {address, device_handle(address)};
    }
    plan->run({std::span(memory).first(inputs), std::span(memory).subspan(inputs), profile});
  }
};

struct PluginKernel {
  std::shared_ptr<const Kernel> kernel;
  std::shared_ptr<const backend::Subgraph> general;
  std::shared_ptr<const backend::Compiled> compiled;

  Step operator()(const Planning& planning) const {
    if (has_empty_work(*kernel, planning.info)) return plan_on_host(planning);
    const auto sized = show(*kernel, planning.info);
    PluginStep step{sized, compiled->plan(*sized)};
    require(step.plan != nullptr, "the back end gave no plan");
    return {std::move(step)};
  }

  Step plan_on_host(const Planning& planning) const {
    Step step = plan_plainly(*kernel, planning, "a tensor is empty");
    step.run = [this, plain = std::move(step.run)](const Call& call) {
      require(std::none_of(call.inputs, call.inputs + kernel->inputs.size(), device_handle) &&
                  std::none_of(call.outputs, call.outputs + kernel->outputs.size(), device_handle),
              "work on empty tensors is done on the host, so it cannot take a device tensor");
      plain(call);
    };
    return step;
  }
};

}  // namespace

PluginBackend::PluginBackend(std::string name, std::shared_ptr<backend::Context> context)
    : name_(std::move(name)), context_(std::move(context)), model_(models_loaded++) {
  context_->model_loaded(model_);
}

PluginBackend::~PluginBackend() { context_->model_unloaded(model_); }

std::string PluginBackend::refusal(const Node& node) const {
  return context_->refusal(show({.nodes = {&node}}, as_stated)->nodes.front());
}

std::string PluginBackend::objection(const Subgraph& subgraph) const {
  return context_->objection(*show(kernel_over(subgraph.nodes), as_stated));
}

std::vector<Kernel> PluginBackend::compile(const Subgraph& subgraph, const CompileOptions& /*options*/) const {
  std::vector<Kernel> kernels;
  for (const Nodes& piece : plannable_pieces(subgraph.nodes)) {
    Kernel& kernel = kernels.emplace_back(kernel_over(piece));
    PluginKernel planner{std::make_shared<const Kernel>(kernel), show(kernel, as_stated)};
    planner.compiled = context_->compile(*planner.general);
    require(planner.compiled != nullptr, "back end ", name_, " compiled nothing");
    kernel.weight_bytes = planner.compiled->weight_bytes();
    if (kernel.weight_bytes > 0) release_constants(*planner.general);
    kernel.plan = std::move(planner);
  }
  return kernels;
}

Step PluginBackend::plan_copy(const Tensor& from, const Tensor& to, int threads) const {
  return cpu_backend(chosen_isa()).plan_copy(from, to, threads);
}

std::vector<backend::Step> inner_steps(const Kernel& kernel) {
  const auto* plugin = kernel.plan.target<PluginKernel>();
  return plugin ? plugin->compiled->steps() : std::vector<backend::Step>();
}

std::vector<backend::Step> run_with_inner_steps(const Step& step, const Call& call) {
  std::vector<backend::Step> steps;
  const auto* plugin = step.run.target<PluginStep>();
  plugin ? (*plugin)(call, &steps) : step.run(call);
  return steps;
}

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
