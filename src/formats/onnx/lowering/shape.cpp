#include <algorithm>
#include <iterator>

#include "ferrule/ops/reshaping.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/scope.h"
#include "ops/strings.h"

namespace ferrule::onnx {
namespace {

/// An attribute before opset 13, and input 1 from then on.
Ints read_axes(Lowering& node) {
  return node.has_input(1) ? node.constant_integers(1, "the axes") : node.integers("axes");
}

Term lower_identity(Lowering& node) {
  node.set_output(0, node.binding(0));
  return {};
}

Term lower_constant(Lowering& node) {
  if (node.has("value_int")) return node.ints({node.integer("value_int")}).squeeze({0});
  if (node.has("value_ints")) return node.ints(node.integers("value_ints"));
  if (node.has("value_float")) return node.scalar(DataType::Float32, node.real("value_float"));
  if (node.has("value_floats")) return node.floats(node.reals("value_floats"));
  if (node.has("value_string"))
    return any_constant(node.graph, string_tensor({}, {std::string(node.string("value_string"))}));
  if (node.has("value_strings")) return any_constant(node.graph, node.list("value_strings"));
  node.set_output(0, node.constant_attribute(node.has("sparse_value") ? "sparse_value" : "value"));
  return {};
}

Term lower_constant_of_shape(Lowering& node) {
  const Term value =
      node.has("value") ? any_constant(node.graph, node.tensor("value")) : node.scalar(DataType::Float32, 0);
  return value.reshape(Ints{}).expand(node.input(0));
}

Term lower_shape(Lowering& node) {
  const Term sizes = node.input(0).sizes();
  if (!node.has("start") && !node.has("end")) return sizes;
  return sizes.slice(0, node.integer("start", 0), node.integer("end", INT64_MAX));
}

Term lower_size(Lowering& node) {
  const Term x = node.input(0);
  return x.flatten(0, std::ssize(x->shape)).sizes().squeeze({0});
}

Term lower_range(Lowering& node) {
  node.ignore("stash_type");
  return node.input(0).then(Range{}, {node.input(1), node.input(2)});
}

/// The axes at which `target` has a size that is not known yet, and that would stand for another size if it were 0.
Ints ambiguous_axes(const Dims& from, const std::vector<Dim>& target) {
  if (target.size() > kMaxRank) return {};
  const bool leaves_no_room = std::ranges::count(target, Dim(-1)) == 0 && product(Dims(target)) == product(from);
  Ints axes;
  for (size_t axis = 0; axis < std::min(from.size(), target.size()) && !leaves_no_room; ++axis) {
    if (!target[axis].known() && !(from[axis] / target[axis]).known()) axes.push_back(static_cast<int64_t>(axis));
  }
  return axes;
}

/// A 0 in the new shape copies the input's size, even if it was computed. Shape rules take a symbol for the size
/// itself, and fusions rely on that. So the import either notes that it holds only while the symbol is not 0, or, where
/// a run's inputs do not tell, spells the rule out.
Term with_zeros_settled(Lowering& node, Term x, Term target) {
  const std::optional<std::vector<Dim>> sizes = small_integers(*static_cast<Value*>(target));
  const Ints axes = sizes ? ambiguous_axes(x->shape, *sizes) : Ints();
  Import& import = node.scope.import();
  for (const int64_t axis : axes) {
    if (import.has_sizes_from_data) {
      const Term size = target.slice(0, axis, axis + 1);
      const Term meant = size.binary(BinaryKind::Equal, 0).select(x.size(axis), size);
      target = target.slice(0, 0, axis).concat(0, {meant, target.slice(0, axis + 1, INT64_MAX)});
    } else {
      import.assumed_nonzero.push_back((*sizes)[axis]);
      std::ranges::copy_if(x->shape, std::back_inserter(import.assumed_nonzero),
                           [](Dim size) { return !size.known(); });
    }
  }
  return target;
}

Term lower_reshape(Lowering& node) {
  const Term x = node.input(0);
  const bool zero_copies = !node.flag("allowzero");
  return x.then(Reshape{zero_copies}, {zero_copies ? with_zeros_settled(node, x, node.input(1)) : node.input(1)});
}

Term lower_flatten(Lowering& node) {
  const Term x = node.input(0);
  const int64_t rank = std::ssize(x->shape);
  const int64_t axis = node.integer("axis", 1) == rank ? rank : x.axis(node.integer("axis", 1));
  return x.flatten(axis, rank).flatten(0, axis);
}

Term lower_squeeze(Lowering& node) {
  const Term x = node.input(0);
  Ints axes = read_axes(node);
  if (axes.empty()) {
    for (int64_t axis = 0; axis < std::ssize(x->shape); ++axis) {
      if (x.dim(axis).number() == 1) axes.push_back(axis);
    }
  }
  return x.squeeze(axes);
}

Term lower_unsqueeze(Lowering& node) { return node.input(0).unsqueeze(read_axes(node)); }

constexpr Operator kOperators[] = {
    {"Constant", lower_constant},
    {"ConstantOfShape", lower_constant_of_shape},
    {"Flatten", lower_flatten},
    {"Identity", lower_identity},
    {"Range", lower_range},
    {"Reshape", lower_reshape},
    {"Shape", lower_shape},
    {"Size", lower_size},
    {"Squeeze", lower_squeeze},
    {"Unsqueeze", lower_unsqueeze},
    {"com.microsoft.ExpandDims", lower_unsqueeze},
};

}  // namespace

std::span<const Operator> shape_operators() { return kOperators; }

}  // namespace ferrule::onnx
