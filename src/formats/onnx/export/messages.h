#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <variant>

#include "ferrule/model.h"
#include "ferrule/tensor.h"
#include "formats/onnx/file/wire.h"
#include "tensor/layout.h"

// Writing ONNX's protocol buffers.
namespace ferrule::onnx::writing {

/// A tensor of the file. The default one is an optional input that is left out.
struct Wire {
  std::string name;
  DataType type{};

  explicit operator bool() const { return !name.empty(); }
};
using Wires = std::vector<Wire>;

class GraphWriter;

struct Attribute {
  using Content =
      std::variant<int64_t, float, std::string_view, Ints, std::vector<std::string_view>, const GraphWriter*>;

  Attribute(std::string_view name, Content value) : name(name), value(std::move(value)) {}
  /// The variant of libstdc++ 12 crashes if memory runs out in its own copy constructor.
  Attribute(const Attribute& other)
      : name(other.name), value(std::visit([](const auto& held) { return Content(held); }, other.value)) {}
  Attribute& operator=(const Attribute&) = default;

  std::string_view name;
  Content value;
};
using Attributes = std::vector<Attribute>;

/// What the graphs of one file share.
struct FileState {
  /// It rises where a node needs that. Older engines then still load the files that do not.
  int64_t opset = 18;
  std::set<std::string> names;

  /// A name like `wanted` that nothing has yet.
  std::string claim(std::string_view wanted);
};

/// Writes a field as it was read.
void append_field(std::string& message, const Field& field);

class GraphWriter {
 public:
  explicit GraphWriter(FileState& file) : file(file) {}

  /// The names must be claimed already. A port's shape may be absent.
  Wire add_input(const Port& port);
  void add_output(const Port& port, const Wire& wire);

  /// Of plain numbers.
  Wire constant(const Tensor& tensor, std::string_view name = "constant");
  /// For a contiguous tensor. Equal ones are written once.
  Wire shared_constant(const Tensor& tensor, std::string_view name);
  Wire scalar(DataType type, double number);
  Wire ints(const Ints& numbers);

  /// Adds a node with one output, of `type` or else of its first input's type.
  Wire add(std::string_view op, const Wires& inputs, const Attributes& attributes = {},
           std::optional<DataType> type = {});
  Wires add_node(std::string_view op, const Wires& inputs, const Attributes& attributes,
                 const std::vector<DataType>& types);
  /// The outputs' names must be claimed already. The operator may start with its domain.
  void write_node(std::string_view op, const Wires& inputs, const Attributes& attributes, const Wires& outputs);
  /// The wire itself if it has that type.
  Wire cast(const Wire& wire, DataType type);
  void need_opset(int64_t version) { file.opset = std::max(file.opset, version); }

  /// A field of another file's graph.
  void copy(const Field& field) { append_field(fields_, field); }
  const std::string& fields() const { return fields_; }
  /// With this as its main graph.
  std::string model_bytes(const Metadata& metadata) const;

  FileState& file;
  /// What the next nodes are named after.
  std::string label;
  /// Whether a MatMul or a Gemm gets the metadata that stands for MatMul::allows_int8_input.
  bool allows_int8_input = false;

 private:
  std::string graph_bytes() const;

  std::string fields_;
  /// By their types, shapes and bytes.
  std::map<std::string, Wire> shared_;
};

}  // namespace ferrule::onnx::writing
