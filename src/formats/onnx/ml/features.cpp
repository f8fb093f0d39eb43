#include <cmath>

#include "ferrule/ops/movement.h"
#include "formats/onnx/ml/scores.h"
#include "formats/onnx/operators.h"
#include "ops/lookup.h"
#include "ops/strings.h"
#include "tensor/types.h"

// The steps that prepare a table's columns for a model, and that name its results.
namespace ferrule::onnx {
namespace {

using namespace ml;
using enum BinaryKind;
using enum DataType;

Term lower_scaler(Lowering& node) {
  Term x = node.input(0).cast(node.input(0).type() == Float64 ? Float64 : Float32);
  if (!node.reals("offset").empty()) x = x - numbers(node, "offset", x.type().data_type());
  if (!node.reals("scale").empty()) x = x * numbers(node, "scale", x.type().data_type());
  return x.cast(Float32);
}

Term lower_normalizer(Lowering& node) {
  const Term x = node.input(0).cast(Float32);
  const int power = node.choice<int>("norm", {{"MAX", 0}, {"L1", 1}, {"L2", 2}});
  const Term norm = power == 0   ? x.reduce(ReduceKind::Max, {-1})
                    : power == 1 ? x.unary(UnaryKind::Abs).reduce(ReduceKind::Sum, {-1})
                                 : (x * x).reduce(ReduceKind::Sum, {-1}).unary(UnaryKind::Sqrt);
  return x / norm.binary(Equal, 0).select(x.scalar(1), norm);
}

Term lower_binarizer(Lowering& node) {
  const Term x = node.input(0);
  return x.scalar(node.real("threshold", 0)).binary(Less, x).cast(x.type());
}

Term lower_imputer(Lowering& node) {
  const Term x = node.input(0);
  const Term values = any_constant(node.graph, first_list(node, {"imputed_value_floats", "imputed_value_int64s"}));
  const float real = node.real("replaced_value_float", 0);
  const Term integer = node.ints({node.integer("replaced_value_int64", 0)}).cast(x.type());
  const Term is_missing = !is_real(x.type()) ? x.binary(Equal, integer)
                          : std::isnan(real) ? x.unary(UnaryKind::IsNan)
                                             : x.binary(Equal, real);
  return is_missing.select(values.cast(x.type()), x);
}

Term lower_array_feature_extractor(Lowering& node) {
  const Term x = node.input(0);
  const Term y = x.gather(-1, node.input(1).flatten(0, std::ssize(node.input(1)->shape)));
  return x.rank() == 1 ? y.unsqueeze({0}) : y;
}

Term lower_feature_vectorizer(Lowering& node) {
  const Ints widths = node.integers("inputdimensions");
  require(!widths.empty() && widths.size() == node.input_count(), "it needs a width for each input");
  Values parts;
  for (size_t k = 0; k < widths.size(); ++k) {
    Term x = node.input(k).cast(Float32);
    x = x.rank() < 2 ? x.with_rank(2) : x.flatten(1, std::ssize(x->shape));
    parts.push_back(x.then(Pad{{1}}, {node.ints({0}).concat(0, {node.ints({widths[k]}) - x.size(1)})}));
  }
  return Term(node.graph, parts[0]).concat(1, {parts.begin() + 1, parts.end()});
}

Term lower_one_hot_encoder(Lowering& node) {
  const Tensor categories = first_list(node, {"cats_int64s", "cats_strings"});
  const Term x = node.input(0).type() == String ? node.input(0) : node.input(0).cast(Int64);
  const Term positions = positions_among(categories, x, !node.flag("zeros", true));
  return positions.unsqueeze({-1}).binary(Equal, node.ints(iota(0, categories.size()))).cast(Float32);
}

/// What an encoder gives for a key that it does not know.
Term fallback_of(Lowering& node, const ElementType& type) {
  const Term integer = node.ints({node.integer("default_int64", -1)});
  const Term real = node.floats({node.real("default_float", -0.0F)});
  const Tensor string = string_tensor({1}, {std::string(node.string("default_string", "_Unused"))});
  if (node.has("default_tensor")) return any_constant(node.graph, node.tensor("default_tensor")).reshape(Ints{});
  return (type == String ? any_constant(node.graph, string) : (is_real(type) ? real : integer).cast(type)).squeeze({0});
}

Term encode(Lowering& node, const Tensor& keys, const Tensor& values) {
  return look_up(keys, values, node.input(0), fallback_of(node, values.type()));
}

/// The input's type says which way to go.
Term encode_either_way(Lowering& node, const Tensor& strings, const Tensor& integers) {
  return node.input(0).type() == String ? encode(node, strings, integers) : encode(node, integers, strings);
}

Term lower_category_mapper(Lowering& node) {
  return encode_either_way(node, first_list(node, {"cats_strings"}), first_list(node, {"cats_int64s"}));
}

Term lower_label_encoder(Lowering& node) {
  if (const Tensor classes = node.list("classes_strings")) {
    return encode_either_way(node, classes, node.ints(iota(0, classes.size()))->data);
  }
  return encode(node, first_list(node, {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"}),
                first_list(node, {"values_strings", "values_int64s", "values_floats", "values_tensor"}));
}

/// The maps stay a matrix, and the model's output has their keys: see Port::keys.
Term lower_zip_map(Lowering& node) {
  const int64_t count = first_list(node, {"classlabels_int64s", "classlabels_strings"}).size();
  const Term rows = node.input(0).with_rank(2);
  return rows.dim(1) == count ? rows : rows.unflatten(1, {count});
}

constexpr Operator kOperators[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor", lower_array_feature_extractor},
    {"ai.onnx.ml.Binarizer", lower_binarizer},
    {"ai.onnx.ml.CategoryMapper", lower_category_mapper},
    {"ai.onnx.ml.FeatureVectorizer", lower_feature_vectorizer},
    {"ai.onnx.ml.Imputer", lower_imputer},
    {"ai.onnx.ml.LabelEncoder", lower_label_encoder},
    {"ai.onnx.ml.Normalizer", lower_normalizer},
    {"ai.onnx.ml.OneHotEncoder", lower_one_hot_encoder},
    {"ai.onnx.ml.Scaler", lower_scaler},
    {"ai.onnx.ml.ZipMap", lower_zip_map},
};

}  // namespace

std::span<const Operator> feature_operators() { return kOperators; }

}  // namespace ferrule::onnx
