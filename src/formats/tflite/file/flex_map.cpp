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

template <class Vector>
std::vector<double> numbers_in(const Vector& items) {
  std::vector<double> numbers;
  for (size_t i = 0; i < items.size(); ++i) {
    if (!is_number(items[i])) return {};
    numbers.push_back(items[i].AsDouble());
  }
  return numbers;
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
    if (is_number(value)) numbers_[key] = {value.AsDouble()};
    if (value.IsUntypedVector()) numbers_[key] = numbers_in(value.AsVector());
    if (value.IsTypedVector()) numbers_[key] = numbers_in(value.AsTypedVector());
    if (value.IsFixedTypedVector()) numbers_[key] = numbers_in(value.AsFixedTypedVector());
    if (value.IsString()) strings_[key] = value.AsString().str();
  }
}

double FlexMap::real(const std::string& key, std::optional<double> absent) const {
  const auto found = numbers_.find(key);
  if (found == numbers_.end() && absent) return *absent;
  require(found != numbers_.end() && found->second.size() == 1, "the option '", key, "' is missing, or not a number");
  return found->second[0];
}

int64_t FlexMap::integer(const std::string& key, std::optional<int64_t> absent) const {
  return absent && !numbers_.contains(key) ? *absent : to_integer(key, real(key));
}

std::vector<int64_t> FlexMap::integers(const std::string& key) const {
  const auto found = numbers_.find(key);
  require(found != numbers_.end(), "the option '", key, "' is missing, or not a list");
  std::vector<int64_t> items;
  for (const double number : found->second) items.push_back(to_integer(key, number));
  return items;
}

std::string FlexMap::string(const std::string& key, std::optional<std::string> absent) const {
  if (const auto found = strings_.find(key); found != strings_.end()) return found->second;
  if (!absent) fail("the option '", key, "' is missing, or not a string");
  return *absent;
}

}  // namespace ferrule::tflite
