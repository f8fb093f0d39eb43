#include "formats/onnx/sequences.h"

#include "ferrule/ops/indexing.h"
#include "formats/onnx/lowering.h"
#include "graph/evaluate.h"
#include "ops/compose.h"
#include "ops/compositions.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::onnx {
namespace {

using Kind = Binding::Kind;

/// A longer split is packed, so that the graph's size does not follow a tensor's.
constexpr int64_t kLongestList = 4096;

Term as_vector(Term x) { return x.flatten(0, std::ssize(x->shape)); }

/// The two values of a packed sequence.
struct Packed {
  Packed(Graph& graph, const Binding& sequence)
      : elements(graph, sequence.values[0]), shapes(graph, sequence.values[1]), item_shape(sequence.item_shape) {}

  /// As a vector of one element that counts from the start.
  Term resolve(Term position) const {
    position = position.cast(DataType::Int64).reshape(Ints{1});
    return position.binary(BinaryKind::Less, 0).select(position + shapes.size(0), position);
  }

  /// Where the item at a resolved position starts among the elements.
  Term offset(Term position) const {
    const Term earlier = shapes.slice(0, shapes.ints({0}), position);
    return earlier.reduce(ReduceKind::Product, {1}).reduce(ReduceKind::Sum, {0}).squeeze({1});
  }

  /// The shape of one item, with constants where all the items agree, which lets shape rules see those sizes.
  Term shape_at(Term position) const {
    const Term stored = shapes.gather(0, position).squeeze({0});
    Values sizes;
    for (int64_t axis = 0; axis < std::ssize(item_shape); ++axis) {
      const Dim size = item_shape[axis];
      sizes.push_back(size.known() ? shapes.ints({size.number()}) : stored.slice(0, axis, axis + 1));
    }
    return shapes.ints({}).concat(0, sizes);
  }

  Term elements;
  Term shapes;
  Dims item_shape;
};

Packed pack(Graph& graph, const Binding& sequence) {
  return {graph, packed(graph, sequence, common_item_shape(sequence, sequence))};
}

/// The index into a List that `position` stands for, if that is known. `end` is 1 past the last valid one.
std::optional<int64_t> list_index(const Binding& sequence, Term position, int64_t end) {
  const Tensor known = sequence.kind == Kind::List ? fold(position) : Tensor();
  if (!known) return std::nullopt;
  require(known.size() == 1, "a position must be one number, not ", known.size());
  const int64_t given = integers(known)[0];
  const int64_t index = given < 0 ? given + std::ssize(sequence.values) : given;
  require(index >= 0 && index < end, "position ", given, " is outside a sequence of ", sequence.values.size());
  return index;
}

/// `x` with `middle`, which may be null, in place of its rows [begin, end).
Term spliced(Term x, Term begin, Term end, Term middle) {
  const Term front = x.slice(0, x.ints({0}), begin);
  const Term back = x.slice(0, end, x.size(0));
  return front.concat(0, middle ? Values{middle, back} : Values{back});
}

/// Items of shape [outer, lengths[i], inner] lie end to end, as rows of `inner` elements. This gives the row that each
/// [outer, total] place of their concatenation has there.
Term packed_rows(Term outer, Term lengths, Term total) {
  const Term ends = lengths.then(CumSum{});
  const Term ones = lengths.scalar(1).expand(lengths.sizes());
  const Term marks = lengths.scalar(0).expand(total + 1.0).then(ScatterElements{0, ScatterMode::Add}, {ends, ones});
  const Term items = marks.then(CumSum{}).slice(0, total.ints({0}), total);
  const Term starts = (ends - lengths).gather(0, items);
  return starts * (outer - 1.0) + total.range() + outer.range().unsqueeze({1}) * lengths.gather(0, items);
}

Term element_count_of(Term sizes) { return sizes.reduce(ReduceKind::Product, {0}); }

}  // namespace

Binding list_of(const ElementType& item_type, Values items) {
  for (const Value* item : items) require(item->type == item_type, "a sequence mixes ", item_type, " and ", item->type);
  return {Kind::List, std::move(items), item_type};
}

Dims common_item_shape(const Binding& a, const Binding& b) {
  require(a.item_type == b.item_type, "a sequence mixes ", a.item_type, " and ", b.item_type);
  std::vector<Dims> shapes;
  for (const Binding* sequence : {&a, &b}) {
    if (sequence->kind == Kind::Packed) {
      shapes.push_back(sequence->item_shape);
    } else {
      for (const Value* item : sequence->values) shapes.push_back(item->shape);
    }
  }
  require(!shapes.empty(), "the sequence is empty");
  Dims common = shapes[0];
  for (const Dims& shape : shapes) {
    if (shape.size() != common.size()) refuse("a sequence that changes in a run cannot mix ranks");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != common[axis]) common[axis] = Dim::fresh();
    }
  }
  return common;
}

Binding packed(Graph& graph, const Binding& sequence, const Dims& item_shape) {
  if (sequence.kind == Kind::Packed) return {Kind::Packed, sequence.values, sequence.item_type, item_shape};
  Values elements;
  Values shapes;
  for (Value* item : sequence.values) {
    elements.push_back(as_vector({graph, item}));
    shapes.push_back(Term(graph, item).sizes().unsqueeze({0}));
  }
  const auto joined = [&](const Tensor& none, const Values& parts) -> Value* {
    return parts.empty() ? graph.constant(none) : Term(graph, parts[0]).concat(0, {parts.begin() + 1, parts.end()});
  };
  return {Kind::Packed,
          {joined({sequence.item_type, {0}}, elements), joined({DataType::Int64, {0, std::ssize(item_shape)}}, shapes)},
          sequence.item_type,
          item_shape};
}

