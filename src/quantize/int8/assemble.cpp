#include "quantize/int8/assemble.h"

#include "ferrule/ops/indexing.h"
#include "ferrule/ops/matmul.h"
#include "ops/product.h"
#include "ops/replay.h"
#include "ops/term.h"

namespace ferrule::quantizer {
namespace {

/// In the units of the layer's sums, as other engines need it for an integer kernel.
Tensor integer_bias(const Int8Constants& constants, const ElementType& input) {
  Quantization units = *constants.weights.type().quantization();
  units.axis = 0;
  for (float& scale : units.scales) scale *= scale_of(input);
  return tensor_of_reals({DataType::Int32, units}, {std::ssize(constants.bias)}, constants.bias);
}

class Assembler {
 public:
  Assembler(const Graph& source, const Ranges& ranges, Assembly& result)
      : ranges_(ranges),
        graph_(result.graph),
        layer_inputs_(result.layer_inputs),
        copy_(source, graph_),
        integers_(source.value_count()),
        rows_(source.value_count()) {
    copy_.make_inputs(infos_of(source.inputs()));
    layer_inputs_.resize(source.node_count());
  }

  void add(const Node& node, const Int8Constants& constants, bool gives_integers) {
    // The float nodes that it needs come first, under their own names.
    const Values inputs = copy_(constants.weights ? Values{node.input(node.as<Gather>() ? 1 : 0)} : node.inputs);
    graph_.name_next_nodes(node.name);
    const ElementType type = gives_integers ? ranges_.fixed[node.output()->id].type : DataType::Float32;
    const Term result = node.as<Gather>()   ? look_up(node, constants.weights, inputs[0])
                        : constants.weights ? multiply(node, constants, {graph_, inputs[0]}, type)
                                            : pass_on(node, inputs, type);
    if (gives_integers) integers_[node.output()->id] = result;
    copy_.bind(node.output(), result.cast(DataType::Float32));
  }

  /// Nothing is freed, so that the layers' inputs stay.
  void finish(const Values& outputs) {
    for (Value* output : copy_(outputs)) graph_.add_output(output);
  }

 private:
  /// A tensor with each row divided by its own scale, and rounded.
  struct ScaledRows {
    Term integers;
    Term scales;
  };

  /// `floats` is the copy of `value`.
  Term rounded(const Value* value, Value* floats) {
    Term& made = integers_[value->id];
    if (!made) made = Term(graph_, floats).cast(ranges_.fixed[value->id].type);
    return made;
  }

  static ScaledRows scale_rows(Term x, const ElementType& type) {
    // A row of zeros needs some scale too.
    constexpr double kLeastScale = 1e-20;
    const Term up = x.reduce(ReduceKind::Max, {-1}) * (1.0 / (255 - zero_point_of(type)));
    const Term down = x.reduce(ReduceKind::Min, {-1}) * (-1.0 / zero_point_of(type));
    const Term scales = up.binary(BinaryKind::Max, down) + kLeastScale;
    return {(x * scales.unary(UnaryKind::Reciprocal)).cast(type), scales};
  }

  Term pass_on(const Node& node, Values inputs, const ElementType& type) {
    for (size_t k = 0; k < data_inputs(node).size(); ++k) inputs[k] = rounded(node.input(k), inputs[k]);
    return {graph_, graph_.add(node.op, inputs, type)};
  }

  Term multiply(const Node& node, const Int8Constants& constants, Term floats, const ElementType& type) {
    const Value* input = node.input(kInput);
    Value* weights = graph_.constant(constants.weights, node.input(kWeights)->name);
    const auto bias = [&](const Tensor& tensor) { return Term(graph_, graph_.constant(tensor, node.name + "/bias")); };
    const Tensor real_bias = tensor_of_reals(DataType::Float32, {std::ssize(constants.bias)}, constants.bias);
    if (const std::optional<Rounding>& by_rows = ranges_.by_rows[input->id]; by_rows && node.as<MatMul>()) {
      ScaledRows& rows = rows_[input->id];
      if (!rows.scales) rows = scale_rows(floats, by_rows->type);
      layer_inputs_[node.id] = floats;
      return rows.integers.cast(DataType::Float32).then(node.op, {weights}) * rows.scales + bias(real_bias);
    }
    const Term x = rounded(input, floats);
    const Term real = x.cast(DataType::Float32);
    layer_inputs_[node.id] = real;
    if (!is_quantized(type)) return real.then(node.op, {weights, bias(real_bias)});
    return {graph_, graph_.add(node.op, {x, weights, bias(integer_bias(constants, x.type()))}, type)};
  }

  /// The rows are widened after they are gathered, since other engines would dequantise the whole table in each run.
  Term look_up(const Node& node, const Tensor& table, Value* indices) {
    const std::vector<float>& scales = table.type().quantization()->scales;
    const Tensor column = tensor_of_reals(DataType::Float32, {std::ssize(scales), 1}, {scales.begin(), scales.end()});
    const auto rows_of = [&](const Tensor& whole) {
      return Term(graph_, graph_.constant(whole, node.input(0)->name)).then(node.op, {indices});
    };
    return rows_of(table.reinterpret(DataType::Int8)).cast(DataType::Float32) * rows_of(column);
  }

  const Ranges& ranges_;
  Graph& graph_;
  Values& layer_inputs_;
  Replay copy_;
  // By the ids of the float graph's values.
  std::vector<Term> integers_;
  std::vector<ScaledRows> rows_;
};

}  // namespace

Assembly assemble(const Graph& source, const Placement& placement, const Ranges& ranges,
                  const std::vector<Int8Constants>& constants) {
  Assembly result;
  Assembler assembler(source, ranges, result);
  for (const Node* node : source.nodes()) {
    if (placement.on_integers[node->id]) assembler.add(*node, constants[node->id], placement.gives_integers[node->id]);
  }
  assembler.finish(source.outputs());
  return result;
}

}  // namespace ferrule::quantizer
