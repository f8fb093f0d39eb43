#include "ops/custom.h"

#include <algorithm>

#include "graph/define_op.h"

namespace ferrule {

std::shared_ptr<const CustomOp> find_custom_op(const CustomOps& ops, std::string_view name) {
  const auto found = std::find_if(ops.begin(), ops.end(), [&](const auto& op) { return op->name == name; });
  return found == ops.end() ? nullptr : *found;
}

void append(std::string& out, const CustomCall& call) { out += call.op->name; }

void Custom::infer(Inference& in) const {
  std::vector<TensorSpec> inputs(in.input_count(), {DataType::Float32, {0}});
  bool known = true;
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (!in.has(k)) continue;
    inputs[k] = {in.input(k).type, sizes_or_free(in.input(k).shape)};
    known &= all_known(in.input(k).shape);
  }

  std::vector<TensorSpec> outputs;
  try {
    outputs = call.op->infer(inputs, call.attributes);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    if (known) throw;
    throw NeedsInputs(text("the shape rule of '", call, "' needs known sizes: ", error.what()));
  }
  require(!outputs.empty(), "the shape rule of '", call, "' gives no outputs");
  for (const auto& [type, shape] : outputs) {
    const Dims dims = numbers_or_symbols(shape);
    require(!known || all_known(dims), "the shape rule of '", call, "' gives the shape ", shape,
            " for inputs of known sizes");
    require(is_uniform(type), "an output of '", call, "' has more than one scale");
    require(!holds_objects(type), "an output of '", call, "' cannot be a ", type);
    in.output(type, dims);
  }
}

void Custom::evaluate(const Evaluation& io) const {
  std::vector<Tensor> inputs;
  inputs.reserve(io.inputs.size());
  for (const Tensor& input : io.inputs) inputs.push_back(input ? input.contiguous() : input);
  call.op->run(inputs, io.outputs, call.attributes);
}

// The variant of libstdc++ 12 crashes if memory runs out in its own copy constructor, so a copy does without that.
constinit const OpRules Custom::kRules = [] {
  OpRules rules = rules_of<Custom>();
  rules.copy = [](const void* self) -> std::shared_ptr<const void> {
    const CustomCall& original = static_cast<const Custom*>(self)->call;
    auto twin = std::make_shared<Custom>(Custom{{original.op}});
    for (const auto& attribute : original.attributes) {
      std::visit([&](const auto& held) { twin->call.attributes.emplace(attribute.first, held); }, attribute.second);
    }
    return twin;
  };
  return rules;
}();

}  // namespace ferrule
