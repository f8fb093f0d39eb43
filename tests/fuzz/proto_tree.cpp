#include "proto_tree.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace ferrule::fuzz {
namespace {

using enum Holds;

struct Member {
  Holds message;
  uint32_t number;
  Holds holds;
};

/// The fields of onnx.proto that have a length and are more than bytes.
constexpr Member kMembers[] = {
    {Model, 7, Graph},         {Model, 8, Pair},           {Model, 14, Pair},
    {Model, 25, Function},     {Graph, 1, Node},           {Graph, 5, Tensor},
    {Graph, 11, Port},         {Graph, 12, Port},          {Graph, 15, SparseTensor},
    {Function, 4, Name},       {Function, 5, Name},        {Function, 7, Node},
    {Function, 9, Pair},       {Function, 11, Attribute},  {Node, 1, Name},
    {Node, 2, Name},           {Node, 5, Attribute},       {Attribute, 5, Tensor},
    {Attribute, 6, Graph},     {Attribute, 8, Integer},    {Attribute, 22, SparseTensor},
    {Tensor, 1, Integer},      {Tensor, 5, Integer},       {Tensor, 7, Integer},
    {Tensor, 8, Name},         {Tensor, 13, Pair},         {SparseTensor, 1, Tensor},
    {SparseTensor, 2, Tensor}, {SparseTensor, 3, Integer}, {Port, 1, Name},
    {Port, 2, Type},           {Type, 1, TensorType},      {TensorType, 2, Shape},
    {Shape, 1, Axis},
};

Holds member_of(Holds message, uint32_t number) {
  const auto* found =
      std::ranges::find_if(kMembers, [&](Member m) { return m.message == message && m.number == number; });
  return found == std::end(kMembers) ? Bytes : found->holds;
}

void parse_into(ProtoField& message, protozero::pbf_reader reader) {
  while (reader.next()) {
    const uint32_t number = reader.tag();
    const Holds holds = member_of(message.holds, number);
    if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      message.fields.push_back({number, Integer, reader.get_uint64()});
    } else if (reader.wire_type() == protozero::pbf_wire_type::fixed32) {
      message.fields.push_back({number, Real, reader.get_fixed32()});
    } else if (reader.wire_type() == protozero::pbf_wire_type::fixed64) {
      reader.skip();
    } else if (holds == Integer) {
      for (const uint64_t bits : reader.get_packed_uint64()) message.fields.push_back({number, Integer, bits});
    } else if (holds < Model) {
      message.fields.push_back({number, holds, 0, reader.get_string()});
    } else {
      parse_into(message.fields.emplace_back(ProtoField{number, holds}), reader.get_message());
    }
  }
}

}  // namespace

ProtoField& ProtoField::get(uint32_t field, Holds kind) {
  const auto found = std::ranges::find(fields, field, &ProtoField::number);
  return found != fields.end() ? *found : fields.emplace_back(ProtoField{field, kind});
}

std::vector<ProtoField*> ProtoField::descendants() {
  std::vector<ProtoField*> all{this};
  for (size_t k = 0; k < all.size(); ++k) {
    for (ProtoField& field : all[k]->fields) all.push_back(&field);
  }
  return all;
}

ProtoField parse_onnx(std::string_view file) {
  ProtoField model{0, Model};
  try {
    parse_into(model, {file.data(), file.size()});
  } catch (const protozero::exception&) {
    return model;
  }
  return model;
}

std::string serialize(const ProtoField& message) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const ProtoField& field : message.fields) {
    switch (field.holds) {
      case Integer: writer.add_uint64(field.number, field.bits); break;
      case Real: writer.add_fixed32(field.number, static_cast<uint32_t>(field.bits)); break;
      default: writer.add_string(field.number, field.holds < Model ? field.bytes : serialize(field));
    }
  }
  return bytes;
}

}  // namespace ferrule::fuzz
