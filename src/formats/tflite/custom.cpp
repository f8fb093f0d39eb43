#include "formats/tflite/custom.h"

#include "formats/tflite/file/flex_map.h"
#include "formats/tflite/lowering.h"
#include "ops/custom.h"

namespace ferrule::tflite {
namespace {

Attributes attributes_of(Bytes options) {
  try {
    return FlexMap(options).entries();
  } catch (const Error&) {
    Attributes raw;
    raw.emplace("custom_options", std::string(reinterpret_cast<const char*>(options.data()), options.size()));
    return raw;
  }
}

void lower_custom(Lowering& op) {
  Values inputs;
  for (size_t k = 0; k < op.input_count(); ++k) inputs.push_back(op.optional_input(k));
  const Node* node = op.graph.add_node(Custom{{op.record.callers_op, attributes_of(op.record.custom_options)}}, inputs);
  require(node->outputs.size() >= op.output_count(), "the shape rule gives ", node->outputs.size(),
          " outputs, but the model has ", op.output_count());
  for (size_t k = 0; k < op.output_count(); ++k) op.set_output_bits(node->output(k), k);
}

}  // namespace

const OperatorRule* rule_for(const OperatorRecord& op) {
  static const OperatorRule kCustom{"CUSTOM", lower_custom};
  return op.callers_op ? &kCustom : find_rule(op.name, op.is_custom);
}

}  // namespace ferrule::tflite
