#include "ferrule/ops/indexing.h"
#include "ferrule/ops/normalization.h"
#include "formats/onnx/operators.h"

namespace ferrule::onnx {
namespace {

/// Of `log_probabilities` [batch, classes, ...], for the labels and the classes' weights at inputs 1 and 2.
Term negative_log_likelihood(Lowering& node, Term log_probabilities) {
  Term labels = node.input(1).cast(DataType::Int64);
  const Term ignored = node.has("ignore_index")
                           ? labels.binary(BinaryKind::Equal, node.ints({node.integer("ignore_index")}))
                           : node.scalar(DataType::Bool, 0).expand(labels.sizes());
  labels = ignored.select(labels.scalar(0), labels);
  const Term zero = log_probabilities.scalar(0);
  const Term weights = ignored.select(zero, node.has_input(2) ? node.input(2).gather(0, labels) : zero.scalar(1));
  const Term picked = log_probabilities.then(GatherElements{1}, {labels.unsqueeze({1})}).squeeze({1});
  const Term losses = ignored.select(zero, picked.unary(UnaryKind::Neg) * weights);

  enum class Reduction : uint8_t { Mean, Sum, None };
  using enum Reduction;
  const auto reduction = node.choice<Reduction>("reduction", {{"mean", Mean}, {"sum", Sum}, {"none", None}});
  if (reduction == None) return losses;
  const auto total = [](Term x) { return x.reduce(ReduceKind::Sum, iota(0, std::ssize(x->shape))).reshape(Ints{}); };
  return reduction == Sum ? total(losses) : total(losses) / total(weights);
}

Term lower_likelihood_loss(Lowering& node) { return negative_log_likelihood(node, node.input(0)); }

Term lower_cross_entropy_loss(Lowering& node) {
  const Term log_probabilities = node.input(0).then(Softmax{.axis = 1, .log = true});
  node.set_output(1, log_probabilities);
  return negative_log_likelihood(node, log_probabilities);
}

constexpr Operator kOperators[] = {
    {"NegativeLogLikelihoodLoss", lower_likelihood_loss},
    {"SoftmaxCrossEntropyLoss", lower_cross_entropy_loss},
};

}  // namespace

std::span<const Operator> loss_operators() { return kOperators; }

}  // namespace ferrule::onnx