Term sequence_length(Graph& graph, const Binding& sequence) {
  if (sequence.kind == Kind::Packed) return Packed(graph, sequence).shapes.size(0);
  return {graph, int_vector(graph, {std::ssize(sequence.values)})};
}

Term item_at(const Binding& sequence, Term position) {
  if (const auto index = list_index(sequence, position, std::ssize(sequence.values))) {
    return {position.graph(), sequence.values[*index]};
  }
  const Packed items = pack(position.graph(), sequence);
  const Term index = items.resolve(position);
  return items.elements.slice(0, items.offset(index), items.offset(index + 1.0)).reshape(items.shape_at(index));
}

Binding with_item(const Binding& sequence, Term item, Term position) {
  Graph& graph = item.graph();
  const Term place = position ? position : sequence_length(graph, sequence);
  if (const auto index = list_index(sequence, place, std::ssize(sequence.values) + 1)) {
    Values items = sequence.values;
    items.insert(items.begin() + *index, item);
    return list_of(sequence.item_type, std::move(items));
  }
  const Binding single = list_of(item.type(), {item});
  Binding result = packed(graph, sequence, common_item_shape(sequence, single));
  const Packed items(graph, result);
  const Packed added = pack(graph, single);
  if (position) {
    const Term index = items.resolve(position);
    const Term offset = items.offset(index);
    result.values = {spliced(items.elements, offset, offset, added.elements),
                     spliced(items.shapes, index, index, added.shapes)};
  } else {
    result.values = {items.elements.concat(0, {added.elements}), items.shapes.concat(0, {added.shapes})};
  }
  return result;
}

Binding without_item(const Binding& sequence, Term position) {
  if (const auto index = list_index(sequence, position, std::ssize(sequence.values))) {
    Binding result = sequence;
    result.values.erase(result.values.begin() + *index);
    return result;
  }
  const Packed items = pack(position.graph(), sequence);
  const Term index = items.resolve(position);
  const Term next = index + 1.0;
  return {
      Kind::Packed,
      {spliced(items.elements, items.offset(index), items.offset(next), {}), spliced(items.shapes, index, next, {})},
      sequence.item_type,
      items.item_shape};
}

Binding split_to_sequence(Term x, int64_t axis, Term lengths, bool keep_axis) {
  const Dim count = lengths.dim(0);
  if (count.known() && count.number() <= kLongestList) {
    fold(lengths);
    Values parts = count == 0 ? Values() : split(x, axis, count.number(), lengths);
    if (!keep_axis) {
      for (Value*& part : parts) part = Term(x.graph(), part).squeeze({axis});
    }
    return list_of(x.type(), std::move(parts));
  }

  Term elements = x;
  if (product(x->shape, 0, axis) != 1) {
    const Term rows = x.flatten(axis + 1, std::ssize(x->shape)).flatten(0, axis + 1);
    const Term places = packed_rows(element_count_of(x.sizes(0, axis)), lengths, x.size(axis));
    elements = rows.then(ScatterNd{}, {as_vector(places).unsqueeze({1}), rows});
  }
  Ints axes = iota(0, std::ssize(x->shape));
  const Term is_split = x.ints(axes).binary(BinaryKind::Equal, x.ints({axis}));
  const Term shapes = is_split.select(lengths.unsqueeze({1}), x.sizes());
  Dims item_shape = x->shape;
  item_shape[axis] = Dim::fresh();
  if (!keep_axis) {
    item_shape.erase(axis);
    std::erase(axes, axis);
  }
  return {Kind::Packed, {as_vector(elements), shapes.gather(1, x.ints(axes))}, x.type(), item_shape};
}

Term concat_items(Graph& graph, const Binding& sequence, int64_t axis, bool new_axis) {
  require(!is_empty_list(sequence), "the sequence is empty");
  if (sequence.kind == Kind::List) {
    Values parts;
    for (Value* item : sequence.values) parts.push_back(new_axis ? unsqueeze(graph, item, {axis}) : item);
    return Term(graph, parts[0]).concat(axis, {parts.begin() + 1, parts.end()});
  }
  const Packed items(graph, sequence);
  const Term first = items.shape_at(items.shapes.ints({0}));
  if (new_axis) return items.elements.reshape(items.shapes.size(0).concat(0, {first})).move_axis(0, axis);

  axis = resolve_axis(axis, items.item_shape.size());
  const Term before = first.slice(0, 0, axis);
  const Term after = first.slice(0, axis + 1, INT64_MAX);
  const Term lengths = items.shapes.slice(1, axis, axis + 1).squeeze({1});
  const Term total = lengths.reduce(ReduceKind::Sum, {0});
  Term elements = items.elements;
  if (product(items.item_shape, 0, axis) != 1) {
    const Term outer = element_count_of(before);
    elements = elements.reshape((outer * total).concat(0, {after})).gather(0, packed_rows(outer, lengths, total));
  }
  return elements.reshape(before.concat(0, {total, after}));
}

}  // namespace ferrule::onnx
