#include "onnx_mutator.h"

#include <bit>

#include "proto_tree.h"
#include "target.h"
#include "words.h"

namespace ferrule::fuzz {
namespace {

using enum Holds;

// Field numbers of onnx.proto.
enum ModelField : uint32_t { kGraph = 7, kOpset = 8, kFunction = 25 };
enum GraphField : uint32_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12 };
enum AttributeField : uint32_t { kAttributeName = 1, kAttributeType = 20 };
enum TensorField : uint32_t { kSizes = 1, kDataType = 2, kTensorName = 8, kRawData = 9 };
enum PortField : uint32_t { kPortName = 1, kPortType = 2 };
enum TypeField : uint32_t { kTensorType = 1, kElementType = 1, kShape = 2, kAxis = 1, kAxisSize = 1 };

/// Null if none suits.
template <class Suits>
ProtoField* pick_field(ProtoField& root, Dice& dice, Suits suits) {
  std::vector<ProtoField*> fields = root.descendants();
  std::erase_if(fields, [&](const ProtoField* field) { return !suits(*field); });
  return fields.empty() ? nullptr : dice.pick(fields);
}

ProtoField* pick_holder(ProtoField& root, Holds holds, Dice& dice) {
  return pick_field(root, dice, [&](const ProtoField& field) { return field.holds == holds; });
}

/// In bytes, by `TensorProto.DataType`.
size_t width_of(ProtoField& tensor) {
  constexpr std::array<size_t, 17> kWidths{1, 4, 1, 1, 2, 2, 4, 8, 1, 1, 2, 8, 4, 8, 8, 16, 2};
  const uint64_t type = tensor.get(kDataType, Integer).bits;
  return type < kWidths.size() ? kWidths[type] : 1;
}

/// Repeats or cuts the bytes of a tensor to suit its type and shape, unless they would be many.
void fit_data(ProtoField& tensor) {
  constexpr uint64_t kMostBytes = 4096;
  uint64_t size = width_of(tensor);
  std::string pattern("\1\0\0\0\0\0\0\0", std::min<size_t>(size, 8));
  for (const ProtoField& field : tensor.fields) {
    if (field.number == kSizes) size *= field.bits;
  }
  if (size > kMostBytes) return;
  std::string& data = tensor.get(kRawData, Bytes).bytes;
  if (!data.empty()) pattern = data;
  while (data.size() < size) data += pattern;
  data.resize(size);
}

void fit_all_data(ProtoField& message) {
  if (message.holds == Tensor) return fit_data(message);
  for (ProtoField& field : message.fields) fit_all_data(field);
}

void change_leaf(ProtoField& leaf, ProtoField& model, Dice& dice) {
  switch (leaf.holds) {
    case Integer: leaf.bits = dice.integer(static_cast<int64_t>(leaf.bits)); break;
    case Real: leaf.bits = std::bit_cast<uint32_t>(dice.real()); break;
    case Name: leaf.bytes = dice.one_in(4) ? "" : pick_holder(model, Name, dice)->bytes; break;
    default: scramble(leaf.bytes);
  }
}

/// Changes, drops or repeats one field of the message.
void change_message(ProtoField& message, ProtoField& model, Dice& dice) {
  std::vector<ProtoField>& fields = message.fields;
  if (fields.empty() || dice.one_in(32)) {
    fields.push_back({static_cast<uint32_t>(1 + dice.below(9)), Integer, dice.below(4)});
    return;
  }
  const auto chosen = fields.begin() + static_cast<ptrdiff_t>(dice.below(fields.size()));
  if (chosen->holds < Model && !dice.one_in(3)) {
    change_leaf(*chosen, model, dice);
  } else if (dice.one_in(2)) {
    fields.erase(chosen);
  } else {
    fields.insert(chosen, ProtoField(*chosen));
  }
}

void change_value(ProtoField& attribute, ProtoField& model, Dice& dice) {
  const auto is_value = [](const ProtoField& field) {
    return field.holds < Model && field.number != kAttributeName && field.number != kAttributeType;
  };
  if (ProtoField* value = pick_field(attribute, dice, is_value)) change_leaf(*value, model, dice);
}

void change_tensor(ProtoField& tensor, ProtoField& model, Dice& dice) {
  const size_t width = width_of(tensor);
  switch (dice.below(6)) {
    case 0: tensor.fields.push_back({kSizes, Integer, dice.below(4)}); break;
    case 1:
    case 2: change_message(tensor, model, dice); break;
    default:
      std::string& data = tensor.get(kRawData, Bytes).bytes;
      change_number(data, dice.below(data.size() / width + 1) * width, width == 4 || width == 8 ? width : 1, dice);
  }
  fit_data(tensor);
}

ProtoField& tensor_type_of(ProtoField& port) { return port.get(kPortType, Type).get(kTensorType, TensorType); }

ProtoField as_constant(ProtoField& input) {
  ProtoField tensor{kInitializer, Tensor};
  tensor.get(kTensorName, Name).bytes = input.get(kPortName, Name).bytes;
  tensor.get(kDataType, Integer).bits = tensor_type_of(input).get(kElementType, Integer).bits;
  for (ProtoField& axis : tensor_type_of(input).get(kShape, Shape).fields) {
    tensor.fields.push_back({kSizes, Integer, axis.get(kAxisSize, Integer).bits});
  }
  fit_data(tensor);
  return tensor;
}

ProtoField as_input(ProtoField& constant) {
  ProtoField input{kInput, Port};
  input.get(kPortName, Name).bytes = constant.get(kTensorName, Name).bytes;
  tensor_type_of(input).get(kElementType, Integer).bits = constant.get(kDataType, Integer).bits;
  ProtoField& shape = tensor_type_of(input).get(kShape, Shape);
  for (const ProtoField& size : constant.fields) {
    if (size.number == kSizes) shape.fields.push_back({kAxis, Axis, 0, "", {{kAxisSize, Integer, size.bits}}});
  }
  return input;
}

void swap_input_and_constant(ProtoField& graph, Dice& dice) {
  if (graph.fields.empty()) return;
  ProtoField& field = dice.pick(graph.fields);
  if (field.number == kInput) {
    field = as_constant(field);
  } else if (field.number == kInitializer) {
    field = as_input(field);
  }
}

/// Sizes and types must often agree across operands, so one change alone would be refused at once.
void change_equal_integers(ProtoField& model, Dice& dice) {
  const auto is_size_or_type = [](const ProtoField& f) { return f.holds == Integer && f.number <= kDataType; };
  const ProtoField* example = pick_field(model.get(kGraph, Graph), dice, is_size_or_type);
  if (!example) return;
  const uint64_t old = example->bits;
  const uint64_t replacement = dice.integer(static_cast<int64_t>(old));
  const bool changes_types = dice.one_in(3);
  for (ProtoField* message : model.descendants()) {
    const bool is_tensor = message->holds == Tensor;
    if (!is_tensor && message->holds != (changes_types ? TensorType : Axis)) continue;
    for (ProtoField& field : message->fields) {
      if (field.number == (is_tensor && changes_types ? kDataType : kSizes) && field.bits == old)
        field.bits = replacement;
    }
  }
  fit_all_data(model);
}

/// The donor's graph follows the model's, and its first input is the model's first output.
void chain(ProtoField& model, ProtoField& donor, Dice& dice) {
  ProtoField& graph = model.get(kGraph, Graph);
  ProtoField& next = donor.get(kGraph, Graph);
  const std::string output = graph.get(kOutput, Port).get(kPortName, Name).bytes;
  const std::string input = next.get(kInput, Port).get(kPortName, Name).bytes;
  next.fields.erase(std::ranges::find(next.fields, kInput, &ProtoField::number));
  const char suffix = static_cast<char>('a' + dice.below(26));
  for (ProtoField* field : next.descendants()) {
    if (field->holds == Name && !field->bytes.empty())
      field->bytes = field->bytes == input ? output : field->bytes + suffix;
  }
  if (!dice.one_in(4)) std::erase_if(graph.fields, [](const ProtoField& field) { return field.number == kOutput; });
  graph.fields.insert(graph.fields.end(), next.fields.begin(), next.fields.end());
  for (const ProtoField& field : donor.fields) {
    if (field.number == kOpset || field.number == kFunction) model.fields.insert(model.fields.begin(), field);
  }
}

/// Copies a field of one of the donor's messages into a message of the same kind.
void graft(ProtoField& model, ProtoField& donor, Dice& dice) {
  ProtoField& message = *pick_field(model, dice, [](const ProtoField& field) { return field.holds >= Model; });
  const ProtoField* source = pick_holder(donor, message.holds, dice);
  if (!source || source->fields.empty()) return;
  const ProtoField& gift = dice.pick(source->fields);
  (dice.one_in(2) ? message.get(gift.number, gift.holds) : message.fields.emplace_back()) = gift;
  if (message.holds == Tensor) fit_data(message);
}

}  // namespace

