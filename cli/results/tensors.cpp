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
  for_each_element(tensor, std::min(tensor.size(), kPreviewCount), [&]<class T>(T number) {
    items.push_back(fmt::format(fmt::runtime(std::is_integral_v<T> ? "{}" : "{:.6g}"), number));
  });
  if (tensor.size() > kPreviewCount) items.emplace_back("...");
  return comma_separated(items);
}

Json values_json(const Tensor& tensor) {
  Json values = Json::array();
  for_each_element(tensor, tensor.size(), [&](auto number) { values.push(number); });
  return values;
}

}  // namespace

void add_tensors(Result& result, const std::vector<Port>& ports, std::span<const Tensor> outputs, bool with_values) {
  Json all = Json::array();
  for (size_t k = 0; k < outputs.size(); ++k) {
    result.lines.push_back(fmt::format("{}: {} = {}", ports[k].name, describe(outputs[k]), preview(outputs[k])));
    Port sized{ports[k].name, outputs[k].type(), std::vector<Axis>()};
    for (const int64_t size : outputs[k].shape()) sized.shape->push_back({size});
    Json json = port_json(sized);
    if (with_values) json.set("values", values_json(outputs[k]));
    all.push(json);
  }
  result.json.set("outputs", all);
}

void write_tensors(const std::string& folder, std::span<const Tensor> outputs) {
  for (size_t k = 0; k < outputs.size(); ++k) write_npy(fmt::format("{}/output_{}.npy", folder, k), outputs[k]);
}

std::vector<Tensor> stacked(const std::vector<std::vector<Tensor>>& runs) {
  std::vector<Tensor> stacks;
  for (size_t k = 0; k < runs.front().size(); ++k) {
    const Tensor& first = runs.front()[k];
    Shape shape = first.shape();
    shape.insert(0, std::ssize(runs));
    const Tensor& stack = stacks.emplace_back(first.data_type(), shape);
    for (size_t r = 0; r < runs.size(); ++r) {
      const Tensor& part = runs[r][k];
      if (part.shape() != first.shape()) fail("output {} changes its shape between chunks, so it is not one tensor", k);
      const Tensor place = stack.slice(0, static_cast<int64_t>(r), 1);
      copy(part.reinterpret(part.data_type()).broadcast(place.shape()), place);
    }
  }
  return stacks;
}

}  // namespace ferrule::cli
