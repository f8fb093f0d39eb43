#pragma once

#include <armnn/Descriptors.hpp>
#include <armnn/INetwork.hpp>
#include <armnn/Tensor.hpp>
#include <random>
#include <vector>

#include "ferrule/model.h"

namespace ferrule_test {

using Slot = armnn::IOutputSlot*;
using Slots = std::vector<Slot>;
using Tensors = std::vector<ferrule::Tensor>;

/// Where the real values of a random tensor lie.
struct Range {
  float lowest = -2;
  float highest = 2;
};

/// Builds a network with Arm NN's own API. The outputs that no layer reads become those of the network.
class Network {
 public:
  armnn::INetwork* operator->() { return network_.get(); }

  Slot input(const armnn::TensorInfo& info, Range range = {});
  armnn::ConstTensor constant(const armnn::TensorInfo& info, Range range = {-1, 1});
  Slots add_many(armnn::IConnectableLayer* layer, const Slots& inputs, const std::vector<armnn::TensorInfo>& outputs);
  Slot add(armnn::IConnectableLayer* layer, const Slots& inputs, const armnn::TensorInfo& output) {
    return add_many(layer, inputs, {output})[0];
  }
  /// Connects an output, as Arm NN demands, but leaves it out of the comparison.
  void ignore(Slot slot) { ignored_.push_back(slot); }

  /// What Arm NN's serialiser writes.
  const std::vector<uint8_t>& file();
  Tensors run_ferrule(const ferrule::LoadOptions& options = {});
  /// Quantised outputs may differ by `steps`.
  void expect_like_cpu_ref(int steps = 1);

  Tensors inputs;

 private:
  ferrule::Tensor random(const armnn::TensorInfo& info, Range range);
  Tensors run_cpu_ref();

  armnn::INetworkPtr network_ = armnn::INetwork::Create();
  std::mt19937 random_{1};
  Tensors constants_;
  Slots slots_;
  Slots outputs_;
  Slots ignored_;
  std::vector<uint8_t> file_;
};

/// The real values.
std::vector<float> floats_of(const ferrule::Tensor& tensor);
std::vector<float> floats_of(const armnn::ConstTensor& tensor);

}  // namespace ferrule_test
