#include "random/generator.h"

#include <algorithm>
#include <cmath>

#include "ops/control_flow.h"

namespace ferrule::testing {
namespace {

using enum DataType;

/// Squares and sums of such numbers are far from overflowing.
constexpr double kLargestValue = 1e6;

Term branches(Generator& g, Term x) {
  const Values arguments{x, g.twin(x)};
  const auto branch = [&] {
    Generator inner(g, arguments);
    inner.grow(inner.between(0, 2));
    inner.graph.add_output(inner.latest([&](Term y) { return y.type() == x.type() && y.rank() == x.rank(); }));
    inner.graph.add_output(inner.graph.inputs()[inner.between(0, 1)]);
    inner.graph.tidy();
    return Body{std::make_shared<Graph>(std::move(inner.graph))};
  };
  const Term condition = g.chance(4) ? g.constant(Bool, {}) : g.input(Bool, {});
  return condition.then(If{branch(), branch()}, arguments).sibling(g.chance(4) ? 1 : 0);
}

Term loop(Generator& g, Term x) {
  const Values captures{x, g.twin(x), g.twin(x)};
  Generator inner(g, {g.constant(Int64, {}), captures[0], captures[1], captures[2]});
  const Values& inputs = inner.graph.inputs();
  inner.grow(inner.between(1, 2));
  const Term trip{inner.graph, inputs[0]};
  inner.graph.add_output(g.chance() ? inner.constant(filled(Bool, {}, 1)) : trip.binary(BinaryKind::Less, 1));
  // Handing one carried value on as the other catches a body that overwrites what it has yet to read.
  inner.graph.add_output(inputs[inner.between(1, 3)]);
  inner.graph.add_output(inner.latest([&](Term y) { return y.type() == x.type() && y->shape == x->shape; }));
  inner.graph.add_output(inner.latest([](Term /*any*/) { return true; }));
  inner.graph.tidy();
  const Term limit = g.constant(filled(Int64, {}, static_cast<double>(g.between(1, 3))));
  const Loop op{{std::make_shared<Graph>(std::move(inner.graph))}, 2};
  return limit.then(op, {g.constant(filled(Bool, {}, 1)), captures[0], captures[1], captures[2]})
      .sibling(g.between(0, 2));
}

/// Each as many times as its weight.
Motifs weighted_motifs() {
  Motifs all;
  for (const Motifs& family :
       {elementwise_motifs(), movement_motifs(), layer_motifs(), sequence_motifs(), Motifs{{branches, 2}, {loop, 2}}}) {
    for (const Motif& motif : family) all.insert(all.end(), motif.weight, motif);
  }
  return all;
}

}  // namespace

Generator::Generator(uint64_t seed) : state_(seed * 0xD1342543DE82EF95) {
  style = {.channels_first = chance(3), .non_finite = chance(5), .large = chance(24)};
  if (chance(7)) style.qdq = one_of({Int8, UInt8});
}

Generator::Generator(Generator& outer, const Values& arguments)
    : style(outer.style), state_(outer.between(0, INT32_MAX)), depth_(outer.depth_ + 1) {
  require(depth_ <= 2, "the nesting is too deep");
  for (const Value* argument : arguments) {
    values_.emplace_back(graph, graph.add_input("argument", {argument->type, argument->shape}));
    for (size_t run = 0; run < kRuns; ++run) oracles_[run].bind(values_.back(), outer.oracles_[run][argument]);
  }
}

// SplitMix64, since the standard library's distributions differ from one implementation to the next.
int64_t Generator::between(int64_t lowest, int64_t highest) {
  if (lowest > highest) fail("there is nothing to choose from");
  uint64_t bits = state_ += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return lowest + static_cast<int64_t>((bits ^ bits >> 31) % static_cast<uint64_t>(highest - lowest + 1));
}

float Generator::real(double lowest, double highest) {
  return static_cast<float>(lowest + (highest - lowest) * static_cast<double>(between(0, 1 << 30)) * 0x1p-30);
}

int64_t Generator::axis_of(Term x) { return between(0, std::ssize(x->shape) - 1); }

Ints Generator::axes_of(Term x) {
  const int64_t certain = axis_of(x);
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(x->shape); ++axis) {
    if (axis == certain || chance(3)) axes.push_back(axis);
  }
  return axes;
}

