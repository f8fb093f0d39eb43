#pragma once

#include <map>

#include "formats/onnx/file/proto.h"

namespace ferrule::onnx {

/// Writes a file that uses ONNX Runtime's own operators again, with some of its matrices in blocks. A MatMul by one
/// becomes MatMulNBits, and a Gather from it GatherBlockQuantized. All the rest is copied as it is.
class BlockPatch {
 public:
  /// Null if the file has none of those operators.
  static std::unique_ptr<BlockPatch> open(const SharedBytes& file, const ExternalData& external);

  /// Whether only such nodes read the initializer, each along the same axis, perhaps through a Transpose.
  bool can_replace(std::string_view name) const;

  /// By the initializers' names. Each is [outputs, terms], of uint4 or uint8 whose zero points are in the middle.
  using Matrices = std::map<std::string, Tensor, std::less<>>;
  /// The result holds all its weights itself.
  std::string write(const Matrices& matrices) const;

 private:
  /// A matrix, or a Transpose of one.
  struct View {
    const TensorProto* initializer;
    bool is_transposed;
  };

  BlockPatch(SharedBytes file, ModelProto model);
  /// What the node multiplies by, gathers from or transposes; null if that is no such view.
  const View* view_read_by(const NodeProto& node) const;

  SharedBytes file_;
  ModelProto model_;
  std::map<std::string_view, View> views_;
};

}  // namespace ferrule::onnx
