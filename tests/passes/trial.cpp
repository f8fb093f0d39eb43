#include "trial.h"

#include <algorithm>
#include <iterator>
#include <sstream>

#include "ops/convolution.h"
#include "passes/passes.h"
#include "tensor/types.h"

namespace ferrule::testing {
namespace {

std::string operator_name(const Node& node) {
  const auto* unary = node.as<Unary>();
  const auto* binary = node.as<Binary>();
  const std::string_view name = unary ? name_of(unary->kind) : binary ? name_of(binary->kind) : node.op.name();
  return text(is_quantized(node.output()->type) ? "q" : "", name);
}

Sketch draw(const Recipe& recipe) {
  Sketch sketch;
  sketch.keep(recipe(sketch));
  return sketch;
}

}  // namespace

Term Sketch::input(const Shape& shape, const Ints& free_axes, const ElementType& type) {
  Dims dims(shape);
  for (const int64_t axis : free_axes) {
    while (std::ssize(symbols_) <= shape[axis]) symbols_.push_back(Dim::fresh());
    dims[axis] = symbols_[shape[axis]];
  }
  inputs.push_back(random_tensor(random_, type, shape));
  return {graph, graph.add_input(text("input", inputs.size()), {type, dims})};
}

Term Sketch::weights(const Shape& shape, const ElementType& type) {
  return constant(random_tensor(random_, type, shape));
}

Term Sketch::keep(Term x) {
  graph.add_output(x);
  return x;
}

Term Sketch::conv(Term x, int64_t channels, int64_t kernel) {
  const Ints pads{kernel / 2, kernel / 2};
  const Term filter = weights({channels, x.dim(1).number(), kernel, kernel}, x.type());
  return x.channels_last()
      .then(Conv{{.pads_begin = pads, .pads_end = pads}}, {filter.channels_last()})
      .channels_first();
}

int64_t Canonical::count(std::string_view name) const {
  std::istringstream words(operators);
  return std::count(std::istream_iterator<std::string>(words), {}, name);
}

Canonical canonical(const Recipe& recipe, double tolerance) {
  Sketch written = draw(recipe);
  Canonical result{draw(recipe).graph};
  canonicalize(result.graph);
  for (const Node* node : result.graph.nodes()) {
    if (kind_of(node->op) == OpKind::Reshaping || !node->output()->sizes.empty()) continue;
    result.operators += text(result.operators.empty() ? "" : " ", operator_name(*node));
  }
  EXPECT_TRUE(matches(run_graph(draw(recipe).graph, written.inputs, {.canonicalize = true}),
                      run_graph(std::move(written.graph), written.inputs), tolerance))
      << text(result.graph);
  return result;
}

}  // namespace ferrule::testing
