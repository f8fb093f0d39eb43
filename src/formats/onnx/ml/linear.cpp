#include "formats/onnx/ml/scores.h"
#include "formats/onnx/operators.h"
#include "ops/coupling.h"
#include "tensor/elements.h"

// Linear models and support vector machines, as matrix products.
namespace ferrule::onnx {
namespace {

using namespace ml;
using enum DataType;

Term linear_scores(Lowering& node, int64_t columns) {
  const Term x = rows_of(node, true);
  const DataType type = x.type().data_type();
  const Term weights = numbers(node, "coefficients", type, {columns, -1}).transpose({1, 0});
  return x.matmul(weights, node.reals("intercepts").empty() ? Term() : numbers(node, "intercepts", type));
}

Term lower_linear_regressor(Lowering& node) {
  return transformed(linear_scores(node, node.integer("targets", 1)), read_transform(node)).cast(Float32);
}

/// A single score gets its complement, and no transform that would need two.
Term from_single_score(Term score, Transform transform) {
  return with_complement(
      transform == Transform::Logistic || transform == Transform::Probit ? transformed(score, transform) : score);
}

Term lower_linear_classifier(Lowering& node) {
  node.ignore("multi_class");  // It says how the model was trained.
  const Tensor labels = first_list(node, {"classlabels_ints", "classlabels_strings"});
  const int64_t intercepts = std::ssize(node.reals("intercepts"));
  const Term scores = linear_scores(node, intercepts > 0 ? intercepts : labels.size());
  const Transform transform = read_transform(node);
  if (intercepts == 1 && labels.size() == 2)
    return classify(node, labels, above(scores, 0), from_single_score(scores, transform));
  return classify(node, labels, winners(scores), transformed(scores, transform));
}

Term squares_of_rows(Term x) { return (x * x).reduce(ReduceKind::Sum, {1}); }

/// [rows of a, rows of b]. In float64, since the three terms nearly cancel for points that are close.
Term squared_distances(Term a, Term b) {
  const Term x = a.cast(Float64);
  const Term y = b.cast(Float64);
  const Term products = x.matmul(y.transpose({1, 0}) * -2.0);
  return (products + squares_of_rows(x) + squares_of_rows(y).transpose({1, 0})).then(kRelu).cast(a.type());
}

/// [rows, count]: the kernel function of each row and each support vector.
Term kernel_values(Lowering& node, int64_t count) {
  enum class Kernel : uint8_t { Linear, Polynomial, Radial, Sigmoid };
  using enum Kernel;
  const auto kernel = node.choice<Kernel>(
      "kernel_type", {{"LINEAR", Linear}, {"POLY", Polynomial}, {"RBF", Radial}, {"SIGMOID", Sigmoid}});
  std::vector<float> parameters = node.reals("kernel_params");
  parameters.resize(3);
  const auto [gamma, offset, degree] = std::tie(parameters[0], parameters[1], parameters[2]);
  const Term x = rows_of(node);
  if (count == 0) {
    node.ignore("support_vectors");
    return x;  // The coefficients are then the weights of a linear model.
  }
  const Term vectors = numbers(node, "support_vectors", Float32, {count, -1});
  if (kernel == Radial) return (squared_distances(x, vectors) * -gamma).unary(UnaryKind::Exp);
  const Term products = x.matmul(vectors.transpose({1, 0}));
  if (kernel == Linear) return products;
  const Term shifted = products * gamma + offset;
  return kernel == Sigmoid ? shifted.unary(UnaryKind::Tanh) : shifted.binary(BinaryKind::Pow, degree);
}

Term lower_svm_regressor(Lowering& node) {
  const Term y =
      kernel_values(node, node.integer("n_supports", 0))
          .matmul(numbers(node, "coefficients", Float32, {-1, 1}), numbers(node, "rho", Float32).slice(0, 0, 1));
  const Transform transform = read_transform(node);
  if (!node.flag("one_class")) return transformed(y, transform);
  return y.scalar(0).binary(BinaryKind::Less, y).select(y.scalar(1), y.scalar(-1));
}

/// There is a classifier for each pair of classes, which weighs only the support vectors of those two.
struct OneAgainstOne {
  OneAgainstOne(const Ints& vectors_per_class, const Reals& coefficients) {
    const int64_t classes = std::ssize(vectors_per_class);
    Ints starts{0};
    for (const int64_t count : vectors_per_class) {
      require(count >= 0 && count <= std::ssize(coefficients), "a class cannot have ", count, " support vectors");
      starts.push_back(starts.back() + count);
    }
    vectors = starts.back();
    require(classes >= 2 && classes < 1 << 16 && std::ssize(coefficients) == (classes - 1) * vectors,
            coefficients.size(), " coefficients do not suit ", classes, " classes and ", vectors, " support vectors");
    const int64_t pairs = classes * (classes - 1) / 2;
    weights = filled(Float32, {vectors, pairs}, 0).clone();
    votes = filled(Float32, {pairs, classes}, 0).clone();
    for (int64_t first = 0, pair = 0; first < classes; ++first) {
      for (int64_t second = first + 1; second < classes; ++second, ++pair) {
        // A vector has a coefficient for each class but its own.
        for (const auto& [own, row] : {std::pair(first, second - 1), std::pair(second, first)}) {
          for (int64_t v = starts[own]; v < starts[own + 1]; ++v) {
            weights.data<float>()[v * pairs + pair] = static_cast<float>(coefficients[row * vectors + v]);
          }
        }
        votes.data<float>()[pair * classes + first] = 1;
        votes.data<float>()[pair * classes + second] = -1;
      }
    }
  }

