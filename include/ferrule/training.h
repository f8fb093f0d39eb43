#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ferrule/session.h"

// Gradients and training, of a model's main entry point. What is made from a model runs on the same back ends, and does
// not need that model to stay.
namespace ferrule {

/// The constants that training changes by default, in running order, with the model's own names and shapes.
FERRULE_API std::vector<Port> weights_of(const Model& model);

/// A model that gives `output`, and then its gradient with respect to each of the named inputs and constants, as
/// "NAME.gradient". If `output` has several elements, it takes one more input of that shape, "OUTPUT.gradient", and
/// differentiates the sum of their products.
///
/// Throws an Error that lists the nodes on the way that have no gradient.
FERRULE_API Model gradient(const Model& model, std::string_view output, ListView<std::string> with_respect_to);

/// Each is a mean over the batch.
enum class Loss : uint8_t {
  /// The targets are int64 classes, in the output's shape less its class axis. The output holds logits, or ends in a
  /// softmax.
  CrossEntropy,
  /// The targets are float32, in the output's shape.
  SquaredError,
  /// The output is the loss already, and there are no targets.
  Output,
};

enum class Optimizer : uint8_t { Sgd, AdamW };

struct TrainingOptions {
  /// The constants to train. By default, all the weights that the output depends on.
  std::vector<std::string> weights;
  /// By default, the first.
  std::string output;
  Loss loss = Loss::CrossEntropy;
  /// Counts from the end if it is negative. Last axes of size 1 are ignored, as in [batch, classes, 1, 1].
  int class_axis = -1;

  Optimizer optimizer = Optimizer::AdamW;
  float learning_rate = 1e-3F;
  /// AdamW's first beta too.
  float momentum = 0.9F;
  float weight_decay = 0;
  /// For AdamW: its second beta, and what it adds to the denominator.
  float variance_momentum = 0.999F;
  float epsilon = 1e-8F;
};

/// A session whose weights change. It holds them as float32, and serves one caller at a time.
class FERRULE_API Trainer {
 public:
  explicit Trainer(const Model& model, const TrainingOptions& options = {}, const SessionOptions& session = {});
  Trainer(Trainer&& other) noexcept;
  Trainer& operator=(Trainer&& other) noexcept;
  ~Trainer();

  /// Updates the weights once, and returns the loss from before that. If the model fixes its batch size, any multiple
  /// of that may be given. A step that throws changes no weight; it does so if the loss is not finite.
  float step(ListView<Tensor> inputs, const Tensor& targets = {});
  void set_learning_rate(float rate);

  std::vector<std::string> weight_names() const;
  /// Copies: of a weight, and of its gradient in the latest step.
  Tensor weight(std::string_view name) const;
  Tensor gradient(std::string_view name) const;
  void set_weight(std::string_view name, const Tensor& value);

  /// The model with the weights as they are now. Whatever depends on them computes in float32.
  Model model() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

struct Examples {
  std::vector<std::string> classes;
  /// For each example, an index into `classes`.
  std::vector<size_t> labels;
  /// Gives an example as the model's input, in a batch of one. It may be asked for the same one again.
  std::function<Tensor(size_t index)> input;
};

struct FineTuningOptions {
  /// How many convolutions and matrix products before the new head are trained too.
  int layers = 0;
  int epochs = 20;
  int batch_size = 16;
  /// The head's. The layers take a tenth of it.
  float learning_rate = 1e-3F;
  /// The share of each class that is kept out of training, to measure the accuracy on.
  float held_out = 0.2F;
  uint32_t seed = 0;
  /// If set, it hears how far each stage has come.
  std::function<void(std::string_view stage, size_t done, size_t total)> progress;
};

struct FineTuned {
  /// Takes the source's input, and gives float32 "probabilities" [batch, classes]. Its metadata "labels" has a class on
  /// each line.
  Model model;
  /// The mean of the last epoch.
  float loss;
  /// How many examples were held out, and how many of those `model` gets right.
  size_t held_out;
  size_t correct;
};

/// Teaches a classifier with one input new classes, with a new head in place of its last layer.
FERRULE_API FineTuned finetune(const Model& model, const Examples& examples, const FineTuningOptions& options = {},
                               const SessionOptions& session = {});

}  // namespace ferrule
