#include "ops/control_flow.h"

#include "graph/define_op.h"

namespace ferrule {
namespace {

/// The inputs of a Loop that come before the carried values.
enum : size_t { kTripLimit, kFirstCondition, kFirstCarried };

void check_single(const TensorInfo& value, DataType type, std::string_view what) {
  require(value.type == type && !conflict(product(value.shape), 1), what, " must be one ", type, ", not ", value.type,
          value.shape);
}

/// Fails unless `value` can be bound to `parameter`, an input of a body.
void check_argument(const TensorInfo& value, const Value& parameter) {
  bool fits = value.type == parameter.type && value.rank() == parameter.rank();
  for (size_t axis = 0; fits && axis < value.rank(); ++axis) fits = !conflict(value.shape[axis], parameter.shape[axis]);
  require(fits, "the body takes '", parameter.name, "' as ", parameter.type, parameter.shape, ", but is given ",
          value.type, value.shape);
}

/// Checks the node's inputs from `first` on against the body's from `first_parameter` on.
void check_arguments(const Inference& in, size_t first, const Graph& body, size_t first_parameter) {
  require(in.input_count() + first_parameter == body.inputs().size() + first, "a node of ", in.input_count(),
          " inputs does not suit a body of ", body.inputs().size());
  for (size_t k = first; k < in.input_count(); ++k) {
    check_argument(in.input(k), *body.inputs()[k - first + first_parameter]);
  }
}

/// The shape of a tensor that may have either. A symbol of a body means nothing outside it, so only numbers remain.
Dims either(Dims a, const Dims& b) {
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (!a[axis].known() || a[axis] != b[axis]) a[axis] = Dim::fresh();
  }
  return a;
}

}  // namespace

void append(std::string& out, const Body& body) { out += text("<", body.graph->node_count(), " nodes>"); }

void If::infer(Inference& in) const {
  check_single(in.input(0), DataType::Bool, "the condition");
  check_arguments(in, 1, *then_branch.graph, 0);
  check_arguments(in, 1, *else_branch.graph, 0);
  const Values& first = then_branch.graph->outputs();
  const Values& second = else_branch.graph->outputs();
  require(first.size() == second.size(), "one branch has ", first.size(), " outputs, and the other ", second.size());
  for (size_t k = 0; k < first.size(); ++k) {
    const Value& a = *first[k];
    const Value& b = *second[k];
    require(a.type == b.type, "output ", k, " is ", a.type, " in one branch, and ", b.type, " in the other");
    if (a.rank() != b.rank()) {
      throw NeedsInputs(text("output ", k, " has ", a.rank(), " axes in one branch and ", b.rank(),
                             " in the other, so the condition must follow from the shapes and small inputs of a run"));
    }
    in.output(a.type, either(a.shape, b.shape));
  }
}

void Loop::infer(Inference& in) const {
  const Values& results = body.graph->outputs();
  if (in.has(kTripLimit)) check_single(in.input(kTripLimit), DataType::Int64, "the limit on the trips");
  check_single(in.input(kFirstCondition), DataType::Bool, "the condition");
  check_arguments(in, kFirstCarried, *body.graph, 1);
  require(carried >= 0 && carried < std::ssize(results) && carried < std::ssize(body.graph->inputs()), "a body of ",
          body.graph->inputs().size(), " inputs and ", results.size(), " outputs cannot carry ", carried, " values");
  check_single(*results[0], DataType::Bool, "the body's condition");

  for (int64_t k = 0; k < carried; ++k) {
    const TensorInfo& initial = in.input(kFirstCarried + k);
    const Value& next = *results[1 + k];
    check_argument(next, *body.graph->inputs()[1 + k]);
    in.output(initial.type, either(initial.shape, next.shape));
  }
  const Dim trips = Dim::fresh();
  for (size_t k = 1 + carried; k < results.size(); ++k) {
    Dims shape = either(results[k]->shape, results[k]->shape);
    shape.insert(0, trips);
    in.output(results[k]->type, shape);
  }
}

std::vector<Graph*> bodies_of(const Node& node) {
  if (const auto* choice = node.as<If>()) return {choice->then_branch.graph.get(), choice->else_branch.graph.get()};
  if (const auto* loop = node.as<Loop>()) return {loop->body.graph.get()};
  return {};
}

FERRULE_DEFINE_OP(If);
FERRULE_DEFINE_OP(Loop);

}  // namespace ferrule