int64_t Generator::width() {
  if (style.large) return chance() ? between(1, 70) : 8 * between(2, 8);
  return chance(3) ? one_of({8, 16, 16, 24, 32}) + one_of({-1, 0, 0, 1}) : between(1, 9);
}

Size Generator::free_size(int64_t lowest, int64_t highest) {
  Size size;
  size.dim = Dim::fresh();
  for (int64_t& number : size.runs) number = chance(40) ? 0 : between(lowest, highest);
  return size;
}

Size Generator::size(int64_t lowest, int64_t highest) {
  if (depth_ == 0 && chance(4)) return free_size(lowest, highest);
  return chance(50) ? 0 : between(lowest, highest);
}

Sizes Generator::sizes_of(Term x) {
  Sizes sizes(x.rank());
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    sizes[axis].dim = x->shape[axis];
    for (size_t run = 0; run < kRuns; ++run) sizes[axis].runs[run] = oracles_[run][x].value.shape()[axis];
  }
  return sizes;
}

int64_t Generator::least(Term x, int64_t axis) { return std::ranges::min(sizes_of(x)[x.axis(axis)].runs); }

Tensor Generator::tensor(const ElementType& type, const Shape& shape, double magnitude) {
  if (is_float(type.data_type())) {
    // Multiples of a quarter give ties and zeros.
    const bool is_coarse = chance(8);
    Reals values(element_count(shape));
    for (double& value : values) value = magnitude * (is_coarse ? static_cast<float>(between(-4, 4)) / 4 : real(-1, 1));
    return tensor_of_reals(type, shape, values);
  }
  const int64_t reach = is_quantized(type) || chance(4) ? 65535 : 9;
  const int64_t lowest = std::max(range_of(type.data_type()).lowest, -reach);
  const int64_t highest = std::min(range_of(type.data_type()).highest, reach);
  Ints numbers(element_count(shape));
  for (int64_t& number : numbers) number = between(lowest, highest);
  return tensor_of_integers(type, shape, numbers);
}

Term Generator::constant(const ElementType& type, const Shape& shape, double magnitude) {
  return constant(tensor(type, shape, magnitude));
}

Term Generator::add_input(const ElementType& type, const Sizes& sizes,
                          const std::function<Tensor(const Shape&)>& draw) {
  Dims dims;
  for (const Size& size : sizes) dims.push_back(size.dim);
  if (depth_ > 0) return constant(draw(to_shape(dims)));

  std::array<Tensor, kRuns> drawn;
  for (size_t run = 0; run < kRuns; ++run) {
    Shape shape;
    for (const Size& size : sizes) shape.push_back(size.runs[run]);
    require(element_count(shape) <= kMostElements, "the input is too large");
    drawn[run] = draw(shape);
  }
  if (Tensor& last = drawn.back(); style.non_finite && is_float(type.data_type()) && last.size() > 0 && !chance(3)) {
    Reals values = reals(last);
    for (int64_t count = between(1, 3); count > 0; --count) {
      values[between(0, last.size() - 1)] = one_of<double>({NAN, NAN, HUGE_VAL, -HUGE_VAL});
    }
    store(last, values);
  }
  const Term x{graph, graph.add_input(text("input", graph.inputs().size()), {type, dims})};
  for (size_t run = 0; run < kRuns; ++run) oracles_[run].bind(x, {drawn[run]});
  return x;
}

Term Generator::input(const ElementType& type, const Sizes& sizes, double magnitude) {
  return add_input(type, sizes, [&](const Shape& shape) { return tensor(type, shape, magnitude); });
}

