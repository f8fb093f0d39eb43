#include "kernel.h"

#include <algorithm>

#include "model_writer.h"

namespace ferrule::delegate {
namespace {

Shape shape_of(const litert::Tensor& tensor) { return Shape(items_of(tensor.shape)); }

Tensor view_of(const litert::Tensor& tensor, const ElementType& type) {
  Shape shape = shape_of(tensor);
  if (is_complex(tensor)) shape.push_back(2);
  return {type, shape, tensor.data};
}

void resize(litert::Context& context, litert::Tensor& tensor, const Shape& shape) {
  const std::vector<int> sizes(shape.begin(), shape.end() - (is_complex(tensor) ? 1 : 0));
  check(context.resize_tensor(&context, &tensor, make_array(sizes).release()), "resize an output");
}

std::vector<int> joined(std::vector<int> first, const std::vector<int>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::optional<std::vector<Shape>> fixed_shapes(const std::vector<Port>& ports) {
  std::vector<Shape> shapes;
  for (const Port& port : ports) {
    if (!port.shape || std::ranges::count(*port.shape, Axis::kFree, &Axis::size) > 0) return std::nullopt;
    shapes.emplace_back();
    for (const Axis& axis : *port.shape) shapes.back().push_back(axis.size);
  }
  return shapes;
}

/// What to compile for, now that a tensor has its present shape. An application's resize is rare, and must give fixed
/// outputs. A size that a run has changed may change in every run, so it becomes free.
Shape next_shape(const Shape& compiled, const litert::Tensor& tensor) {
  Shape shape = shape_of(tensor);
  if (tensor.allocation != litert::Allocation::Dynamic || shape.size() != compiled.size()) return shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != compiled[axis]) shape[axis] = Axis::kFree;
  }
  return shape;
}

}  // namespace

Kernel::Kernel(const litert::Context& context, Subgraph subgraph, LoadOptions options)
    : subgraph_(std::move(subgraph)), options_(std::move(options)) {
  if (subgraph_.operators.empty()) return;
  for (const int index : joined(subgraph_.inputs, subgraph_.variables))
    shapes_.push_back(shape_of(context.tensors[index]));
  compile(context);
  // Such a model is compiled again for each value of that input, which LiteRT's own kernels need not be.
  if (std::ranges::any_of(session_->model().outputs(), [](const Port& port) { return !port.shape; })) {
    throw Error("an input that ferrule needs as a constant comes with the run");
  }
}

void Kernel::compile(const litert::Context& context) {
  Session session(load_subgraph(context, subgraph_, std::span(shapes_).first(subgraph_.inputs.size()), options_),
                  SessionOptions{.threads = options_.threads});
  output_shapes_ = fixed_shapes(session.model().outputs());
  states_.clear();
  for (const std::string& name : session.state_names()) {
    const Tensor state = session.state(name);
    for (const int variable : subgraph_.variables) {
      if (name.starts_with(state_prefix(variable)))
        states_.emplace_back(variable, name, TensorSpec{state.type(), state.shape()});
    }
  }
  session_ = std::move(session);  // Last, so that a failure leaves none, and the next prepare tries again.
}

void Kernel::prepare(litert::Context& context) {
  if (subgraph_.operators.empty()) return;
  std::vector<Shape> shapes;
  for (const int index : joined(subgraph_.inputs, subgraph_.variables))
    shapes.push_back(next_shape(shapes_[shapes.size()], context.tensors[index]));
  if (shapes != shapes_ || !session_) {
    shapes_ = shapes;
    session_.reset();
    compile(context);
  }

  for (size_t k = 0; k < subgraph_.outputs.size(); ++k) {
    litert::Tensor& output = context.tensors[subgraph_.outputs[k]];
    if (output_shapes_) {
      resize(context, output, (*output_shapes_)[k]);
    } else if (output.allocation != litert::Allocation::Dynamic) {
      output.allocation = litert::Allocation::Dynamic;
      output.data = nullptr;
    }
  }
}

void Kernel::invoke(litert::Context& context) {
  if (subgraph_.operators.empty()) return;
  if (!session_) throw Error("the model must be prepared again, since that failed");
  const auto views = [&](const std::vector<int>& indices, const std::vector<Port>& ports) {
    std::vector<Tensor> tensors;
    for (const int index : indices) tensors.push_back(view_of(context.tensors[index], ports[tensors.size()].type));
    return tensors;
  };
  const std::vector<Tensor> inputs = views(subgraph_.inputs, session_->model().inputs());
  // Variables stay LiteRT's, so that the application can reset, read and write them.
  for (const auto& [index, name, spec] : states_)
    session_->set_state(name, {spec.type, spec.shape, context.tensors[index].data});

  if (output_shapes_) {
    session_->run_into(inputs, views(subgraph_.outputs, session_->model().outputs()));
  } else {
    const std::vector<Tensor> results = session_->run(inputs);
    for (size_t k = 0; k < results.size(); ++k) {
      litert::Tensor& output = context.tensors[subgraph_.outputs[k]];
      resize(context, output, results[k].shape());
      copy(results[k], view_of(output, results[k].type()));
    }
  }
  for (const auto& [index, name, spec] : states_)
    copy(session_->state(name), {spec.type, spec.shape, context.tensors[index].data});
}

}  // namespace ferrule::delegate
