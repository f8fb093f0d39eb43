#include "run_model.h"

#include <algorithm>

#include "dice.h"
#include "ferrule/objects.h"
#include "ferrule/session.h"

namespace ferrule::fuzz {
namespace {

/// Low enough that the costliest operator within them ends in seconds.
constexpr Limits kLimits{.nodes = 4000,
                         .nesting = 8,
                         .tensor_bytes = 64 << 10,
                         .arena_bytes = 4 << 20,
                         .folded_bytes = 1 << 20,
                         .loop_trips = 40,
                         .weight_bytes = 8 << 20};

/// Tame inputs are valid as sizes and indices more often than not, so that the run gets far.
enum class Temper { Tame, Wild };

template <class Action>
void tolerate_refusal(Action action) {
  try {
    action();
  } catch (const Error&) {
    return;
  }
}

LoadOptions choose_options(Dice& dice) {
  LoadOptions options{.threads = 1, .limits = kLimits};
  if (dice.one_in(3)) options.backends = {"reference"};
  if (dice.one_in(8)) options.precision = Precision::Fast;
  return options;
}

Shape choose_shape(const Port& port, Temper temper, int64_t usual_size, Dice& dice) {
  Shape shape;
  for (const Axis& axis : port.shape.value_or(std::vector<Axis>(dice.below(5)))) {
    const auto free_size = temper == Temper::Wild && dice.one_in(3) ? static_cast<int64_t>(dice.below(6)) : usual_size;
    shape.push_back(axis.size == Axis::kFree ? free_size : axis.size);
  }
  return shape;
}

template <class Number, class Draw>
void fill(const Tensor& tensor, DataType number_type, Draw draw) {
  std::vector<Number> numbers(tensor.size());
  std::ranges::generate(numbers, draw);
  copy(Tensor(number_type, tensor.shape(), numbers.data()), tensor);
}

Tensor choose_input(const ElementType& type, const Shape& shape, Temper temper, Dice& dice) {
  if (Tensor(type, shape, nullptr).byte_size() > kLimits.tensor_bytes) throw Error("the input is too large to try");
  if (type.data_type() == DataType::String) {
    constexpr std::string_view kTexts[] = {"", "a", "b", "The cat, the Dog.", "1.5", "-7", " é\xFF "};
    std::vector<std::string> strings(Tensor(type, shape, nullptr).size());
    for (std::string& text : strings) text = kTexts[dice.below(std::size(kTexts))];
    return string_tensor(shape, std::move(strings));
  }
  Tensor tensor(type, shape);
  std::fill_n(tensor.data<char>(), tensor.byte_size(), 0);
  const bool is_wild = temper == Temper::Wild;
  if (name_of(type.data_type()).find("float") != std::string_view::npos) {
    fill<float>(tensor, DataType::Float32,
                [&] { return is_wild && dice.one_in(3) ? dice.real() : static_cast<float>(dice.below(9)) / 4; });
  } else {
    fill<int64_t>(tensor.reinterpret(type.data_type()), DataType::Int64,
                  [&] { return is_wild ? dice.integer(0, bit_width(type.data_type())) : 1 - dice.one_in(4); });
  }
  return tensor;
}

void run_once(Session& session, const std::string& signature, Temper temper, Dice& dice) {
  const auto usual_size = static_cast<int64_t>(1 + dice.below(3));
  std::vector<Tensor> inputs;
  for (const Port& port : session.model().inputs(signature)) {
    inputs.push_back(choose_input(port.type, choose_shape(port, temper, usual_size, dice), temper, dice));
  }
  // Copying an output shows whether all of it is there.
  for (const Tensor& output : session.run(inputs, signature)) {
    if (output.data_type() == DataType::String) strings_of(output);
    if (output.data_type() == DataType::Sequence) items_of(output);
    output.clone();
  }
}

}  // namespace

void run_model(std::string_view file) {
  Dice dice(std::hash<std::string_view>{}(file));
  tolerate_refusal([&] {
    const Model model = Model::from_bytes(std::as_bytes(std::span(file)), choose_options(dice));
    Session session(model, {.threads = 1});
    std::vector<std::string> signatures = model.signatures();
    signatures.resize(std::min<size_t>(signatures.size(), 2));
    signatures.emplace_back();
    for (const std::string& signature : signatures) {
      for (const Temper temper : {Temper::Tame, Temper::Wild}) {
        tolerate_refusal([&] { run_once(session, signature, temper, dice); });
      }
    }
    if (dice.one_in(8)) {
      session.reset_state();
      model.steps();
      model.nodes();
    }
  });
}

}  // namespace ferrule::fuzz
