// A step is one run of a model that takes the weights as inputs and gives their gradients, and then an update.

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/mapped_file.h"
#include "base/thread_pool.h"
#include "derive/source.h"
#include "ferrule/ops/movement.h"
#include "ferrule/training.h"
#include "ops/replay.h"
#include "passes/gradients/gradient.h"
#include "passes/passes.h"
#include "runtime/compile/ports.h"
#include "runtime/model/model_impl.h"
#include "tensor/elements.h"
#include "tensor/types.h"
#include "training/loss.h"
#include "training/optimizer.h"
#include "training/weights.h"

namespace ferrule {
namespace {

using namespace training;

Values chosen_weights(const SourceGraph& source, const TrainingOptions& options) {
  Values weights;
  for (const std::string& name : options.weights) weights.push_back(find_constant(source.graph, name));
  if (weights.empty()) weights = find_weights(source.graph);
  const Value* output = source.graph.outputs()[source.find_output(options.output)];
  std::erase_if(weights, [&](Value* weight) {
    const bool matters = find_dependents(source.graph, {weight})[output->id];
    require(matters || options.weights.empty(), "the output does not depend on '", weight->name, "'");
    return !matters;
  });
  require(!weights.empty(), "the model has no weights to train");
  return weights;
}

/// A weight that is only read transposed is kept so, which spares every step two copies of it.
Ints stored_order(const Value* weight) {
  const Node* reader = weight->sole_reader();
  return reader && reader->as<Transpose>() ? reader->as<Transpose>()->order : iota(0, std::ssize(weight->shape));
}

/// Takes the model's inputs, the weights as they are stored and the targets, and gives the loss.
Graph loss_graph(const Thawed& forward, size_t output, const TrainingOptions& options) {
  Graph graph;
  Replay copy(forward.graph, graph);
  copy.make_inputs(infos_of(std::span(forward.graph.inputs()).first(forward.first_weight())));
  for (const Value* weight : forward.weights()) {
    const Ints order = stored_order(weight);
    Dims shape;
    for (const int64_t axis : order) shape.push_back(weight->shape[axis]);
    copy.bind(weight,
              Term(graph, copy.make_input(weight, {weight->type, shape})).transpose(inverse_permutation(order)));
  }
  graph.add_output(add_loss({graph, copy(forward.graph.outputs()[output])}, options));
  graph.tidy();
  return graph;
}

/// Gives the loss, and then the gradients from the last weight's to the first's. Nodes run in the order of the outputs
/// that need them, so each activation is dropped as early as can be.
Model step_model(const SourceGraph& source, const Thawed& forward, const TrainingOptions& options) {
  const auto loss = std::make_shared<const Graph>(loss_graph(forward, source.find_output(options.output), options));
  const size_t first = forward.first_weight();
  const size_t count = forward.initial.size();
  Signature signature = signature_of(*loss);
  std::ranges::copy(source.signature.inputs, signature.inputs.begin());
  for (size_t k = count; k-- > 0;) signature.outputs.push_back(signature.inputs[first + k]);

  const auto import = [=](std::span<const TensorInfo> inputs) {
    Graph graph = replay(*loss, inputs);
    canonicalize(graph);
    const Term result(graph, graph.outputs()[0]);
    const std::span weights = std::span(graph.inputs()).subspan(first, count);
    for (Value* slope : gradient(graph, result, result.scalar(1), {weights.rbegin(), weights.rend()}))
      graph.add_output(slope);
    return graph;
  };
  return model_of(import, signature, {}, source.options);
}

/// How many times the size that the model fixes the batch is.
int64_t part_count(const std::vector<Port>& ports, std::span<const Tensor> inputs) {
  if (inputs.empty() || inputs[0].rank() == 0 || !ports[0].shape || ports[0].shape->empty()) return 1;
  const int64_t fixed = ports[0].shape->front().size;
  const int64_t given = inputs[0].shape()[0];
  return fixed > 0 && given > fixed && given % fixed == 0 ? given / fixed : 1;
}

Tensor part_of(const Tensor& batch, const Port& port, int64_t index, int64_t parts) {
  if (parts == 1) return batch;
  require(batch.rank() > 0 && batch.shape()[0] % parts == 0, "the batch runs in ", parts, " parts, but '", port.name,
          "' has shape ", batch.shape());
  const int64_t size = batch.shape()[0] / parts;
  return batch.slice(0, index * size, size);
}

}  // namespace

class [[gnu::visibility("hidden")]] Trainer::Impl {
 public:
  Impl(const Model& model, const TrainingOptions& given, const SessionOptions& running)
      : options(given),
        source(model),
        forward(source.graph, chosen_weights(source, options), source.graph.outputs()),
        session(step_model(source, forward, options), running),
        threads(thread_count(running.threads)) {
    const Values weights = forward.weights();
    for (size_t k = 0; k < weights.size(); ++k) {
      const Tensor initial = std::exchange(forward.initial[k], {});
      names.push_back(weights[k]->name);
      parameters.emplace_back(initial.permute(stored_order(weights[k])), options);
      if (initial.is_contiguous()) release_pages(initial.data(), initial.byte_size());
    }
    source.graph = {};
  }

