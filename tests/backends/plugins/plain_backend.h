#pragma once

#include <algorithm>
#include <functional>

#include "ferrule/backend.h"

// A back end for tests, on the public interface alone, which runs each node by its plain evaluation. Its settings:
//   fault=OPERATOR  spoils the first element of that operator's results; with +OPERATOR, only where it could be
//                   fused with the node before it
//   share=N         supports about one node in N, chosen by its name and by `seed`
namespace ferrule::testing {

class PlainPlan : public backend::Plan {
 public:
  PlainPlan(const backend::Subgraph& sized, std::string fault) : sized_(sized), fault_(std::move(fault)) {}

  void run(const backend::Call& call) override {
    std::vector<Tensor> tensors;
    for (const backend::Value& value : sized_.values) {
      tensors.push_back(value.constant ? value.constant : Tensor(value.type, value.shape));
    }
    const auto bind = [&](const auto& values, std::span<const backend::Memory> memory) {
      for (size_t k = 0; k < values.size(); ++k) {
        tensors[values[k]->id] = Tensor(values[k]->type, values[k]->shape, memory[k].host);
      }
    };
    bind(sized_.inputs, call.inputs);
    bind(sized_.outputs, call.outputs);
    const auto gather = [&](const auto& values) {
      std::vector<Tensor> found;
      for (const backend::Value* value : values) found.push_back(value ? tensors[value->id] : Tensor());
      return found;
    };
    for (const backend::Node& node : sized_.nodes) {
      node.evaluate(gather(node.inputs), gather(node.outputs));
      if (node.operator_name() == fault_ || is_fused_fault(node)) spoil(tensors[node.output().id]);
    }
  }

 private:
  bool is_fused_fault(const backend::Node& node) const {
    const auto is_among = [&](const auto& values) { return std::ranges::count(values, node.input(0)) > 0; };
    return fault_ == "+" + std::string(node.operator_name()) && !is_among(sized_.inputs) && !is_among(sized_.outputs);
  }

  /// Flips a high bit: of the exponent, in a float.
  static void spoil(const Tensor& result) { result.data<uint8_t>()[(bit_width(result.data_type()) - 1) / 8] ^= 0x40; }

  const backend::Subgraph& sized_;
  std::string fault_;
};

class PlainCompiled : public backend::Compiled {
 public:
  explicit PlainCompiled(std::string fault) : fault_(std::move(fault)) {}
  std::unique_ptr<backend::Plan> plan(const backend::Subgraph& sized) const override {
    return std::make_unique<PlainPlan>(sized, fault_);
  }

 private:
  std::string fault_;
};

class PlainContext : public backend::Context {
 public:
  explicit PlainContext(std::map<std::string, std::string> settings = {}) : settings_(std::move(settings)) {
    settings_.insert({{"fault", ""}, {"share", "1"}, {"seed", ""}});
  }

  std::string refusal(const backend::Node& node) const override {
    const size_t lot = std::hash<std::string>()(settings_.at("seed") + node.name + std::string(node.operator_name()) +
                                                std::to_string(element_count(known_sizes(node.output().shape))));
    return lot % std::stoul(settings_.at("share")) == 0 ? "" : "its lot was not drawn";
  }
  std::unique_ptr<backend::Compiled> compile(const backend::Subgraph& /*subgraph*/) override {
    return std::make_unique<PlainCompiled>(settings_.at("fault"));
  }

 private:
  static Shape known_sizes(Shape shape) {
    for (int64_t& size : shape) size = size == Axis::kFree ? 1 : size;
    return shape;
  }

  std::map<std::string, std::string> settings_;
};

class PlainBackend : public backend::Backend {
 public:
  std::vector<std::string> devices() const override { return {"the host"}; }
  std::unique_ptr<backend::Context> open(const BackendOptions& options, Precision /*precision*/) const override {
    return std::make_unique<PlainContext>(options.settings);
  }
};

}  // namespace ferrule::testing
