#pragma once

#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "tensor/layout.h"

// The wire format of protocol buffers.
namespace ferrule::onnx {

/// One occurrence of a field. Each way to read it fails if the field is encoded in another.
struct Field {
  enum class Encoding : uint8_t { Varint, Fixed32, Fixed64, Bytes };

  uint32_t number = 0;
  Encoding encoding{};
  uint64_t bits = 0;
  std::string_view payload;

  int64_t integer() const;
  float real() const;
  /// A string, or a nested message.
  std::string_view bytes() const;

  // Writers differ on whether they pack a repeated field, and may split it, so these take either form and append.
  void add_to(Ints& list) const;
  void add_to(std::vector<float>& list) const;
  void add_to(std::vector<double>& list) const;
};

void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit);

}  // namespace ferrule::onnx
