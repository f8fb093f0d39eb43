#pragma once

#include "formats/onnx/lowering.h"

// What the models of the domain ai.onnx.ml share. Where ONNX's text is silent, they follow ONNX Runtime, for which the
// exporters write.
namespace ferrule::onnx::ml {

/// Input 0 as a matrix, of which a vector is one row. It is float32, unless it was float64 and `keeps_doubles`.
Term rows_of(Lowering& node, bool keeps_doubles = false);
/// A list attribute as a constant of this type and shape, in which one size may be -1.
Term numbers(Lowering& node, std::string_view name, DataType type, const Ints& shape = {-1});
/// The first of these list attributes that has elements. Fails if none has.
Tensor first_list(Lowering& node, std::initializer_list<std::string_view> names);

/// In the order of TreeEnsemble's numbers for them.
enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };
Transform read_transform(Lowering& node);
/// Of scores [rows, columns].
Term transformed(Term scores, Transform transform);

/// A classifier of two classes may have one score. These give it a column for the first class.
inline Term with_opposite(Term score) { return score.unary(UnaryKind::Neg).concat(1, {score}); }
inline Term with_complement(Term probability) { return (probability.scalar(1) - probability).concat(1, {probability}); }

/// For each row, the first column that has the highest score.
Term winners(Term scores);
/// For a single column: 1 where it is above the threshold, and else 0.
Term above(Term score, double threshold);
/// Sets a classifier's two outputs.
Term classify(Lowering& node, const Tensor& labels, Term classes, Term scores);

}  // namespace ferrule::onnx::ml
