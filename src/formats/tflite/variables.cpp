#include "formats/tflite/variables.h"

#include <algorithm>

#include "base/fail.h"
#include "ferrule/ops/elementwise.h"
#include "tensor/types.h"

namespace ferrule::tflite {

Value* Variables::read(const State& variable) {
  Value*& value = current_[variable.name];
  if (!value) {
    value = graph_.add_input(variable.name, {variable.initial.type(), Dims(variable.initial.shape())});
    graph_.states.push_back(variable);
  }
  return value;
}

void Variables::assign(const State& variable, Value* value) {
  const ElementType type = read(variable)->type;
  const Dims shape(variable.initial.shape());
  const auto agree = [](Dim a, Dim b) { return !conflict(a, b); };
  require(value->type.data_type() == type.data_type() && std::ranges::equal(value->shape, shape, agree), "variable '",
          variable.name, "' is ", type.data_type(), shape, ", and cannot become ", value->type.data_type(),
          value->shape);
  current_[variable.name] = value->type == type ? value : graph_.add(Reinterpret{type}, {value});
}

void Variables::add_outputs() {
  for (const State& state : graph_.states) graph_.add_output(current_.at(state.name));
}

}  // namespace ferrule::tflite
