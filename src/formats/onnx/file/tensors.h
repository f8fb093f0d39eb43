#pragma once

#include <map>
#include <optional>
#include <string>

#include "ferrule/tensor.h"
#include "formats/model_file.h"

namespace ferrule::onnx {

/// The type that a `TensorProto.DataType` stands for; none if ferrule lacks it.
std::optional<DataType> find_data_type(int64_t code);
/// The same, but fails with the type's name.
DataType data_type(int64_t code);
std::string type_name(int64_t code);
/// The other way.
int64_t type_code(DataType type);

struct TensorProto {
  std::string_view name;
  int64_t type_code = 0;
  /// For a narrow type, the elements' codes. No tensor if ferrule lacks the type, which is an error only if a node
  /// reads it.
  Tensor tensor;
};

/// Decodes the tensors of one model, as views of its files wherever the encoding allows.
class TensorReader {
 public:
  TensorReader(SharedBytes model, ExternalData external) : model_(std::move(model)), external_(std::move(external)) {}

  TensorProto read(std::string_view message);
  /// Gives the dense form.
  TensorProto read_sparse(std::string_view message);

 private:
  struct Fields;
  Tensor decode(const Fields& fields, DataType type, const Shape& shape);
  Tensor decode(const Fields& fields, int64_t code);
  SharedBytes external_bytes(const Fields& fields, size_t size);

  SharedBytes model_;
  ExternalData external_;
  /// By location. Many tensors share a file.
  std::map<std::string_view, SharedBytes> external_files_;
};

}  // namespace ferrule::onnx
