#include "results/tensors.h"

#include <algorithm>

#include "conversion.h"
#include "files/npy.h"
#include "reports/reports.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

constexpr int64_t kPreviewCount = 8;

/// Calls `visit` with each of the first elements as it is stored, in a type that holds it exactly.
void for_each_element(const Tensor& tensor, int64_t count, auto visit) {
  const DataType stored = tensor.data_type();
  const Tensor first = tensor.reinterpret(stored).reshape({tensor.size()}).slice(0, 0, count);
  const auto visit_as = [&]<class T>(DataType type, T) {
    const Tensor numbers = converted(first, type);
    std::for_each_n(numbers.data<T>(), count, visit);
  };
  if (stored == DataType::Float64) return visit_as(stored, double{});
  if (stored == DataType::UInt64) return visit_as(stored, uint64_t{});
  if (is_float(stored)) {
    visit_as(DataType::Float32, float{});
  } else {
    visit_as(DataType::Int64, int64_t{});
  }
}

std::string preview(const Tensor& tensor) {
  std::vector<std::string> items;
  if (tensor.data_type() >= DataType::String) {
    const Tensor first = tensor.reshape({tensor.size()}).slice(0, 0, std::min(tensor.size(), kPreviewCount));
    const auto as_text = [&](const Tensor& item) { items.push_back(describe(item)); };
    if (tensor.type() == DataType::Sequence) std::ranges::for_each(items_of(first), as_text);
    if (tensor.type() == DataType::String)
      std::ranges::transform(strings_of(first), std::back_inserter(items), text_of);
    return comma_separated(items) + (tensor.size() > kPreviewCount ? ", ..." : "");
  }
  for_each_element(tensor, std::min(tensor.size(), kPreviewCount), [&]<class T>(T number) {
    items.push_back(fmt::format(fmt::runtime(std::is_integral_v<T> ? "{}" : "{:.6g}"), number));
  });
  if (tensor.size() > kPreviewCount) items.emplace_back("...");
  return comma_separated(items);
}

Json tensor_json(const std::string& name, const Tensor& tensor, bool with_values);

Json values_json(const Tensor& tensor) {
  if (tensor.type() == DataType::String) return strings_of(tensor);
  if (tensor.type() == DataType::Sequence)
    return json_array(items_of(tensor), [](const Tensor& item) { return tensor_json("", item, true); });
  Json values = Json::array();
  for_each_element(tensor, tensor.size(), [&](auto number) { values.push_back(number); });
  return values;
}

Json tensor_json(const std::string& name, const Tensor& tensor, bool with_values) {
  Port sized{name, tensor.type(), std::vector<Axis>()};
  for (const int64_t size : tensor.shape()) sized.shape->push_back({size});
  Json json = port_json(sized);
  if (with_values) json["values"] = values_json(tensor);
  return json;
}

}  // namespace

void add_tensors(Result& result, const std::vector<Port>& ports, std::span<const Tensor> outputs, bool with_values) {
  Json all = Json::array();
  for (size_t k = 0; k < outputs.size(); ++k) {
    result.lines.push_back(fmt::format("{}: {} = {}", ports[k].name, describe(outputs[k]), preview(outputs[k])));
    Json& json = all.emplace_back(tensor_json(ports[k].name, outputs[k], with_values));
    if (!ports[k].keys) continue;
    result.lines.back() += ", for the keys " + preview(ports[k].keys);
    json["keys"] = values_json(ports[k].keys);
  }
  result.json["outputs"] = all;
}

void write_tensors(const std::string& folder, std::span<const Tensor> outputs) {
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (outputs[k].type() != DataType::Sequence) {
      write_npy(fmt::format("{}/output_{}.npy", folder, k), outputs[k]);
      continue;
    }
    for (size_t index = 0; const Tensor& item : items_of(outputs[k]))
      write_npy(fmt::format("{}/output_{}/{}.npy", folder, k, index++), item);
  }
}

void Stacks::add_run(std::span<const Tensor> outputs) {
  for (size_t k = 0; k < outputs.size(); ++k) {
    const Tensor& part = outputs[k];
    if (runs_ == 0) stacks_.push_back({npy_type(part.data_type()), part.shape()});
    Stack& stack = stacks_[k];
    if (part.shape() != stack.item || stack.type == DataType::Sequence)
      fail("output {} changes its shape between chunks, so it is not one tensor", k);
    if (stack.type == DataType::String) {
      std::ranges::copy(strings_of(part), std::back_inserter(stack.strings));
    } else {
      const Tensor plain = converted(part.reinterpret(part.data_type()), stack.type);
      stack.bytes.append(plain.data<const char>(), plain.byte_size());
    }
  }
  ++runs_;
}

std::vector<Tensor> Stacks::tensors() {
  std::vector<Tensor> all;
  for (Stack& stack : stacks_) {
    Shape shape = stack.item;
    shape.insert(0, runs_);
    all.push_back(stack.type == DataType::String ? string_tensor(shape, stack.strings)
                                                 : Tensor(stack.type, shape, stack.bytes.data()));
  }
  return all;
}

}  // namespace ferrule::cli
