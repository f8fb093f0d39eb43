#include "training/loss.h"

#include "base/fail.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/normalization.h"
#include "passes/match.h"

namespace ferrule::training {
namespace {

Term mean(Term x) { return x.reduce(ReduceKind::Mean, iota(0, std::ssize(x->shape))).reshape(Ints{}); }

/// The reshape tells the shape rules that the targets' free sizes are those of `sizes`, and fails a run if they are
/// not.
Term add_targets(Term sizes, const ElementType& type, const Dims& shape) {
  Graph& graph = sizes.graph();
  return Term(graph, graph.add_input("targets", {type, shape})).reshape(sizes);
}

/// If the model ends in a softmax, this starts from what goes into that, where no probability has underflowed yet.
Term log_probabilities(Term scores, int64_t class_axis) {
  const Value* end = scores;
  while (passes::is_reshaped(end) || produced_by<Cast>(end)) end = passes::operand(end);
  const Softmax* softmax = produced_by<Softmax>(end);
  if (!softmax) return scores.then(Softmax{class_axis, true});
  const Term logits = Term(scores.graph(), passes::operand(end)).cast(scores.type());
  return logits.then(Softmax{softmax->axis, true, softmax->beta}).reshape(scores.sizes());
}

Term cross_entropy(Term scores, int class_axis) {
  while (scores.rank() > 2 && scores.dim(-1) == 1) scores = scores.squeeze({-1});
  const int64_t axis = scores.axis(class_axis);
  require(scores.dim(axis) != 1, "cross-entropy needs two classes or more, but the output has shape ", scores->shape);
  Dims shape = scores->shape;
  shape.erase(axis);
  const Term sizes = scores.sizes(0, axis).concat(0, {scores.sizes(axis + 1, std::ssize(scores->shape))});
  const Term classes = add_targets(sizes, DataType::Int64, shape).unsqueeze({axis});
  return mean(log_probabilities(scores, axis).then(GatherElements{axis}, {classes})) * -1.0;
}

}  // namespace

Term add_loss(Term output, const TrainingOptions& options) {
  output.graph().name_next_nodes("loss");
  output = output.cast(DataType::Float32);
  if (options.loss == Loss::CrossEntropy) return cross_entropy(output, options.class_axis);
  if (options.loss == Loss::Output) return mean(output);
  return mean(output.binary(BinaryKind::SquaredDifference, add_targets(output.sizes(), output.type(), output->shape)));
}

}  // namespace ferrule::training
