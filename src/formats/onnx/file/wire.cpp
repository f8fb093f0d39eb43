#include "formats/onnx/file/wire.h"

#include <bit>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/fail.h"

namespace ferrule::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are views of little-endian files");

void require_sound(bool condition) {
  require(condition, "this is not an ONNX, TFLite or Arm NN model, or it is truncated or damaged");
}

template <class Real>
void add_reals(const Field& field, Field::Encoding single, std::vector<Real>& list) {
  const std::string_view bytes = field.encoding == single
                                     ? std::string_view(reinterpret_cast<const char*>(&field.bits), sizeof(Real))
                                     : field.bytes();
  require_sound(bytes.size() % sizeof(Real) == 0);
  if (bytes.empty()) return;
  const size_t first = list.size();
  list.resize(first + bytes.size() / sizeof(Real));
  std::memcpy(&list[first], bytes.data(), bytes.size());
}

Field read_field(protozero::pbf_reader& reader) {
  using Encoding = Field::Encoding;
  const uint32_t number = reader.tag();
  switch (reader.wire_type()) {
    case protozero::pbf_wire_type::varint: return {number, Encoding::Varint, reader.get_uint64()};
    case protozero::pbf_wire_type::fixed32: return {number, Encoding::Fixed32, reader.get_fixed32()};
    case protozero::pbf_wire_type::fixed64: return {number, Encoding::Fixed64, reader.get_fixed64()};
    default: {
      const protozero::data_view view = reader.get_view();
      return {number, Encoding::Bytes, 0, {view.data(), view.size()}};
    }
  }
}

}  // namespace

int64_t Field::integer() const {
  require_sound(encoding == Encoding::Varint);
  return static_cast<int64_t>(bits);
}

float Field::real() const {
  require_sound(encoding == Encoding::Fixed32);
  return std::bit_cast<float>(static_cast<uint32_t>(bits));
}

std::string_view Field::bytes() const {
  require_sound(encoding == Encoding::Bytes);
  return payload;
}

void Field::add_to(Ints& list) const {
  if (encoding != Encoding::Bytes) return list.push_back(integer());
  const char* const end = payload.data() + payload.size();
  for (const char* next = payload.data(); next != end;) {
    list.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
  }
}

void Field::add_to(std::vector<float>& list) const { add_reals(*this, Encoding::Fixed32, list); }

void Field::add_to(std::vector<double>& list) const { add_reals(*this, Encoding::Fixed64, list); }

void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit) {
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next()) visit(read_field(reader));
  } catch (const protozero::exception&) {
    require_sound(false);
  }
}

}  // namespace ferrule::onnx