  /// A view, in the model's own layout, of one of a weight's tensors.
  Tensor find(std::string_view name, Tensor Parameter::*member) const {
    const auto found = std::ranges::find(names, name);
    require(found != names.end(), "'", name, "' is not among the weights that are trained");
    const size_t k = found - names.begin();
    return (parameters[k].*member)
        .permute(inverse_permutation(stored_order(forward.graph.inputs()[forward.first_weight() + k])));
  }

  Tensor copy_of(std::string_view name, Tensor Parameter::*member) const {
    return public_call("", [&] { return find(name, member).clone(); });
  }

  float step(std::span<const Tensor> inputs, const Tensor& targets) {
    check_count(source.signature.inputs, inputs.size(), "input");
    check_targets(targets);
    const int64_t parts = part_count(source.signature.inputs, inputs);
    const float share = 1 / static_cast<float>(parts);
    while (parts > 1 && partial.size() < parameters.size())
      partial.push_back(parameters[partial.size()].gradient.clone());

    const std::vector<Port>& ports = session.model().inputs();
    float loss = 0;
    for (int64_t part = 0; part < parts; ++part) {
      std::vector<Tensor> operands;
      for (const Tensor& input : inputs) operands.push_back(part_of(input, ports[operands.size()], part, parts));
      for (const Parameter& parameter : parameters) operands.push_back(parameter.value);
      if (targets) operands.push_back(part_of(targets, ports.back(), part, parts));
      float own_loss = 0;
      std::vector<Tensor> results{Tensor(DataType::Float32, {}, &own_loss)};
      for (size_t k = parameters.size(); k-- > 0;) results.push_back(parts == 1 ? parameters[k].gradient : partial[k]);
      session.run_into(operands, results);
      loss += share * own_loss;
      for (size_t k = 0; parts > 1 && k < parameters.size(); ++k)
        accumulate(parameters[k].gradient, part > 0, share, partial[k]);
    }
    require(std::isfinite(loss), "the loss is ", loss, ": the data is not finite, or the learning rate is too high");
    update(parameters, options, ++steps, threads);
    return loss;
  }

  TrainingOptions options;
  SourceGraph source;
  Thawed forward;
  Session session;
  int threads;
  std::vector<std::string> names;
  std::vector<Parameter> parameters;
  /// The gradients of one part of a batch.
  std::vector<Tensor> partial;
  int64_t steps = 0;

 private:
  void check_targets(const Tensor& targets) const {
    if (options.loss == Loss::Output) return require(!targets, "the output is the loss, so there are no targets");
    const Port& port = session.model().inputs().back();
    check_tensor(targets, port.type, "input", port.name);
    require(targets.size() > 0, "the batch is empty");
    if (options.loss != Loss::CrossEntropy) return;
    // The run refuses a class that is too large, but would count a negative one from the end.
    const int64_t least = std::ranges::min(integers(targets));
    require(least >= 0, "the targets include the class ", least);
  }
};

Trainer::Trainer(const Model& model, const TrainingOptions& options, const SessionOptions& session) {
  check_optimizer(options);
  impl_ = public_call(origin_of(model), [&] { return std::make_unique<Impl>(model, options, session); });
}

Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

float Trainer::step(ListView<Tensor> inputs, const Tensor& targets) {
  return public_call("", [&] {
    // An optimiser's running means decay through the denormals.
    const ScopedDenormals flushing(Denormals::Flush);
    return impl_->step(inputs, targets);
  });
}

void Trainer::set_learning_rate(float rate) {
  check_optimizer({.learning_rate = rate});
  impl_->options.learning_rate = rate;
}

std::vector<std::string> Trainer::weight_names() const { return impl_->names; }
Tensor Trainer::weight(std::string_view name) const { return impl_->copy_of(name, &Parameter::value); }
Tensor Trainer::gradient(std::string_view name) const { return impl_->copy_of(name, &Parameter::gradient); }

void Trainer::set_weight(std::string_view name, const Tensor& value) {
  public_call("", [&] {
    const Tensor stored = impl_->find(name, &Parameter::value);
    check_tensor(value, DataType::Float32, "weight", name);
    require(value.shape() == stored.shape(), "weight '", name, "' has shape ", stored.shape(), ", not ", value.shape());
    copy(value, stored);
  });
}

Model Trainer::model() const {
  return public_call("", [&] {
    std::vector<Tensor> weights;
    for (const std::string& name : impl_->names) weights.push_back(weight(name));
    const SourceGraph& source = impl_->source;
    return model_of(freeze(impl_->forward.graph, weights), source.signature, source.metadata, source.options);
  });
}

}  // namespace ferrule
