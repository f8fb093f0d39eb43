#pragma once

#include <optional>
#include <string>

#include "base/mapped_file.h"
#include "ferrule/model.h"
#include "formats/flat_table.h"
#include "tensor/layout.h"

// A TFLite file as plain structs. Every index in them has been checked, and their views point into the file.
namespace ferrule::tflite {

struct TensorRecord {
  std::string_view name;
  /// Only 4-, 8- and 16-bit integers are quantised here: to TFLite's operators, wider ones are plain numbers.
  ElementType type;
  /// As declared, whatever the type and however wrong.
  std::optional<Quantization> quantization;
  /// The sizes when the model was written. A complex tensor has a last axis of 2 besides.
  Shape shape;
  /// The same, with -1 for a size that may change.
  Shape signature;
  bool has_rank = false;
  bool is_complex = false;
  bool is_variable = false;
  /// A handle to a variable or a table.
  bool is_resource = false;
  /// One of TensorFlow's tensor lists, whose type and shape only its operators tell.
  bool is_list = false;

  /// Why the tensor cannot be used at all; empty if it can.
  std::string unusable;
  /// Why its integers cannot be given their real meaning. The type is then plain, and only they can be used.
  std::string bad_quantization;

  /// The elements of a constant, of which a sparse one stores only some.
  Bytes data;
  FlatTable sparsity;
  /// Four to a byte. The type is int4, to which they are widened.
  bool is_two_bit = false;
  /// Stands in for `data`, if no type can express the file's zero points.
  Tensor recoded;
};

struct OperatorRecord {
  /// The schema's name for a built-in operator, or the file's for a custom one.
  std::string name;
  bool is_custom = false;
  int64_t version = 1;
  /// Tensor indices. An input or an intermediate that is left out is -1.
  Ints inputs;
  Ints outputs;
  Ints intermediates;
  /// The member of the options union; those of the second union count from `kSecondOptions`.
  int options_type = 0;
  FlatTable options;
  Bytes custom_options;
  /// What whoever loads the file has registered for a custom operator.
  std::shared_ptr<const CustomOp> callers_op;
};
inline constexpr int kSecondOptions = 256;

struct SubgraphRecord {
  std::vector<TensorRecord> tensors;
  Ints inputs;
  Ints outputs;
  /// In running order.
  std::vector<OperatorRecord> operators;
};

struct NamedTensor {
  std::string name;
  int64_t index;
};

struct SignatureRecord {
  std::string name;
  int64_t subgraph = 0;
  std::vector<NamedTensor> inputs;
  std::vector<NamedTensor> outputs;
};

struct ModelRecord {
  SharedBytes file;
  std::vector<SubgraphRecord> subgraphs;
  /// The first is subgraph 0 under its tensors' own names.
  std::vector<SignatureRecord> signatures;
  ModelInfo info;
};

ModelRecord read_model(SharedBytes file);

}  // namespace ferrule::tflite
