#pragma once

#include <initializer_list>
#include <utility>

#include "base/fail.h"
#include "formats/onnx/binding.h"
#include "ops/term.h"

namespace ferrule::onnx {

struct AttributeProto;
struct GraphProto;
struct NodeProto;
enum class AttributeType : uint8_t;
class Scope;

/// A node asks for something that is not implemented. Other errors may go away with other inputs; this one cannot.
class Refusal : public Error {
 public:
  using Error::Error;
};

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw Refusal(text(parts...));
}

/// One ONNX node, as the function that lowers it sees it.
///
/// It records what that function reads. A node with an attribute or an input that was never read is refused, so an
/// option that nobody implemented cannot give a wrong answer.
class Lowering {
 public:
  Lowering(Scope& scope, const NodeProto& proto, Bindings inputs);

  Graph& graph;
  /// The version of the operator's domain.
  const int64_t opset;
  Scope& scope;

  /// As MatMul::allows_int8_input.
  bool allows_int8_input() const;
  size_t input_count() const { return inputs_.size(); }
  bool has_input(size_t index) const;
  /// Fails if the input is left out.
  Term input(size_t index);
  /// Null if it is left out.
  Term optional_input(size_t index);
  /// An input of any kind.
  Binding binding(size_t index);
  /// An input whose elements the lowering needs. Throws NeedsInputs, which names `what`, if they are not known yet.
  Tensor constant_input(size_t index, std::string_view what);
  /// The same, as integers, or as the one integer.
  Ints constant_integers(size_t index, std::string_view what);
  int64_t constant_integer(size_t index, std::string_view what);

  // Attributes. Without a fallback, a missing one is an error.
  bool has(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  float real(std::string_view name, std::optional<float> fallback = {});
  std::string_view string(std::string_view name, std::optional<std::string_view> fallback = {});
  /// Lists are empty if they are missing.
  Ints integers(std::string_view name);
  std::vector<float> reals(std::string_view name);
  std::vector<std::string_view> strings(std::string_view name);
  Tensor tensor(std::string_view name);
  /// A tensor attribute of any type, as a constant.
  Binding constant_attribute(std::string_view name);
  /// As `list_in` gives it. No tensor if it is missing.
  Tensor list(std::string_view name);
  DataType data_type(std::string_view name, std::optional<DataType> fallback = {});
  const GraphProto& body(std::string_view name);
  /// What a string attribute stands for. The first option is the default.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> options) {
    const std::string_view chosen = string(name, options.begin()->first);
    for (const auto& [word, meaning] : options) {
      if (word == chosen) return meaning;
    }
    refuse(name, " '", chosen, "' is not supported");
  }
  /// Refuses the node unless an integer attribute is missing or has this value.
  void expect(std::string_view name, int64_t value);

  /// Accept what has no bearing on the results.
  void ignore(std::string_view attribute);
  void ignore_input(size_t index) { binding(index); }

  Term constant(const Tensor& tensor) { return {graph, graph.constant(tensor)}; }
  Term scalar(const ElementType& type, double number);
  Term ints(const Ints& numbers);
  Term floats(const std::vector<float>& numbers);

  size_t output_count() const { return outputs_.size(); }
  /// Whether the node names this output.
  bool wants(size_t index) const;
  /// Outputs that the node does not have are dropped.
  void set_output(size_t index, Binding binding);
  void set_output(size_t index, Value* value) { set_output(index, Binding::of(value)); }

  /// Checks that everything was read, and gives the outputs that were set.
  std::vector<std::optional<Binding>> finish();

 private:
  struct Attribute {
    std::string_view name;
    const AttributeProto* value;
    bool read = false;
  };
  /// Null if the attribute is missing and need not be there.
  const AttributeProto* read(std::string_view name, AttributeType type, bool required);

  const NodeProto& proto_;
  Bindings inputs_;
  std::vector<bool> inputs_read_;
  std::vector<Attribute> attributes_;
  std::vector<std::optional<Binding>> outputs_;
};

}  // namespace ferrule::onnx
