#include "network.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <armnn/IRuntime.hpp>
#include <armnnSerializer/ISerializer.hpp>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "ferrule/session.h"

namespace ferrule_test {
namespace {

using ferrule::DataType;
using ferrule::Tensor;

ferrule::ElementType type_of(const armnn::TensorInfo& info) {
  using enum armnn::DataType;
  const std::map<armnn::DataType, DataType> types{{Float16, DataType::Float16}, {Float32, DataType::Float32},
                                                  {QAsymmU8, DataType::UInt8},  {QAsymmS8, DataType::Int8},
                                                  {QSymmS8, DataType::Int8},    {QSymmS16, DataType::Int16},
                                                  {Signed32, DataType::Int32},  {Boolean, DataType::Bool}};
  const DataType stored = types.at(info.GetDataType());
  const std::vector<float> scales = info.GetQuantizationScales();
  if (scales.empty() || scales[0] == 0) return stored;
  if (scales.size() == 1) return {stored, scales[0], info.GetQuantizationOffset()};
  return {stored, {scales, std::vector<int32_t>(scales.size()), static_cast<int>(info.GetQuantizationDim().value())}};
}

ferrule::Shape shape_of(const armnn::TensorInfo& info) {
  ferrule::Shape shape;
  if (info.GetShape().GetDimensionality() == armnn::Dimensionality::Scalar) return shape;
  for (unsigned axis = 0; axis < info.GetNumDimensions(); ++axis) shape.push_back(info.GetShape()[axis]);
  return shape;
}

void expect_close(const Tensor& got, const Tensor& want, int steps) {
  ASSERT_EQ(got.type(), want.type());
  ASSERT_EQ(got.shape(), want.shape());
  const std::vector<float> values = floats_of(got);
  const std::vector<float> wanted = floats_of(want);
  const float relative = want.type() == DataType::Float16 ? 4e-3F : 2e-5F;
  const ferrule::Quantization* quantization = want.type().quantization();
  for (size_t i = 0; i < values.size(); ++i) {
    const float allowed = quantization ? quantization->scales[0] * (static_cast<float>(steps) + 0.01F)
                                       : relative * (1 + std::fabs(wanted[i]));
    ASSERT_NEAR(values[i], wanted[i], allowed) << "at element " << i;
  }
}

}  // namespace

std::vector<float> floats_of(const Tensor& tensor) {
  std::vector<float> values(tensor.size());
  copy(tensor, Tensor(DataType::Float32, tensor.shape(), values.data()));
  return values;
}

std::vector<float> floats_of(const armnn::ConstTensor& tensor) {
  return floats_of(
      Tensor(type_of(tensor.GetInfo()), shape_of(tensor.GetInfo()), const_cast<void*>(tensor.GetMemoryArea())));
}

Tensor Network::random(const armnn::TensorInfo& info, Range range) {
  // Old depthwise weights have more scales than their axis has indices, so the integers are drawn themselves.
  const ferrule::ElementType type = type_of(info);
  const ferrule::ElementType uniform = info.HasMultipleQuantizationScales()
                                           ? ferrule::ElementType(type.data_type(), info.GetQuantizationScales()[0], 0)
                                           : type;
  std::vector<float> values(info.GetNumElements());
  for (float& value : values) value = std::uniform_real_distribution<float>(range.lowest, range.highest)(random_);
  const Tensor tensor(uniform, shape_of(info));
  copy(Tensor(DataType::Float32, tensor.shape(), values.data()), tensor);
  return tensor;
}

Slot Network::input(const armnn::TensorInfo& info, Range range) {
  inputs.push_back(random(info, range));
  const int binding = static_cast<int>(inputs.size()) - 1;
  return add(network_->AddInputLayer(binding, ("x" + std::to_string(binding)).c_str()), {}, info);
}

armnn::ConstTensor Network::constant(const armnn::TensorInfo& info, Range range) {
  constants_.push_back(random(info, range));
  return {info, constants_.back().data()};
}

Slots Network::add_many(armnn::IConnectableLayer* layer, const Slots& inputs,
                        const std::vector<armnn::TensorInfo>& outputs) {
  for (unsigned k = 0; k < inputs.size(); ++k) inputs[k]->Connect(layer->GetInputSlot(k));
  Slots results;
  for (unsigned k = 0; k < outputs.size(); ++k) {
    results.push_back(&layer->GetOutputSlot(k));
    results.back()->SetTensorInfo(outputs[k]);
  }
  slots_.insert(slots_.end(), results.begin(), results.end());
  return results;
}

const std::vector<uint8_t>& Network::file() {
  if (!file_.empty()) return file_;
  for (const Slot slot : slots_) {
    if (slot->GetNumConnections() > 0) continue;
    slot->Connect(network_->AddOutputLayer(static_cast<int>(outputs_.size()))->GetInputSlot(0));
    outputs_.push_back(slot);
  }
  const auto serializer = armnnSerializer::ISerializer::Create();
  serializer->Serialize(*network_);
  std::ostringstream stream;
  serializer->SaveSerializedToStream(stream);
  const std::string bytes = stream.str();
  // These are the seeds of scripts/fuzz.py.
  if (const char* folder = std::getenv("FERRULE_KEEP_MODELS")) {
    std::ofstream(std::string(folder) + "/" + std::to_string(std::hash<std::string>{}(bytes))) << bytes;
  }
  file_.assign(bytes.begin(), bytes.end());
  return file_;
}

Tensors Network::run_ferrule(const ferrule::LoadOptions& options) {
  return ferrule::Session(ferrule::Model::from_bytes(std::as_bytes(std::span(file())), options)).run(inputs);
}

/// On the network itself, since Arm NN 20.08 cannot read back all that it writes.
Tensors Network::run_cpu_ref() {
  file();
  static const armnn::IRuntimePtr runtime = armnn::IRuntime::Create({});
  armnn::NetworkId id = 0;
  std::string message;
  const armnn::Status status =
      runtime->LoadNetwork(id, armnn::Optimize(*network_, {"CpuRef"}, runtime->GetDeviceSpec()), message);
  if (status != armnn::Status::Success) throw std::runtime_error(message);

  armnn::InputTensors given;
  for (int k = 0; k < std::ssize(inputs); ++k) {
    given.emplace_back(k, armnn::ConstTensor(runtime->GetInputTensorInfo(id, k), inputs[k].data()));
  }
  Tensors results;
  armnn::OutputTensors wanted;
  for (int k = 0; k < std::ssize(outputs_); ++k) {
    const armnn::TensorInfo info = runtime->GetOutputTensorInfo(id, k);
    results.emplace_back(type_of(info), shape_of(info));
    wanted.emplace_back(k, armnn::Tensor(info, results.back().data()));
  }
  if (runtime->EnqueueWorkload(id, given, wanted) != armnn::Status::Success) throw std::runtime_error("CpuRef failed");
  runtime->UnloadNetwork(id);
  return results;
}

void Network::expect_like_cpu_ref(int steps) {
  const Tensors want = run_cpu_ref();
  for (const char* backend : {"cpu", "reference"}) {
    const Tensors got = run_ferrule({.backends = {backend, "reference"}});
    ASSERT_EQ(got.size(), want.size());
    for (size_t k = 0; k < got.size(); ++k) {
      SCOPED_TRACE("output " + std::to_string(k) + " on " + backend);
      if (std::ranges::count(ignored_, outputs_[k]) == 0) expect_close(got[k], want[k], steps);
    }
  }
}

}  // namespace ferrule_test
