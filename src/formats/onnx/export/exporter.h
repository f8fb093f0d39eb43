#pragma once

#include <map>

#include "formats/onnx/export/messages.h"
#include "graph/graph.h"
#include "graph/unsupported.h"

// A value in layout `order` is written as `value.permute(order)`, and the empty layout is the value's own. A Transpose
// only changes the layout that is noted, and most operators work in whichever their input has. So between two
// convolutions, which ONNX wants channels-first, nothing is transposed.
namespace ferrule::onnx::writing {

/// Writes the nodes of one graph. A quantised value is written as its plain integers, with a DequantizeLinear for each
/// reader and a QuantizeLinear after its maker, which is the form that engines turn into integer kernels.
class Exporter : public GraphWriter {
 public:
  Exporter(FileState& file, Unsupported& unsupported) : GraphWriter(file), unsupported(unsupported) {}

  /// Returns the outputs, given the inputs. It rewrites `graph` on the way.
  Wires write(Graph& graph, const Wires& inputs);

  // The rest is for the rules, and is about the node that is being written. An input that is left out gives no wire.

  const Node& node() const { return *node_; }
  template <class Descriptor>
  const Descriptor& op() const {
    return *node_->as<Descriptor>();
  }

  /// The layout that an input is at hand in.
  Ints layout(size_t index = 0) const;
  /// One that suits all the inputs, which broadcast to the output or have its rank.
  Ints shared_layout() const;
  /// The operator that does this one's work in `layout`.
  template <class Descriptor>
  Descriptor op_in(const Ints& layout) const {
    return *permuted_op(node_->op, inverse_permutation(layout)).value_or(node_->op).template as<Descriptor>();
  }

  /// As it is stored. If it has fewer axes than `layout`, it gains leading ones.
  Wire stored(size_t index, const Ints& layout = {});
  /// Real numbers come in the float type that the node computes in.
  Wire input(size_t index, const Ints& layout = {});
  /// For an operator that only moves elements: as it is stored if that is as the output is.
  Wire moved(size_t index, const Ints& layout = {});
  /// As int64.
  Wire indices(size_t index) { return cast(stored(index), DataType::Int64); }
  /// The same as a vector.
  Wire sizes(size_t index);

  /// Gives an output, which is quantised or converted if its type calls for that.
  void set(Wire wire, const Ints& layout = {}, size_t index = 0);

  Unsupported& unsupported;

 private:
  struct Written {
    Wire wire;
    Ints layout;
  };

  Wire form_of(const Value* value, const Ints& layout);
  Wire with_parameters(std::string_view op, const Wire& wire, const ElementType& type, const Dims& shape, DataType to);

  const Node* node_ = nullptr;
  /// By the values' ids: the forms that are at hand.
  std::map<size_t, std::vector<Written>> written_;
};

struct Rule {
  std::string_view name;
  void (*write)(Exporter& out);
};
using Rules = std::span<const Rule>;

Rules elementwise_rules();
Rules movement_rules();
Rules product_rules();
Rules quantization_rules();
Rules reduction_rules();
Rules repetition_rules();

/// Leaves only nodes that have a rule, if it can: it spells others out, and makes constants of those that are known.
void simplify(Graph& graph);

/// Gives products weights of uint8 in place of int8.
void make_weights_unsigned(Graph& graph);

/// [batch, channels, spatial...]
Ints channels_first(size_t rank);

}  // namespace ferrule::onnx::writing
