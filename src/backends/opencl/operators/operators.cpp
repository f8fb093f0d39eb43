#include "operators/operators.h"

#include "ferrule/ops.h"

namespace ferrule::opencl {
namespace {

struct Operator {
  std::string (*refusal)(const Node&);
  void (*write)(CommandWriter&, const Node&, const Epilogue&);
};

std::string never(const Node& /*node*/) { return {}; }

std::string unless_real(const Node& node) {
  return is_real(node.input(0)->type) && is_real(node.output().type) ? "" : "it takes no plain integers";
}

const std::map<std::string_view, Operator> kOperators{
    {Conv::kName, {product_refusal, write_product}},
    {ConvTranspose::kName, {product_refusal, write_product}},
    {MatMul::kName, {product_refusal, write_product}},
    {Pool::kName, {pool_refusal, write_pool}},
    {Softmax::kName, {unless_real, write_softmax}},
    {Normalize::kName, {unless_real, write_normalize}},
    {Reduce::kName, {unless_real, write_reduce}},
    {Attention::kName, {unless_real, write_attention}},
    {UpdateCache::kName, {never, write_cache_update}},
    {Rotary::kName, {unless_real, write_rotary}},
    {Resize::kName, {resampling_refusal, write_resampling}},
    {Pad::kName, {resampling_refusal, write_resampling}},
    {Tile::kName, {resampling_refusal, write_resampling}},
    {Gather::kName, {resampling_refusal, write_resampling}},
};

std::string type_refusal(const Value& value) {
  const DataType type = value.type.data_type();
  if (value.constant && is_real(value.type) && type != DataType::Float64) return {};  // It is converted at load.
  if (stored_type(type).empty() || type == DataType::BFloat16) return text("it has no ", name_of(type));
  const Quantization* quantization = value.type.quantization();
  if (!quantization) return {};
  if (is_float(type) || bit_width(type) > 16) return text("it has no quantised ", name_of(type));
  return quantization->per_tensor() ? "" : "only a constant may have several scales";
}

}  // namespace

std::string refusal_of(const Node& node) {
  const auto found = kOperators.find(node.operator_name());
  if (found == kOperators.end() && !is_elementwise(node) && !node.is_view() && !node.as<Concat>()) {
    return text("it has no kernel for ", node.operator_name());
  }
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const Value* value : *values) {
      if (std::string refusal = value ? type_refusal(*value) : ""; !refusal.empty()) return refusal;
    }
  }
  if (is_elementwise(node) && !has_function(node)) {
    return text("it lacks this function of ", name_of(node.input(0)->type.data_type()));
  }
  return found == kOperators.end() ? "" : found->second.refusal(node);
}

void write_launches(CommandWriter& commands, const Node& node, const Epilogue& epilogue) {
  kOperators.at(node.operator_name()).write(commands, node, epilogue);
}

}  // namespace ferrule::opencl