std::string mutate_onnx(std::string_view original, Dice& dice) {
  if (dice.one_in(32)) {
    std::string file(original);
    scramble(file);
    return file;
  }
  ProtoField model = parse_onnx(original);
  // These are where a change is least often refused at once.
  static constexpr std::array kMessages{Attribute, Attribute, Attribute, Tensor, Tensor, Tensor, Axis,
                                        Axis,      Shape,     Node,      Node,   Pair,   Graph,  TensorType};
  ProtoField* message = dice.one_in(16) ? nullptr : pick_holder(model, dice.pick(kMessages), dice);
  if (!message) message = pick_field(model, dice, [](const ProtoField& field) { return field.holds >= Model; });

  if (dice.one_in(8)) {
    change_equal_integers(model, dice);
  } else if (dice.one_in(8)) {
    swap_input_and_constant(model.get(kGraph, Graph), dice);
  } else if (message->holds == Tensor) {
    change_tensor(*message, model, dice);
  } else if (message->holds == Attribute && !dice.one_in(3)) {
    change_value(*message, model, dice);
  } else {
    change_message(*message, model, dice);
  }
  return serialize(model);
}

std::string cross_onnx(std::string_view original, std::string_view donor, Dice& dice) {
  ProtoField model = parse_onnx(original);
  ProtoField other = parse_onnx(donor);
  (dice.one_in(3) ? chain : graft)(model, other, dice);
  return serialize(model);
}

}  // namespace ferrule::fuzz
