#include <algorithm>

#include "ferrule/ops/attention.h"
#include "fusion.h"
#include "operators/operators.h"
#include "plan.h"

namespace ferrule::opencl {
namespace {

/// About how many arithmetic operations the host would spend on the node. Moving an element counts as a few.
double work_of(const Node& node) {
  constexpr double kWorkOfAnElement = 4;
  if (node.is_view()) return 0;
  const double results = typical_count(node.output().shape);
  if (node.as<Attention>()) return 4 * results * typical_count({node.input(1)->shape[2]});
  if (is_product(node)) return 2 * results * summed_terms(node);
  return kWorkOfAnElement * std::max(results, typical_count(node.input(0)->shape));
}

class DeviceSubgraph final : public backend::Compiled {
 public:
  DeviceSubgraph(DeviceContext& context, const Subgraph& subgraph)
      : context_(context), subgraph_(subgraph), constants_(context.device, subgraph, context.halves) {}

  std::unique_ptr<backend::Plan> plan(const Subgraph& sized) const override {
    return make_plan(context_, write_commands(context_.device, constants_, sized, context_.halves),
                     sized.inputs.size());
  }

  std::vector<backend::Step> steps() const override {
    std::vector<backend::Step> steps;
    for (const Group& group : fuse(subgraph_, context_.device.traits())) {
      if (!group.nodes.empty()) steps.push_back({group.nodes});
    }
    return steps;
  }

  size_t weight_bytes() const override { return constants_.packed_bytes(); }

 private:
  DeviceContext& context_;
  const Subgraph& subgraph_;
  Constants constants_;
};

class OpenClContext final : public backend::Context {
 public:
  OpenClContext(const BackendOptions& options, Precision precision) : context_(options, precision) {}

  std::string refusal(const Node& node) const override { return refusal_of(node); }

  std::string objection(const Subgraph& subgraph) const override {
    // A processor does about this many operations in the time that it copies a byte.
    constexpr double kWorkOfACopiedByte = 8;
    if (context_.settings.min_work == 0) return {};
    double gain = -static_cast<double>(context_.settings.min_work);
    for (const Node& node : subgraph.nodes) gain += work_of(node);
    for (const auto* ports : {&subgraph.inputs, &subgraph.outputs}) {
      for (const Value* port : *ports) {
        gain -= kWorkOfACopiedByte * typical_count(port->shape) * bit_width(port->type.data_type()) / 8;
      }
    }
    return gain > 0 ? "" : "too little work to repay the copies";
  }

  std::unique_ptr<backend::Compiled> compile(const Subgraph& subgraph) override {
    return std::make_unique<DeviceSubgraph>(context_, subgraph);
  }

  bool takes_device_memory() const override { return true; }

  std::shared_ptr<void> allocate(size_t bytes) override {
    const std::lock_guard lock(context_.workspace.mutex);
    return context_.workspace.allocate_state(bytes);
  }

  void copy(const backend::Memory& from, size_t from_offset, const backend::Memory& to, size_t to_offset,
            size_t bytes) override {
    const cl_command_queue queue = context_.device.queue();
    const auto source = static_cast<cl_mem>(from.device);
    const auto target = static_cast<cl_mem>(to.device);
    const auto host = [](const backend::Memory& memory, size_t offset) {
      return static_cast<std::byte*>(memory.host) + offset;
    };
    check(!source ? clEnqueueWriteBuffer(queue, target, CL_FALSE, to_offset, bytes, host(from, from_offset), 0, nullptr,
                                         nullptr)
          : !target ? clEnqueueReadBuffer(queue, source, CL_FALSE, from_offset, bytes, host(to, to_offset), 0, nullptr,
                                          nullptr)
                    : clEnqueueCopyBuffer(queue, source, target, from_offset, to_offset, bytes, 0, nullptr, nullptr),
          "copy a state");
    check(clFinish(queue), "copy a state");
  }

 private:
  DeviceContext context_;
};

class OpenClBackend final : public backend::Backend {
 public:
  std::vector<std::string> devices() const override { return describe_devices(); }
  std::unique_ptr<backend::Context> open(const BackendOptions& options, Precision precision) const override {
    return std::make_unique<OpenClContext>(options, precision);
  }
};

}  // namespace
}  // namespace ferrule::opencl

FERRULE_PLUGIN(ferrule::opencl::OpenClBackend)
