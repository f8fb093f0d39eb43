#include "ops/strings.h"

#include <charconv>
#include <cmath>

#include "base/function_ref.h"
#include "base/utf8.h"
#include "graph/define_op.h"

namespace ferrule {
namespace {

const TensorInfo& string_input(const Inference& in, size_t index = 0) {
  require(in.input(index).type == DataType::String, "input ", index, " must be strings, not ", in.input(index).type);
  return in.input(index);
}

/// Stores a number or a handle for each string.
void map_strings(const Evaluation& io, FunctionRef<int64_t(std::string_view)> function) {
  Ints elements = integers(io.input(0));
  for (int64_t& element : elements) {
    const std::string_view string = io.objects->string(element);
    io.may_stop_after(std::ssize(string));
    element = function(string);
  }
  store(io.output(), elements);
}

template <class Number, class... Format>
std::string decimal(Number number, Format... format) {
  std::array<char, 32> digits;
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number, format...).ptr};
}

std::string decimal_real(double number) {
  if (std::isinf(number)) return number < 0 ? "-INF" : "INF";
  return std::isnan(number) ? "NaN" : decimal(number, std::chars_format::general, 8);
}

/// As C reads it: from after any white space, and as far as it goes. So "2.5" is the integer 2.
template <class Number>
Number parse(std::string_view string) {
  const std::string_view digits = string.substr(std::min(string.find_first_not_of(" \t\r\n+"), string.size()));
  Number number = 0;
  require(std::from_chars(digits.data(), digits.data() + digits.size(), number).ec == std::errc(), "'", string,
          "' is not a number, or is out of range");
  return number;
}

}  // namespace

void PickStrings::infer(Inference& in) const {
  require(!is_real(in.input(0).type), "positions must be integers, not ", in.input(0).type);
  in.output(DataType::String, in.input(0).shape);
}

void PickStrings::evaluate(const Evaluation& io) const {
  Ints elements = integers(io.input(0));
  const int64_t count = std::ssize(*list);
  for (int64_t& element : elements) {
    require(element >= -count && element < count, "position ", element, " is outside a list of ", count, " strings");
    element = io.objects->add((*list)[element < 0 ? element + count : element]);
  }
  store(io.output(), elements);
}

void CastStrings::infer(Inference& in) const {
  const ElementType& from = in.input(0).type;
  require(std::max(from.data_type(), to) == DataType::String && from != to, "cannot cast ", from, " to ", to);
  in.output(to, in.input(0).shape);
}

void CastStrings::evaluate(const Evaluation& io) const {
  const Tensor& x = io.input(0);
  if (is_float(to)) {
    Reals numbers;
    for (const int64_t handle : integers(x)) numbers.push_back(parse<double>(io.objects->string(handle)));
    return store(io.output(), numbers);
  }
  if (to == DataType::UInt64)
    return map_strings(io, [](std::string_view s) { return static_cast<int64_t>(parse<uint64_t>(s)); });
  if (to != DataType::String) return map_strings(io, [](std::string_view s) { return parse<int64_t>(s); });
  Ints handles;
  if (is_real(x.type())) {
    for (const double number : reals(x)) handles.push_back(io.objects->add(decimal_real(number)));
  } else {
    for (const int64_t n : integers(x)) {
      handles.push_back(io.objects->add(is_unsigned(x.data_type()) ? decimal(static_cast<uint64_t>(n)) : decimal(n)));
    }
  }
  store(io.output(), handles);
}

void JoinStrings::infer(Inference& in) const {
  in.output(DataType::String, broadcast(string_input(in).shape, string_input(in, 1).shape));
}

void JoinStrings::evaluate(const Evaluation& io) const {
  Ints handles = integers(io.input(0).broadcast(io.output().shape()));
  const Ints tails = integers(io.input(1).broadcast(io.output().shape()));
  for (size_t i = 0; i < handles.size(); ++i) {
    handles[i] = io.objects->add(text(io.objects->string(handles[i]), io.objects->string(tails[i])));
  }
  store(io.output(), handles);
}

void ChangeCase::infer(Inference& in) const { in.output(DataType::String, string_input(in).shape); }

void ChangeCase::evaluate(const Evaluation& io) const {
  map_strings(io, [&](std::string_view string) { return io.objects->add(with_case(string, upper)); });
}

void MatchStrings::infer(Inference& in) const { in.output(DataType::Bool, string_input(in).shape); }

void MatchStrings::evaluate(const Evaluation& io) const {
  map_strings(io, [&](std::string_view string) -> int64_t { return pattern->matches_whole(string); });
}

void SplitStrings::infer(Inference& in) const {
  Dims shape = string_input(in).shape;
  if (in.has(1)) shape.push_back(in.sizes(1).at(0));
  in.output(in.has(1) ? DataType::String : DataType::Int64, shape);
}

void SplitStrings::evaluate(const Evaluation& io) const {
  if (!io.has(1))
    return map_strings(io, [&](std::string_view string) -> int64_t { return std::ssize((*splitter)(string)); });
  Ints handles;
  for (const int64_t handle : integers(io.input(0))) {
    std::vector<std::string_view> pieces = (*splitter)(io.objects->string(handle));
    pieces.resize(io.output().shape().back(), padding);
    for (const std::string_view piece : pieces) handles.push_back(io.objects->add(piece));
  }
  store(io.output(), handles);
}

FERRULE_DEFINE_OP(PickStrings);
FERRULE_DEFINE_OP_ON_OBJECTS(CastStrings);
FERRULE_DEFINE_OP_ON_OBJECTS(JoinStrings);
FERRULE_DEFINE_OP_ON_OBJECTS(ChangeCase);
FERRULE_DEFINE_OP_ON_OBJECTS(MatchStrings);
FERRULE_DEFINE_OP_ON_OBJECTS(SplitStrings);

Term any_constant(Graph& graph, const Tensor& tensor) {
  if (tensor.type() != DataType::String) return {graph, graph.constant(tensor)};
  return pick(tensor,
              {graph, graph.constant(tensor_of_integers(DataType::Int64, tensor.shape(), iota(0, tensor.size())))});
}

Term pick(const Tensor& vector, Term positions) {
  if (vector.type() == DataType::String) return positions.then(PickStrings{strings_of(vector)});
  return any_constant(positions.graph(), vector).gather(0, positions);
}

Term any_cast(Term x, const ElementType& type) {
  const bool has_strings = x.type() == DataType::String || type == DataType::String;
  return has_strings && x.type() != type ? x.then(CastStrings{type.data_type()}) : x.cast(type);
}

Term any_equal(Term a, Term b) {
  if (a.type() != DataType::String || b.type() != DataType::String) return a.binary(BinaryKind::Equal, b);
  const Reinterpret handles{DataType::Int64};
  return a.then(handles).binary(BinaryKind::Equal, b.then(handles));
}

}  // namespace ferrule
