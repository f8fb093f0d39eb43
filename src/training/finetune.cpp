// The new head is trained first, alone, on features that are computed once. Only then do the layers before it join in:
// the gradients of a head that knows nothing yet would undo what they have learnt.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>
#include <utility>

#include "derive/source.h"
#include "ferrule/ops/normalization.h"
#include "ferrule/training.h"
#include "ops/term.h"
#include "runtime/compile/ports.h"
#include "runtime/model/model_impl.h"
#include "tensor/elements.h"
#include "training/backbone.h"

namespace ferrule {
namespace {

using namespace training;
using Tensors = std::vector<Tensor>;

/// A linear layer and a softmax, on features that are centred and scaled.
struct Head {
  static constexpr const char* kWeights = "new_head.weight";
  static constexpr const char* kBias = "new_head.bias";

  Head(const Tensor& features, int64_t classes) {
    const int64_t examples = features.shape()[0];
    const int64_t count = features.shape()[1];
    const float* values = features.data<float>();
    Reals means(count);
    for (int64_t i = 0; i < features.size(); ++i) means[i % count] += values[i] / static_cast<double>(examples);
    double squares = 0;
    for (int64_t i = 0; i < features.size(); ++i) squares += std::pow(values[i] - means[i % count], 2);
    require(squares > 0 && std::isfinite(squares), "the model gives ", squares == 0 ? "the same" : "infinite",
            " features for the examples; check how they are normalised");
    // AdamW moves each weight by about the learning rate, and so a logit by that times the features' total magnitude.
    constexpr double kTotalMagnitude = 1024;
    scale = kTotalMagnitude / static_cast<double>(count) / std::sqrt(squares / static_cast<double>(features.size()));
    mean = tensor_of_reals(DataType::Float32, {count}, means);
    weights = filled(DataType::Float32, {count, classes}, 0).clone();
    bias = filled(DataType::Float32, {classes}, 0).clone();
  }

  /// Makes a graph that gives features give probabilities.
  Graph on_top_of(Graph graph) const {
    graph.name_next_nodes("new_head");
    const auto constant = [&](const Tensor& tensor, const char* name) {
      return Term(graph, graph.constant(tensor, name));
    };
    const Term features = (Term(graph, graph.outputs()[0]) - constant(mean, "new_head.mean")) * scale;
    const Term probabilities = features.matmul(constant(weights, kWeights), constant(bias, kBias)).then(Softmax{1});
    probabilities->name = "probabilities";
    graph.redirect({nullptr, 0}, probabilities);
    return graph;
  }

  Tensor mean;
  double scale;
  Tensor weights;
  Tensor bias;
};

/// Puts `row`, reshaped, at `index` of the first axis.
void set_row(const Tensor& table, size_t index, const Tensor& row) {
  copy(row, table.slice(0, static_cast<int64_t>(index), 1).reshape(row.shape()));
}

Tensor rows_at(const Tensor& table, std::span<const size_t> indices) {
  Shape shape = table.shape();
  shape[0] = std::ssize(indices);
  Tensor rows(table.type(), shape);
  for (size_t k = 0; k < indices.size(); ++k) set_row(rows, k, table.slice(0, static_cast<int64_t>(indices[k]), 1));
  return rows;
}

void check(const Examples& examples, const FineTuningOptions& options) {
  require(examples.classes.size() >= 2, "fine-tuning needs two classes or more, but got ", examples.classes);
  require(bool(examples.input), "the examples have no inputs");
  for (const size_t label : examples.labels) {
    require(label < examples.classes.size(), "there are ", examples.classes.size(), " classes, but a label is ", label);
  }
  require(options.layers >= 0, "the number of layers is negative");
  require(options.epochs > 0 && options.batch_size > 0, "the epochs and the batch size must be positive");
  require(options.learning_rate > 0, "the learning rate must be positive, not ", options.learning_rate);
  require(options.held_out >= 0 && options.held_out < 1, "the held-out share must be at least 0 and below 1, not ",
          options.held_out);
}

class FineTuning {
 public:
  FineTuning(const Model& model, const Examples& examples, const FineTuningOptions& options,
             const SessionOptions& running)
      : source_(public_call(origin_of(model), [&] { return SourceGraph(model); })),
        examples_(examples),
        options_(options),
        running_(running),
        random_(options.seed) {
    const std::vector<Port>& inputs = source_.signature.inputs;
    require(inputs.size() == 1, "fine-tuning needs a model with one input, not ", names_of(inputs));
    hold_out();
  }

  FineTuned run() {
    const Thawed backbone =
        public_call(source_.options.origin, [&] { return backbone_of(source_.graph, options_.layers); });
    const Shape shape = examples_.input(trained_[0]).shape();
    check_shape(source_.signature.inputs[0], shape);
    const Halves halves(backbone, shape);
    const Tensors kept =
        run_each("reading", halves.frozen, [&](size_t k) { return Tensors{examples_.input(trained_[k])}; });
    const Tensors features = run_each("features", freeze(halves.rest, backbone.initial), [&](size_t k) {
      return batch_of(kept, {&k, 1});
    });
    require(features[0].shape()[1] == 1, "fine-tuning needs a model that takes a batch of one");

    const Tensor table = features[0].reshape({features[0].shape()[0], features[0].shape()[2]});
    Head head(table, std::ssize(examples_.classes));
    Graph bare;
    bare.add_output(bare.add_input("features", {DataType::Float32, {Dim::fresh(), table.shape()[1]}}));
    train("head", std::move(bare), {}, {table}, options_.learning_rate, head);

    Tensors weights = backbone.initial;
    if (!weights.empty()) {
      weights =
          train("layers", freeze(halves.rest, weights), backbone.weights(), kept, options_.learning_rate / 10, head);
    }
    const Model tuned = finished(head.on_top_of(freeze(backbone.graph, weights)));
    return {tuned, loss_, held_out_.size(), count_correct(tuned)};
  }

