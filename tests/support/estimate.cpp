#include "support/estimate.h"

#include <algorithm>
#include <cmath>

#include "ferrule/ops.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"
#include "graph/evaluate.h"
#include "ops/control_flow.h"
#include "tensor/types.h"

namespace ferrule::testing {
namespace {

Estimates results_of(const Graph& body, const Estimates& arguments) {
  Oracle oracle;
  for (size_t k = 0; k < arguments.size(); ++k) oracle.bind(body.inputs()[k], arguments[k]);
  Estimates results;
  for (const Value* output : body.outputs()) results.push_back(oracle[output]);
  return results;
}

int64_t decision(const Estimate& scalar) {
  require(scalar.slack_at(0) == 0, "the course of the run is in doubt");
  return integers(scalar.value)[0];
}

/// A loop of these tests has a limit, makes a trip at least, and scans one value.
Estimates run_loop(const Loop& loop, const Estimates& inputs) {
  Estimates arguments(inputs.begin() + 1, inputs.end());
  Estimates scanned;
  for (int64_t trip = 0, again = 1; again && trip < decision(inputs[0]); ++trip) {
    arguments[0] = {tensor_of_integers(DataType::Int64, {}, {trip})};
    const Estimates results = results_of(*loop.body.graph, arguments);
    again = decision(results[0]);
    std::copy_n(results.begin() + 1, loop.carried, arguments.begin() + 1);
    scanned.push_back(estimate(Unsqueeze{{0}}, {results.back()}, {})[0]);
  }
  Estimates outputs(arguments.begin() + 1, arguments.begin() + 1 + loop.carried);
  outputs.push_back(estimate(Concat{0}, scanned, {})[0]);
  return outputs;
}

}  // namespace

std::vector<Tensor> evaluate_plainly(const Op& op, const std::vector<Tensor>& inputs,
                                     const std::vector<ElementType>& types) {
  std::vector<TensorInfo> given(inputs.size());
  std::vector<const TensorInfo*> operands(inputs.size());
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k]) operands[k] = &(given[k] = TensorInfo::of(inputs[k]));
  }
  std::vector<TensorInfo> outputs;
  Inference inference(operands, outputs);
  infer(op, inference);
  for (size_t k = 0; k < types.size(); ++k) outputs[k].type = types[k];
  require(element_count(to_shape(outputs[0].shape)) <= kMostElements, "the result is too large");
  evaluate(op, operands, outputs);
  std::vector<Tensor> results;
  results.reserve(outputs.size());
  for (const TensorInfo& output : outputs) results.push_back(output.data);
  return results;
}

const Estimate& Oracle::operator[](const Value* value) {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  const Node* node = value->producer;
  if (!node) return known_[value] = {value->data};

  Estimates inputs;
  for (const Value* input : node->inputs) inputs.push_back(input ? (*this)[input] : Estimate());
  std::vector<ElementType> types;
  for (const Value* output : node->outputs) types.push_back(output->type);
  if (product_rounding_ > 0 && (node->as<Conv>() || node->as<ConvTranspose>() || node->as<MatMul>())) {
    const Reals x = reals(inputs[0].value);
    inputs[0].slack.resize(x.size());
    for (size_t i = 0; i < x.size(); ++i)
      inputs[0].slack[i] += product_rounding_ * (std::fabs(x[i]) + inputs[0].slack[i]);
  }
  Estimates results;
  if (const auto* choice = node->as<If>()) {
    const Body& branch = decision(inputs[0]) ? choice->then_branch : choice->else_branch;
    results = results_of(*branch.graph, {inputs.begin() + 1, inputs.end()});
  } else if (const auto* loop = node->as<Loop>()) {
    results = run_loop(*loop, inputs);
  } else {
    results = estimate(node->op, inputs, types);
  }
  for (size_t k = 0; k < results.size(); ++k) known_[node->output(k)] = std::move(results[k]);
  return known_.at(value);
}

double magnitude_of(const Reals& values) {
  double largest = 0;
  for (const double value : values) {
    if (std::fabs(value) > largest && std::isfinite(value)) largest = std::fabs(value);
  }
  return largest;
}

bool is_finite(const Estimate& estimate) {
  const auto finite = [](double number) { return std::isfinite(number); };
  return std::ranges::all_of(reals(estimate.value), finite) && std::ranges::all_of(estimate.slack, finite);
}

int64_t count_telling(const Estimate& estimate) {
  const Reals values = reals(estimate.value);
  // That is a few steps of an 8-bit type, or a dozen roundings to float16.
  const double most_slack = std::max(magnitude_of(values), 0x1p-10) / 64;
  int64_t count = 0;
  for (size_t i = 0; i < values.size(); ++i) count += std::isfinite(values[i]) && estimate.slack_at(i) <= most_slack;
  return count;
}

std::string departure(const Tensor& actual, const Estimate& expected) {
  const Tensor& wanted = expected.value;
  if (actual.type() != wanted.type() || actual.shape() != wanted.shape()) {
    return text("it is ", actual.type(), actual.shape(), ", not ", wanted.type(), wanted.shape());
  }
  const Reals got = reals(actual);
  const Reals want = reals(wanted);
  for (size_t i = 0; i < want.size(); ++i) {
    const double slack = expected.slack_at(i);
    if (std::fabs(got[i] - want[i]) <= slack || got[i] == want[i] || std::isinf(slack)) continue;
    if (std::isnan(got[i]) && std::isnan(want[i])) continue;
    return text("element ", i, " of ", wanted.shape(), " is ", got[i], ", not within ", slack, " of ", want[i]);
  }
  // Doubles do not hold every int64.
  const bool is_exact_integer = !is_real(wanted.type()) && expected.slack.empty();
  return is_exact_integer && integers(actual) != integers(wanted) ? "its integers differ" : "";
}

}  // namespace ferrule::testing
