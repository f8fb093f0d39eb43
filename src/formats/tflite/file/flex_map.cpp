#include "formats/tflite/file/flex_map.h"

// No number is parsed from text here, and this keeps FlatBuffers header-only.
#undef FLATBUFFERS_LOCALE_INDEPENDENT
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <cmath>

#include "base/fail.h"

namespace ferrule::tflite {
namespace {

bool is_number(const flexbuffers::Reference& item) { return item.IsNumeric() || item.IsBool(); }

/// Integers unless one is a float; empty if one is not a number.
template <class Vector>
Attribute numbers_in(const Vector& items) {
  std::vector<int64_t> integers;
  std::vector<double> reals;
  for (size_t i = 0; i < items.size(); ++i) {
    if (!is_number(items[i])) return std::vector<int64_t>();
    if (!items[i].IsFloat()) integers.push_back(items[i].AsInt64());
    reals.push_back(items[i].AsDouble());
  }
  return integers.size() == reals.size() ? Attribute(integers) : Attribute(reals);
}

int64_t to_integer(const std::string& key, double number) {
  require(std::fabs(number) <= INT32_MAX, "the option '", key, "' is out of range: ", number);
  return static_cast<int64_t>(number);
}

}  // namespace

FlexMap::FlexMap(Bytes bytes) {
  if (bytes.empty()) return;
  // A copy is aligned, as the reader assumes.
  const auto* first = reinterpret_cast<const uint8_t*>(bytes.data());
  const std::vector<uint8_t> buffer(first, first + bytes.size());
  std::vector<uint8_t> visited;
  require(flexbuffers::VerifyBuffer(buffer.data(), buffer.size(), &visited) && flexbuffers::GetRoot(buffer).IsMap(),
          "the custom options are not a FlexBuffers map");
  const flexbuffers::Map map = flexbuffers::GetRoot(buffer).AsMap();
  require(map.Keys().size() == map.size(), "the custom options have a key with no value");
  for (size_t i = 0; i < map.size(); ++i) {
    // The verifier does not prove that a key ends inside the buffer.
    const auto* start = reinterpret_cast<const uint8_t*>(map.Keys()[i].AsKey());
    const uint8_t* end = buffer.data() + buffer.size();
    require(start >= buffer.data() && start < end, "the custom options have a damaged key");
    const std::string key(start, std::find(start, end, 0));
    const flexbuffers::Reference value = map.Values()[i];
    if (is_number(value)) entries_[key] = value.IsFloat() ? Attribute(value.AsDouble()) : Attribute(value.AsInt64());
    if (value.IsUntypedVector()) entries_[key] = numbers_in(value.AsVector());
    if (value.IsTypedVector()) entries_[key] = numbers_in(value.AsTypedVector());
    if (value.IsFixedTypedVector()) entries_[key] = numbers_in(value.AsFixedTypedVector());
    if (value.IsString()) entries_[key] = value.AsString().str();
  }
}

std::optional<std::vector<double>> FlexMap::numbers(const std::string& key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return std::nullopt;
  const Attribute* value = &found->second;
  if (const auto* integer = std::get_if<int64_t>(value)) return std::vector{static_cast<double>(*integer)};
  if (const auto* real = std::get_if<double>(value)) return std::vector{*real};
  if (const auto* list = std::get_if<std::vector<int64_t>>(value))
    return std::vector<double>(list->begin(), list->end());
  if (const auto* list = std::get_if<std::vector<double>>(value)) return *list;
  return std::nullopt;
}

double FlexMap::real(const std::string& key, std::optional<double> absent) const {
  const auto found = numbers(key);
  if (!found && absent) return *absent;
  if (!found || found->size() != 1) fail("the option '", key, "' is missing, or not a number");
  return found->front();
}

int64_t FlexMap::integer(const std::string& key, std::optional<int64_t> absent) const {
  return absent && !numbers(key) ? *absent : to_integer(key, real(key));
}

std::vector<int64_t> FlexMap::integers(const std::string& key) const {
  const auto found = numbers(key);
  if (!found) fail("the option '", key, "' is missing, or not a list");
  std::vector<int64_t> items;
  for (const double number : *found) items.push_back(to_integer(key, number));
  return items;
}

std::string FlexMap::string(const std::string& key, std::optional<std::string> absent) const {
  const auto found = entries_.find(key);
  if (found != entries_.end() && std::holds_alternative<std::string>(found->second)) {
    return std::get<std::string>(found->second);
  }
  if (!absent) fail("the option '", key, "' is missing, or not a string");
  return *absent;
}

}  // namespace ferrule::tflite
