#include "ferrule/prepared_op.h"

#include <algorithm>

#include "base/fail.h"
#include "ferrule/builder.h"

namespace ferrule {

PreparedOp::Input PreparedOp::constant(Tensor tensor) {
  Input input(std::move(tensor));
  input.is_constant = true;
  return input;
}

PreparedOp::PreparedOp(const Op& op, ListView<Input> inputs, ListView<Tensor> outputs, const SessionOptions& options,
                       const LoadOptions& load_options)
    : outputs_(outputs.begin(), outputs.end()), session_(build(op, inputs, load_options), options) {
  std::vector<Shape> shapes;
  shapes.reserve(inputs_.size());
  for (const Tensor& input : inputs_) shapes.push_back(input.shape());
  session_.prepare(shapes);
}

/// Also fills in `inputs_` and `outputs_`.
Model PreparedOp::build(const Op& op, ListView<Input> inputs, const LoadOptions& options) {
  Builder builder;
  std::vector<Builder::Value> operands(inputs.size());
  for (size_t k = 0; k < inputs.size(); ++k) {
    const auto& [tensor, is_constant] = inputs[k];
    if (!tensor) continue;
    operands[k] = is_constant ? builder.constant(tensor) : builder.input(text(k), tensor.type(), tensor.shape());
    if (!is_constant) inputs_.push_back(tensor);
  }
  std::vector<ElementType> types;
  for (const Tensor& output : outputs_) {
    require(static_cast<bool>(output), op.name(), ": output ", types.size(), " is absent");
    types.push_back(output.type());
  }

  const std::vector<Builder::Value> results = builder.add_node(op, operands, types);
  for (size_t k = 0; k < results.size(); ++k) {
    const Shape& shape = results[k].shape();
    require(std::find(shape.begin(), shape.end(), Axis::kFree) == shape.end(), op.name(), ": the shape of output ", k,
            " depends on the elements of an input, which must therefore be a constant");
    if (k == outputs_.size()) outputs_.emplace_back(results[k].type(), shape);
    require(outputs_[k].shape() == shape, op.name(), ": output ", k, " has shape ", shape, ", not ",
            outputs_[k].shape());
    builder.output(text(k), results[k]);
  }
  return builder.build(options);
}

}  // namespace ferrule