Term Generator::indices(const Sizes& sizes, int64_t length) {
  const DataType type = one_of({Int32, Int64});
  const Term given = add_input(type, sizes, [&](const Shape& shape) {
    Ints positions(element_count(shape));
    for (int64_t& position : positions) position = between(-length, length - 1);
    return tensor_of_integers(type, shape, positions);
  });
  return all_known(given->shape) && chance() ? constant(oracles_[0][given].value) : given;
}

Term Generator::twin(Term x) {
  std::vector<Term> found;
  for (const Term y : values_) {
    if (y.type() == x.type() && y->shape == x->shape && (y != x || chance(4))) found.push_back(y);
  }
  if (!found.empty() && !chance(4)) return found[between(0, std::ssize(found) - 1)];
  if (all_known(x->shape) && chance(4)) return constant(x.type(), to_shape(x->shape));
  if (depth_ > 0) return x;
  Sizes sizes = sizes_of(x);
  // A file need not say that two free axes are the same.
  for (Size& size : sizes) size.dim = size.dim.known() || !chance(6) ? size.dim : Dim::fresh();
  return input(x.type(), sizes);
}

Term Generator::partner(Term x) {
  if (chance(3)) return twin(x);
  Sizes sizes = sizes_of(x);
  sizes.erase(sizes.begin(), sizes.begin() + between(0, std::ssize(sizes)));
  const bool is_constant = !chance(3);
  Shape shape;
  for (Size& size : sizes) {
    if (chance() || (is_constant && !size.dim.known())) size = 1;
    shape.push_back(size.runs[0]);
  }
  return is_constant ? constant(x.type(), shape) : input(x.type(), sizes);
}

ElementType Generator::calibrated(Term x, DataType stored) {
  const double magnitude = std::clamp(magnitude_of(reals(oracles_[0][x].value)), 0.01, kLargestValue);
  const auto [lowest, highest] = range_of(stored);
  const int64_t quarter = (highest - lowest) / 4;
  const int64_t zero_point = chance(6) ? lowest : between(lowest + quarter, highest - quarter);
  return {stored, real(1.5, 2.5) * static_cast<float>(magnitude) / static_cast<float>(highest - lowest),
          static_cast<int32_t>(zero_point)};
}

Term Generator::apply(const Op& op, const Values& inputs) {
  const ElementType& type = inputs[0]->type;
  if (!is_quantized(type)) return {graph, graph.add(op, inputs)};
  return {graph, graph.add(op, inputs, calibrated({graph, graph.add(op, inputs, Float32)}, type.data_type()))};
}

Term Generator::floats(Term x) { return is_float(x.type().data_type()) ? x : x.cast(Float32); }

Term Generator::styled(Term x) {
  if (!style.qdq || x.type() != Float32 || produced_by<Dequantize>(x) || chance(8)) return x;
  const ElementType type = calibrated(x, *style.qdq);
  const Values parameters{x.scalar(scale_of(type)), constant(filled(*style.qdq, {}, zero_point_of(type)))};
  return x.then(Quantize{*style.qdq}, parameters).then(Dequantize{}, parameters);
}

bool Generator::is_finite(Term x) {
  return std::ranges::all_of(oracles_, [&](Oracle& oracle) { return testing::is_finite(oracle[x]); });
}

