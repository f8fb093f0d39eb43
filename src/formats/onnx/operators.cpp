#include "formats/onnx/operators.h"

#include <algorithm>

namespace ferrule::onnx {
namespace {

constexpr std::array kFamilies{
    quantization_operators,   //
    normalization_operators,  //
    resize_operators,         //
    pooling_operators,        //
    convolution_operators,    //
    matmul_operators,         //
    reduction_operators,      //
    indexing_operators,       //
    movement_operators,       //
    shape_operators,          //
    activation_operators,     //
    elementwise_operators,    //
    recurrent_operators,      //
    signal_operators,         //
    sampling_operators,       //
    detection_operators,      //
};

}  // namespace

std::span<const Operator> operators() {
  static const std::vector<Operator> table = [] {
    std::vector<Operator> all;
    for (const auto family : kFamilies) all.insert(all.end(), family().begin(), family().end());
    std::sort(all.begin(), all.end(), [](const Operator& a, const Operator& b) { return a.name < b.name; });
    return all;
  }();
  return table;
}

const Operator* find_operator(std::string_view name) {
  const std::span<const Operator> table = operators();
  const auto found =
      std::partition_point(table.begin(), table.end(), [&](const Operator& op) { return op.name < name; });
  return found != table.end() && found->name == name ? &*found : nullptr;
}

}  // namespace ferrule::onnx
