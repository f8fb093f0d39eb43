#include "ops/packing.h"

#include "formats/onnx/operators.h"
#include "ops/gguf.h"

namespace ferrule::onnx {
namespace {

CodeLayout read_layout(Lowering& node) {
  if (!node.has("bits")) return {node.integer("radix"), node.integer("group_size")};
  const int64_t bits = node.integer("bits");
  require(bits >= 1 && bits <= 8, "codes cannot have ", bits, " bits");
  return {int64_t{1} << bits};
}

Term along_axis(Lowering& node, const Op& op, const Values& others) {
  const int64_t axis = node.input(0).axis(node.integer("axis", -1));
  return node.input(0).move_axis(axis, -1).then(op, others).move_axis(-1, axis);
}

Term lower_pack(Lowering& node) {
  return along_axis(node, PackCodes{read_layout(node), node.data_type("output_type", DataType::UInt8)}, {});
}

Term lower_unpack(Lowering& node) {
  return along_axis(node, UnpackCodes{read_layout(node)}, {node.input(1).reshape({1})});
}

Term lower_dequantize_packed(Lowering& node) {
  constexpr std::string_view kFamily = "gguf:";
  const std::string_view name = node.string("format");
  const std::string format(name.starts_with(kFamily) ? name.substr(kFamily.size()) : "");
  const int64_t block = gguf_block_elements(format);
  if (block == 0) refuse("the format '", name, "' is not supported");
  const Ints shape = node.integers("shape");
  require(!shape.empty() && shape.back() % block == 0, "the rows of shape ", shape, " are not whole blocks of ", block);
  element_count(Shape(shape));  // Rejects negative sizes.
  return node.input(0).then(DecodeGguf{format}).reshape(shape).cast(node.data_type("output_dtype", DataType::Float32));
}

constexpr Operator kOperators[] = {
    {"DequantizePacked", lower_dequantize_packed, "not the formats with codebooks: iq1, iq2 and iq3"},
    {"Pack", lower_pack},
    {"Unpack", lower_unpack},
};

}  // namespace

std::span<const Operator> packing_operators() { return kOperators; }

}  // namespace ferrule::onnx