Term Generator::first_input() {
  ElementType type = style.qdq ? Float32 : one_of({Float32, Float32, Float32, Float32, Float16, Int8});
  if (type == Int8) type = {one_of({Int8, UInt8}), real(0.005, 0.02), static_cast<int32_t>(between(0, 127))};
  if (chance(50)) type = {Int16, real(2e-5, 8e-5), 0};
  if (chance(10)) type = one_of({Int8, UInt8, Int16, UInt16, Int32, Int32, UInt32, Int64, Int64, Bool});
  Sizes sizes;
  if (chance(4)) {
    for (int64_t rank = between(0, 5); rank > 0; --rank) sizes.push_back(size(1, style.large ? 9 : 4));
  } else {
    const int64_t spatial_rank = one_of({1, 1, 2, 2, 2, 2, 2, 3});
    const int64_t longest = (spatial_rank == 1 ? 20 : spatial_rank == 2 ? 8 : 4) * (style.large ? 5 : 2) / 2;
    sizes.push_back(chance() ? 1 : size(1, 2));
    for (int64_t axis = 0; axis < spatial_rank; ++axis) sizes.push_back(size(style.large ? longest / 3 : 1, longest));
    // The cpu back end makes pipelines, and scales weights in place of pixels, where an image may be of any size.
    if (spatial_rank == 2 && !style.large && chance(3)) sizes = {between(1, 2), free_size(9, 20), between(2, 3)};
    sizes.insert(style.channels_first ? sizes.begin() + 1 : sizes.end(), width());
  }
  return input(type, sizes, one_of({1, 1, 4}));
}

bool Generator::is_fit(Term x) {
  if (x.rank() > 6 || !is_uniform(x.type()) || bit_width(x.type().data_type()) < 8) return false;
  for (size_t run = 0; run < kRuns; ++run) {
    const Estimate& result = oracles_[run][x];
    if (result.value.size() > (style.large ? 40'000 : 3'000)) return false;
    if (is_real(x.type()) && magnitude_of(reals(result.value)) > kLargestValue) return false;
    const bool may_be_spoilt = style.non_finite && run + 1 == kRuns;
    if (!may_be_spoilt && count_telling(result) < result.value.size() * 7 / 8 + (result.value.size() == 1))
      return false;
  }
  return true;
}

/// A reader from outside is what most often stands in the way of a fusion.
void Generator::expose_inner_value(size_t first_node) {
  const std::vector<Node*> nodes = graph.nodes();
  if (first_node == nodes.size()) return;
  const Term inner{graph, nodes[between(static_cast<int64_t>(first_node), std::ssize(nodes) - 1)]->output()};
  if (inner->uses.empty() || !is_fit(inner)) return;
  if (chance()) {
    outputs_.push_back(inner);
  } else {
    values_.push_back(inner);
  }
}

bool Generator::try_motif() {
  static const Motifs motifs = weighted_motifs();
  const Term x = chance(4) ? values_[between(0, std::ssize(values_) - 1)] : values_.back();
  const size_t first_node = graph.node_count();
  try {
    const Term y = styled(motifs[between(0, std::ssize(motifs) - 1)].build(*this, x));
    if (!is_fit(y)) return false;
    if (chance(6)) expose_inner_value(first_node);
    if (!chance(6)) std::erase(outputs_, x);
    values_.push_back(y);
    outputs_.push_back(y);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void Generator::grow(int64_t motifs) {
  for (int64_t tries = 4 * motifs; motifs > 0 && tries > 0; --tries) motifs -= try_motif() ? 1 : 0;
}

Term Generator::latest(const std::function<bool(Term)>& suits) {
  return *std::find_if(values_.rbegin(), values_.rend(), suits);
}

Sample Generator::sample(int most_motifs) && {
  values_.push_back(styled(first_input()));
  outputs_.push_back(values_.back());
  for (int64_t count = std::min<int64_t>(between(1, kMostMotifs), most_motifs); count > 0; --count) grow(1);
  if (chance(8)) outputs_.push_back(values_[between(0, std::ssize(values_) - 1)]);

  Sample sample;
  for (size_t run = 0; run < kRuns; ++run) {
    for (const Value* input : graph.inputs()) sample.inputs[run].push_back(oracles_[run][input].value);
    for (const Value* output : outputs_) sample.outputs[run].push_back(oracles_[run][output]);
  }
  graph.set_outputs(outputs_);
  graph.tidy();
  sample.graph = std::move(graph);
  return sample;
}

Sample generate(uint64_t seed, int most_motifs) { return Generator(seed).sample(most_motifs); }

}  // namespace ferrule::testing