 private:
  /// Every class keeps an example to learn from.
  void hold_out() {
    std::vector<std::vector<size_t>> members(examples_.classes.size());
    for (size_t k = 0; k < examples_.labels.size(); ++k) members[examples_.labels[k]].push_back(k);
    Ints labels;
    for (size_t label = 0; label < members.size(); ++label) {
      std::vector<size_t>& own = members[label];
      require(!own.empty(), "class '", examples_.classes[label], "' has no examples");
      std::ranges::shuffle(own, random_);
      const auto share = static_cast<size_t>(std::lround(options_.held_out * static_cast<float>(own.size())));
      for (size_t k = 0; k < own.size(); ++k)
        (k < std::min(share, own.size() - 1) ? held_out_ : trained_).push_back(own[k]);
      labels.resize(trained_.size(), static_cast<int64_t>(label));
    }
    labels_ = tensor_of_integers(DataType::Int64, {std::ssize(labels)}, labels);
  }

  void report(std::string_view stage, size_t done, size_t total) const {
    if (options_.progress) options_.progress(stage, done, total);
  }

  Model compiled(const Graph& graph) const { return model_of(graph, signature_of(graph), {}, source_.options); }

  static Tensors batch_of(const Tensors& tables, std::span<const size_t> indices) {
    Tensors batch;
    for (const Tensor& table : tables) batch.push_back(rows_at(table, indices));
    return batch;
  }

  /// The graph's outputs for each example that is trained on, along a new first axis.
  Tensors run_each(std::string_view stage, const Graph& graph, FunctionRef<Tensors(size_t)> inputs) const {
    Session session(compiled(graph), running_);
    Tensors tables;
    for (const Value* output : graph.outputs()) {
      Shape shape = to_shape(output->shape);
      shape.insert(0, std::ssize(trained_));
      tables.emplace_back(output->type, shape);
    }
    for (size_t k = 0; k < trained_.size(); ++k) {
      const Tensors outputs = session.run(inputs(k));
      for (size_t t = 0; t < tables.size(); ++t) set_row(tables[t], k, outputs[t]);
      report(stage, k + 1, trained_.size());
    }
    return tables;
  }

  /// Trains the head, and the constants of `body` that are named as `weights` are. Returns what those have become.
  Tensors train(std::string_view stage, Graph body, const Values& weights, const Tensors& inputs, float rate,
                Head& head) {
    TrainingOptions training{.weights = {Head::kWeights, Head::kBias}, .weight_decay = 0.01F};
    for (const Value* weight : weights) training.weights.push_back(weight->name);
    Trainer trainer(compiled(head.on_top_of(std::move(body))), training, running_);

    std::vector<size_t> order(trained_.size());
    std::iota(order.begin(), order.end(), 0);
    const size_t total = options_.epochs * order.size();
    for (size_t done = 0; done < total;) {
      const size_t first = done % order.size();
      if (first == 0) {
        std::ranges::shuffle(order, random_);
        loss_ = 0;
      }
      const auto batch = std::span(order).subspan(first, std::min<size_t>(options_.batch_size, order.size() - first));
      const float angle = std::numbers::pi_v<float> * static_cast<float>(done) / static_cast<float>(total);
      trainer.set_learning_rate(rate * (1 + std::cos(angle)) / 2);
      const float share = static_cast<float>(batch.size()) / static_cast<float>(order.size());
      loss_ += share * trainer.step(batch_of(inputs, batch), rows_at(labels_, batch));
      report(stage, done += batch.size(), total);
    }

    head.weights = trainer.weight(Head::kWeights);
    head.bias = trainer.weight(Head::kBias);
    Tensors results;
    for (const Value* weight : weights) results.push_back(trainer.weight(weight->name));
    return results;
  }

  Model finished(const Graph& graph) const {
    std::string labels;
    for (const std::string& name : examples_.classes) labels += name + '\n';
    return model_of(graph, {"", source_.signature.inputs, signature_of(graph).outputs}, {{"labels", labels}},
                    source_.options);
  }

  size_t count_correct(const Model& model) const {
    Session session(model, running_);
    size_t correct = 0;
    for (size_t k = 0; k < held_out_.size(); ++k) {
      const Reals scores = reals(session.run({examples_.input(held_out_[k])})[0]);
      correct += std::cmp_equal(std::ranges::max_element(scores) - scores.begin(), examples_.labels[held_out_[k]]);
      report("testing", k + 1, held_out_.size());
    }
    return correct;
  }

  const SourceGraph source_;
  const Examples& examples_;
  const FineTuningOptions& options_;
  const SessionOptions& running_;
  std::mt19937 random_;
  /// Indices of examples.
  std::vector<size_t> trained_;
  std::vector<size_t> held_out_;
  /// Of those that are trained on.
  Tensor labels_;
  float loss_ = 0;
};

}  // namespace

FineTuned finetune(const Model& model, const Examples& examples, const FineTuningOptions& options,
                   const SessionOptions& session) {
  return public_call("", [&] {
    check(examples, options);
    return FineTuning(model, examples, options, session).run();
  });
}

}  // namespace ferrule