  int64_t vectors;
  /// [vectors, pairs]
  Tensor weights;
  /// [pairs, classes]: what a win of the first class adds to each one's votes. Class k has k if none wins.
  Tensor votes;
};

Term lower_svm_classifier(Lowering& node) {
  const Tensor labels = first_list(node, {"classlabels_ints", "classlabels_strings"});
  const Transform transform = read_transform(node);
  const Ints vectors_per_class = node.integers("vectors_per_class");
  const Term offsets = numbers(node, "rho", Float32);
  const bool has_probabilities = node.reals("prob_a").size() + node.reals("prob_b").size() > 0;
  if (vectors_per_class.empty()) {
    const Term weights = numbers(node, "coefficients", Float32, {labels.size(), -1}).transpose({1, 0});
    const Term scores = kernel_values(node, 0).matmul(weights) + offsets.slice(0, 0, 1);
    return classify(node, labels, winners(scores), transformed(scores, transform));
  }

  const OneAgainstOne pairs(vectors_per_class, reals(first_list(node, {"coefficients"})));
  const Term margins = kernel_values(node, pairs.vectors).matmul(node.constant(pairs.weights), offsets);
  const Term wins = margins.scalar(0).binary(BinaryKind::Less, margins).cast(Float32);
  const Term classes =
      winners(wins.matmul(node.constant(pairs.votes), node.ints(iota(0, labels.size())).cast(Float32)));
  if (has_probabilities) {
    const Term logits = margins * numbers(node, "prob_a", Float32) + numbers(node, "prob_b", Float32);
    const Term coupled = logits.unary(UnaryKind::Neg).unary(UnaryKind::Sigmoid).then(CouplePairs{labels.size()});
    return classify(node, labels, classes, transformed(coupled, transform));
  }
  if (labels.size() > 2) return classify(node, labels, classes, transformed(margins, transform));
  return classify(node, labels, classes,
                  transform == Transform::None ? with_opposite(margins) : from_single_score(margins, transform));
}

Term lower_distances(Lowering& node) {
  const bool takes_root = node.choice<bool>("metric", {{"sqeuclidean", false}, {"euclidean", true}});
  const Term squares = squared_distances(node.input(0), node.input(1));
  return takes_root ? squares.unary(UnaryKind::Sqrt) : squares;
}

constexpr Operator kOperators[] = {
    {"ai.onnx.ml.LinearClassifier", lower_linear_classifier},
    {"ai.onnx.ml.LinearRegressor", lower_linear_regressor},
    {"ai.onnx.ml.SVMClassifier", lower_svm_classifier},
    {"ai.onnx.ml.SVMRegressor", lower_svm_regressor},
    {"com.microsoft.CDist", lower_distances},
};

}  // namespace

std::span<const Operator> linear_model_operators() { return kOperators; }

}  // namespace ferrule::onnx
